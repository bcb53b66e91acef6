"""The rule that turns three experts' first-error votes into a label or a dispute."""

from collections.abc import Sequence
from itertools import combinations

from learning.types import CORRECT

SEATS = 3
"""How many experts vote on a case."""

REACH = 1
"""A window two steps wide holds indices that differ by at most this."""


def within_window(a: int, b: int) -> bool:
    """Whether two votes agree: both say correct, or both place an error in one window."""
    if CORRECT in (a, b):
        return a == b
    return abs(a - b) <= REACH


def agree(votes: Sequence[int]) -> int | None:
    """The label that three votes give, or None for a dispute."""
    if len(votes) != SEATS:
        raise ValueError(f"The agreement rule takes {SEATS} votes, not {len(votes)}.")
    errors = [vote for vote in votes if vote != CORRECT]
    if not errors:
        return CORRECT

    def support(index: int) -> int:
        return sum(within_window(index, vote) for vote in errors)

    label = max(errors, key=lambda index: (support(index), errors.count(index), -index))
    return label if support(label) >= 2 else None


def agree_early(first: int, second: int) -> int | None:
    """The label that two votes fix whatever the third says, or None when the third matters."""
    return first if first == second != CORRECT else None


def is_ambiguous(votes: Sequence[int]) -> bool:
    """Whether the votes fail to share one window. DAPO leaves such cases out."""
    return not all(within_window(a, b) for a, b in combinations(votes, 2))
