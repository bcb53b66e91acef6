"""What a label budget will buy, before it is spent."""

import math
from collections.abc import Mapping

from learning.promotion import MIN_OF_EACH_KIND

BENCH_SHARE, LARGEST_BENCH = 0.2, 2_200
VALIDATION_SHARE, LARGEST_VALIDATION = 0.1, 500
SMALLEST_VALIDATION = 5 * MIN_OF_EACH_KIND
"""Enough for the promotion rule, on average, where only a fifth of the solutions are faulty."""


def share_budget(budget: int, have: Mapping[str, int]) -> dict[str, int]:
    """How many of `budget` more labels each split should get, given those that it has.

    Promotions wait for validation labels, so those come first, though they never take over a third of all.
    """
    total = budget + sum(have.values())
    validation = min(max(VALIDATION_SHARE * total, SMALLEST_VALIDATION), LARGEST_VALIDATION, total / 3)
    shares = {}
    for split, target in (("validation", validation), ("bench", min(BENCH_SHARE * total, LARGEST_BENCH))):
        shares[split] = min(max(round(target) - have.get(split, 0), 0), budget)
        budget -= shares[split]
    return {"train": budget, **shares}


def predict_margin(labels: int, on_faulty: float, on_correct: float, faulty_share: float) -> float | None:
    """Half the width, in points, of the 95% interval that ProcessBench's F1 will have on so many labels.

    By the delta method, with one solution a problem. The last three arguments are shares.
    """
    faulty, correct = labels * faulty_share, labels * (1 - faulty_share)
    if min(faulty, correct) < 1:
        return None
    # An accuracy of 0 or 1 was seen on few labels, and would promise an interval of no width.
    a, b = (min(max(accuracy, 0.02), 0.98) for accuracy in (on_faulty, on_correct))
    variance = 4 * (b**4 * a * (1 - a) / faulty + a**4 * b * (1 - b) / correct) / (a + b) ** 4
    return 196 * math.sqrt(variance)


def find_cut(counts: Mapping[float, int], share: float) -> float | None:
    """The lowest consistency at or under which `share` of the scores lie."""
    wanted, seen = round(share * sum(counts.values()), 6), 0
    for value in sorted(counts):
        if (seen := seen + counts[value]) >= wanted:
            return value
    return None
