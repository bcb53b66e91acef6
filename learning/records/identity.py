"""When two problems or two solutions are the same, and which split a problem falls in."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256

from learning.types import Split

KEY_BYTES = 16

_BETWEEN_DIGITS = re.compile(r" (?=\d)(?<=\d )")
_TYPOGRAPHY = str.maketrans("‘’“”−", "''\"\"-", "\u200b\u2060\ufeff\xad")


@lru_cache(maxsize=64)
def normalize_problem(text: str) -> str:
    """Drop what retyping changes: spacing, curly quotes and invisible marks.

    Case, superscripts and a gap between digits stay, since `1 1/2` is not `11/2`.
    """
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY)
    return _BETWEEN_DIGITS.sub("\n", " ".join(text.split())).replace(" ", "")


def hash_problem(text: str) -> bytes:
    return sha256(normalize_problem(text).encode()).digest()[:KEY_BYTES]


def hash_solution(problem: str, steps: Sequence[str], response: str = "") -> bytes:
    """A solution is its problem and its steps. A raw trace, having none, is its response."""
    body = "\0".join(steps) if steps else f"\0{response}"
    return sha256(f"{normalize_problem(problem)}\0{body}".encode()).digest()[:KEY_BYTES]


def choose_split(problem: str, validation: float = 0.05, bench: float = 0.10) -> Split:
    """The same problem falls in the same split on every machine, whatever its case or spacing."""
    digest = sha256(normalize_problem(problem).casefold().encode()).digest()
    place = int.from_bytes(digest[-8:]) / 2**64
    if place < bench:
        return "bench"
    return "validation" if place < bench + validation else "train"
