"""Taking a case out of the queue. Callers hold the case's lock."""

from collections.abc import Sequence
from typing import Any

from django.utils import timezone

from annotator.domain.lookups import run_prepared
from annotator.models.labeling import Assignment, Case

ANSWERS = """
    SELECT n.first_error, n.explanation FROM annotator_assignment a
    JOIN annotator_annotation n ON n.assignment_id = a.id AND n.current
    WHERE a.case_id = %s AND a.state = 'answered' AND a.kind <> 'advice' ORDER BY n.id
"""


def lock_case(case_id: int) -> Case:
    """Lock a case before its assignments. Their trigger takes this lock, so the other order can deadlock."""
    return Case.objects.select_for_update(no_key=True).get(pk=case_id)


def read_answers(case: Case) -> list[tuple[int, str]]:
    """Each vote with its explanation, oldest first. Advice is no vote."""
    return run_prepared(ANSWERS, [case.pk])


def settle(case: Case, state: str, votes: Sequence[int], **fields: Any) -> None:
    fields |= {"state": state, "votes": sorted(votes), "wanted": 0, "settled_at": timezone.now()}
    Case.objects.filter(pk=case.pk).update(**fields)
    for name, value in fields.items():
        setattr(case, name, value)


def settle_early(case: Case, state: str, **fields: Any) -> None:
    """Settle a case that someone may still hold."""
    case.assignments.filter(state=Assignment.State.HELD).update(state=Assignment.State.EXPIRED)
    settle(case, state, [vote for vote, _ in read_answers(case)], **fields)
