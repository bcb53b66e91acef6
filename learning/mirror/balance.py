"""Keeps a verifier from learning one verdict: balanced pairs to train on, and accuracy on each side."""

import random
from collections.abc import Iterable, Sequence

from msgspec import Struct

from learning.types import CORRECT, Completion
from learning.verdicts import read_verification

HARD_BELOW = 0.6
ONE_SIDED_BELOW = 0.05


class Sides(Struct, frozen=True):
    """How many checks of right solutions passed them, and how many of wrong ones failed them."""

    passed: int
    right: int
    failed: int
    wrong: int

    @property
    def on_right(self) -> float | None:
        return self.passed / self.right if self.right else None

    @property
    def on_wrong(self) -> float | None:
        return self.failed / self.wrong if self.wrong else None

    @property
    def objection(self) -> str:
        """Why this verifier must not be promoted, or ""."""
        if self.on_right is None or self.on_wrong is None:
            return "It has not been measured on both right and wrong validation solutions."
        if min(self.on_right, self.on_wrong) < ONE_SIDED_BELOW:
            return (
                f"It gives one verdict to almost everything: it is accurate on {self.on_right:.0%} of right "
                f"solutions and {self.on_wrong:.0%} of wrong ones."
            )
        return ""


def measure_sides(checks: Iterable[tuple[bool, int | None]]) -> Sides:
    """From pairs of a solution's truth and one verdict on it. No verdict counts as a miss."""
    checks = list(checks)
    right = [verdict for correct, verdict in checks if correct]
    wrong = [verdict for correct, verdict in checks if not correct]
    return Sides(
        right.count(CORRECT), len(right), len(wrong) - wrong.count(CORRECT) - wrong.count(None), len(wrong)
    )


def pick_hard_pair(grades: Sequence[bool | None], draw: random.Random) -> tuple[int, int] | None:
    """One right and one wrong solution of a problem that the solver passes, but less than 60% of the time."""
    right = [index for index, grade in enumerate(grades) if grade]
    wrong = [index for index, grade in enumerate(grades) if grade is False]
    if not right or len(right) / (len(right) + len(wrong)) >= HARD_BELOW:
        return None
    return draw.choice(right), draw.choice(wrong)


def reward_verdict(completion: Completion, correct: bool) -> float:
    verdict = read_verification(completion, 0, 0, "mirror").verdict
    return float(verdict is not None and (verdict == CORRECT) == correct)
