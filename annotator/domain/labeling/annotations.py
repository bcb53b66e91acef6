"""Submitting and revising an expert's answer."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone
from msgspec import Struct

from annotator.domain.errors import Conflict, Forbidden
from annotator.domain.labeling.assignments import UNANSWERED, has_room, lock_assignment, time_spent
from annotator.domain.labeling.blind import Answer, Feedback, give_feedback, takes_answers
from annotator.domain.labeling.entries import check_answer
from annotator.domain.labeling.settling import end_round_if_done, settle_if_ready
from annotator.domain.lookups import run_prepared
from annotator.models.labeling import Annotation, Assignment, Case
from annotator.models.people import Member

State = Assignment.State


class TooLate(Conflict):
    """The answer was stored, but its place had gone."""


class Settled(Conflict):
    """The answer can no longer be changed."""


class Receipt(Struct, frozen=True):
    id: int
    answer: Answer
    feedback: Feedback | None


RECORD = """
    WITH revision AS (
        INSERT INTO annotator_annotation
            (assignment_id, first_error, explanation, tolerable, seconds, guidelines_version, created_at)
        VALUES (%(id)s, %(index)s, %(why)s, %(tolerable)s::int[], %(seconds)s, %(guidelines)s, %(now)s)
    )
    UPDATE annotator_assignment
    SET state = %(state)s, first_error = %(index)s, seconds = seconds + %(seconds)s, answered_at = %(now)s,
        draft = NULL
    WHERE id = %(id)s
"""


def submit(
    member: Member,
    assignment_id: int,
    first_error: int | None,
    explanation: str = "",
    tolerable: Sequence[int] = (),
    seconds: float | None = None,
) -> Receipt:
    """Store an answer or a revision, and settle the case if it was the last. A repeat changes nothing."""
    with transaction.atomic():
        assignment, case = lock_assignment(member, assignment_id)
        answer = check_answer(assignment.step_count, first_error, explanation, tolerable)
        state = _state_after(assignment, case)
        if state != assignment.state or not _is_repeat(assignment, answer):
            _check_may_answer(member, assignment, case)
            _record(member, assignment, answer, state, time_spent(assignment, seconds))
            if case and state == State.ANSWERED:
                case.taken += assignment.state not in (State.HELD, State.ANSWERED)
                settle_if_ready(member.project, case)
    if case and state == State.LATE:
        cause = "another expert took the seat" if case.state != Case.State.CLOSED else "the round was closed"
        if case.state in (Case.State.EXCLUDED, Case.State.FLAGGED, Case.State.ADJUDICATED):
            cause = "the case left the queue"
        raise TooLate(
            f"Your hold ended and {cause}, so this answer does not count. Its text is kept in your history."
        )
    end_round_if_done(case)
    return Receipt(assignment_id, answer, give_feedback(assignment.kind, assignment.solution_id, first_error))


def _state_after(assignment: Assignment, case: Case | None) -> str:
    in_place = assignment.state in (State.HELD, State.ANSWERED)
    return State.ANSWERED if in_place or has_room(assignment, case) else State.LATE


def _is_repeat(assignment: Assignment, answer: Answer) -> bool:
    stored = Annotation.objects.filter(assignment=assignment, current=True)
    rows = stored.values_list("first_error", "explanation", "tolerable")
    return any(Answer(index, why, tuple(tolerable)) == answer for index, why, tolerable in rows)


def _check_may_answer(member: Member, assignment: Assignment, case: Case | None) -> None:
    if member.paused:
        raise Forbidden("Your work in this project is paused, so the answer was not stored. Ask an admin.")
    if assignment.state == State.ANSWERED:
        case = case or assignment.cover
        if not takes_answers(assignment.kind, case.state if case else None):
            raise Settled("This case is settled, so your answer can no longer be changed.")
    elif assignment.state not in UNANSWERED:
        raise Settled("This case is no longer yours: you declined it, or an admin gave the seat to another.")


def _record(member: Member, assignment: Assignment, answer: Answer, state: str, seconds: float) -> None:
    if assignment.first_error is not None:
        Annotation.objects.filter(assignment=assignment, current=True).update(current=False)
    values = {
        "id": assignment.pk,
        "state": state,
        "index": answer.first_error,
        "why": answer.explanation,
        "tolerable": list(answer.tolerable),
        "seconds": seconds,
        "guidelines": member.project.guidelines_version,
        "now": timezone.now(),
    }
    run_prepared(RECORD, values)
