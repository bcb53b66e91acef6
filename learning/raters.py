"""How far raters agree. A panel is the first-error votes that one case received."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from itertools import combinations
from math import comb

from msgspec import Struct

from learning.agreement import within_window

Panels = Mapping[tuple[int, ...], int]
"""Each distinct panel, with the number of cases that had it."""


class Share(Struct):
    """A proportion that keeps its sample size. With no sample it has no value."""

    hits: int = 0
    of: int = 0
    value: float | None = None

    def __post_init__(self) -> None:
        self.value = self.hits / self.of if self.of else None


class Agreement(Struct, frozen=True):
    """`exact` and `windowed` count pairs of votes on one case. `alpha` rests on `cases`."""

    cases: int
    exact: Share
    windowed: Share
    alpha: float | None


def measure_agreement(panels: Panels) -> Agreement:
    cases = pairs = exact = windowed = 0
    for votes, times in panels.items():
        if len(votes) < 2:
            continue
        same, near = _count_pairs(votes)
        cases += times
        pairs += times * comb(len(votes), 2)
        exact += times * same
        windowed += times * near
    return Agreement(cases, Share(exact, pairs), Share(windowed, pairs), krippendorff_alpha(panels))


def krippendorff_alpha(panels: Panels) -> float | None:
    """Nominal alpha: 1 − observed ÷ expected disagreement.

    Nominal, because -1 is a category and no neighbour of step 0. Panels may differ in size, and a lone
    vote is left out. Where all votes are the same, chance predicts no disagreement and alpha is undefined.
    """
    totals: Counter[int] = Counter()
    observed = 0.0
    for votes, times in panels.items():
        if len(votes) < 2:
            continue
        observed += times * (comb(len(votes), 2) - _count_pairs(votes)[0]) / (len(votes) - 1)
        for vote in votes:
            totals[vote] += times
    if len(totals) < 2:
        return None
    size = totals.total()
    expected = (comb(size, 2) - sum(comb(count, 2) for count in totals.values())) / (size - 1)
    return 1 - observed / expected


@lru_cache(maxsize=4096)
def _count_pairs(votes: tuple[int, ...]) -> tuple[int, int]:
    """How many pairs of the votes are the same, and how many share a window."""
    pairs = list(combinations(votes, 2))
    return sum(a == b for a, b in pairs), sum(within_window(a, b) for a, b in pairs)
