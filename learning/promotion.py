"""Whether a newly trained verifier replaces the current one. A round can make a verifier worse."""

from collections.abc import Sequence

from msgspec import Struct

from learning.metrics import Difference, Judged, compare_f1, processbench_f1
from learning.types import CORRECT

MIN_OF_EACH_KIND = 20


class Decision(Struct, frozen=True):
    promoted: bool
    reason: str
    new_f1: float | None
    old_f1: float | None
    difference: Difference | None


def decide_promotion(new: Sequence[Judged], old: Sequence[Judged]) -> Decision:
    """`new` and `old` are the two verifiers' predictions on the same validation labels."""
    correct = sum(row.label == CORRECT for row in new)
    faulty = len(new) - correct
    difference = compare_f1(new, old)
    if min(correct, faulty) < MIN_OF_EACH_KIND or difference is None:
        promoted = False
        reason = (
            f"Left for an admin to promote: validation has {faulty} faulty and {correct} correct labels, "
            f"and the rule needs {MIN_OF_EACH_KIND} of each."
        )
    elif difference.value >= 0:
        promoted, reason = True, "Promoted: its validation F1 is no worse than the current verifier's."
    else:
        promoted, reason = False, "Not promoted: its validation F1 is worse than the current verifier's."
    return Decision(promoted, reason, processbench_f1(new), processbench_f1(old), difference)
