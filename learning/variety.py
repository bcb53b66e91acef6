"""Finding the uncertain cases that fail for the same reason, from the steps' text and the verifier's votes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from learning.types import CORRECT

PHRASE = 4
_WORD = re.compile(r"\w+|[^\w\s$.,]")

Judged = Iterable[tuple[Sequence[str], int]]
"""The steps and the first error of each solution that has a label."""


def find_doubted_step(steps: Sequence[str], verdicts: Iterable[int | None]) -> str:
    """The step at which the two commonest verdicts part."""
    leading = Counter(verdict for verdict in verdicts if verdict is not None).most_common(2)
    return steps[min((index for index, _ in leading if index != CORRECT), default=0)]


def rate_staleness(doubted: Mapping[int, str], judged: Judged) -> dict[int, int]:
    """For each doubted step in turn, by its runs of four words or signs.

    0: it has a run that no label covers and no earlier step has. 1: only labels cover it. 2: earlier steps do.
    """
    met: set[int] = set()
    brought: dict[int, set[int]] = {}
    for key, step in doubted.items():
        brought[key] = _list_phrases(step) - met
        met |= brought[key]
    for steps, first_error in judged:
        # A label says nothing about the steps after the first error.
        for step in steps if first_error == CORRECT else steps[: first_error + 1]:
            met -= _list_phrases(step)
    return {key: 2 if not own else int(own.isdisjoint(met)) for key, own in brought.items()}


def _list_phrases(step: str) -> set[int]:
    """As hashes, which take a third of the memory."""
    words = _WORD.findall(step)
    return set(map(hash, zip(*(words[start:] for start in range(PHRASE)), strict=False))) or {hash(step)}
