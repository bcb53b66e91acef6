"""Finding the uncertain cases that would teach nothing new, from the steps' text and the verifier's votes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from learning.types import CORRECT

PHRASE = 4
_WORD = re.compile(r"\w+|[^\w\s$.,]")

Phrase = tuple[str, ...]


def find_doubted_step(steps: Sequence[str], verdicts: Iterable[int | None]) -> str:
    """The step at which the two commonest verdicts part."""
    leading = Counter(verdict for verdict in verdicts if verdict is not None).most_common(2)
    return steps[min((index for index, _ in leading if index != CORRECT), default=0)]


def find_repeats(doubted: Mapping[int, str], labelled: Iterable[tuple[Sequence[str], int]]) -> set[int]:
    """The keys whose step holds no phrase that is new, after the labelled steps and those of earlier keys.

    `labelled` gives each solution's steps and first error. It is streamed, and only shared phrases are kept.
    """
    phrases = {key: _list_phrases(step) for key, step in doubted.items()}
    unseen = set().union(*phrases.values())
    for steps, first_error in labelled if unseen else ():
        # A label says nothing about the steps after the first error.
        for step in steps if first_error == CORRECT else steps[: first_error + 1]:
            unseen -= _list_phrases(step)
    repeats = set()
    for key, own in phrases.items():
        if own.isdisjoint(unseen):
            repeats.add(key)
        unseen -= own
    return repeats


def _list_phrases(step: str) -> set[Phrase]:
    words = _WORD.findall(step)
    return set(zip(*(words[start:] for start in range(PHRASE)), strict=False)) or {tuple(words)}
