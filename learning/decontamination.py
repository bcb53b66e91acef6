"""Finds problems that copy a benchmark's, word for word or reworded."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from learning.types import MisstepError

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
THRESHOLD = 0.9
# Rewording changes a problem's words and keeps its numbers, so shared numbers lower the bar by this much.
NUMBERS_BONUS = 0.4
NEIGHBOURS = 20
SHORTEST_QUOTE = 10

Vectors = NDArray[np.float32]
How = Literal["exact", "quoted", "similar"]

LAYOUT = re.compile(r"\\(?:left|right|displaystyle|text\w*|math\w+|mbox|q?quad)(?![a-z])|\\[^a-z]")
THOUSANDS = re.compile(r"(?<=\d)(?:,|\{,\})(?=\d{3}(?!\d))")
TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|(?<![a-z]{2})-|-(?![a-z]{2})|[+*/^=<>%|≤≥≠]|(?<=[\d)])!")
SPELLINGS = {"dfrac": "frac", "tfrac": "frac", "leq": "le", "≤": "le", "geq": "ge", "≥": "ge", "π": "pi"}
DRAWING = re.compile(r"\[asy\].*?\[/asy\]", re.DOTALL)
NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
NUMERALS = {word: str(value) for value, word in enumerate(NUMBER_WORDS.split())}


class Match(NamedTuple):
    """A problem's position, and that of the known problem that it copies."""

    position: int
    known: int
    how: How
    similarity: float


def read_words(text: str) -> list[str]:
    """Words, numbers and operators, without case, spacing, punctuation or LaTeX's layout."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("−", "-").replace("\\!", "")
    return [SPELLINGS.get(word, word) for word in TOKEN.findall(LAYOUT.sub(" ", THOUSANDS.sub("", text)))]


def read_numbers(text: str) -> frozenset[str]:
    words = (NUMERALS.get(word, word) for word in read_words(DRAWING.sub(" ", text)))
    return frozenset(word for word in words if word[0].isdigit())


class Embedder:
    def __init__(self, name: str = EMBEDDER) -> None:
        try:
            from sentence_transformers import SentenceTransformer

            self.network = SentenceTransformer(name, model_kwargs={"use_safetensors": True})
        except (ImportError, OSError, ValueError) as error:
            raise MisstepError(f"The embedding model {name} could not be loaded: {error}") from error

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Unit vectors. Drawing code is left out, since it makes all figures look alike."""
        plain = [DRAWING.sub(" ", text) for text in texts]
        return self.network.encode(plain, normalize_embeddings=True, show_progress_bar=False)


class Index:
    """Known problems, against which any number of others are compared a batch at a time."""

    def __init__(self, texts: Sequence[str], vectors: Vectors) -> None:
        self.vectors = vectors
        self.numbers = [read_numbers(text) for text in texts]
        self.wordings = [tuple(read_words(text)) for text in texts]
        self.exact = {words: known for known, words in enumerate(self.wordings) if words}
        self.openings: dict[tuple[str, ...], list[int]] = {}
        for known, words in enumerate(self.wordings):
            if len(words) >= SHORTEST_QUOTE:
                self.openings.setdefault(words[:SHORTEST_QUOTE], []).append(known)

    def match(self, texts: Sequence[str], vectors: Vectors, threshold: float = THRESHOLD) -> Iterator[Match]:
        """The best match of each problem that has one."""
        if not self.wordings:
            return
        for position, (text, cosines) in enumerate(zip(texts, vectors @ self.vectors.T, strict=True)):
            words = tuple(read_words(text))
            if (known := self.exact.get(words)) is not None:
                yield Match(position, known, "exact", 1.0)
            elif (known := self.find_quoted(words)) is not None:
                yield Match(position, known, "quoted", float(cosines[known]))
            elif (known := self.find_similar(text, cosines, threshold)) is not None:
                yield Match(position, known, "similar", float(cosines[known]))

    def find_quoted(self, words: tuple[str, ...]) -> int | None:
        """A known problem that stands whole inside this one, such as under an instruction."""
        for start in range(len(words) - SHORTEST_QUOTE + 1):
            for known in self.openings.get(words[start : start + SHORTEST_QUOTE], ()):
                if words[start : start + len(self.wordings[known])] == self.wordings[known]:
                    return known
        return None

    def find_similar(self, text: str, cosines: Vectors, threshold: float) -> int | None:
        near = np.flatnonzero(cosines >= threshold - NUMBERS_BONUS)
        if not near.size:
            return None
        near = near[cosines[near].argsort()[-NEIGHBOURS:]]
        numbers = read_numbers(text)
        scores = cosines[near] + [
            NUMBERS_BONUS * share_numbers(numbers, self.numbers[known]) for known in near
        ]
        return int(near[scores.argmax()]) if scores.max() >= threshold else None


def share_numbers(ours: frozenset[str], theirs: frozenset[str]) -> float:
    return weigh_numbers(ours & theirs) / (weigh_numbers(ours | theirs) + 1)


def weigh_numbers(numbers: frozenset[str]) -> float:
    """Small numbers are in most problems, so they say less."""
    return sum(0.3 if number in ("0", "1", "2") else 0.6 if len(number) == 1 else 1 for number in numbers)
