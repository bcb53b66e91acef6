"""All that an expert may see of a case.

A task has no field for a peer's answer, a model's vote, the reason for queueing or a mark of hidden gold,
so no page or route that is built on one can show them.
"""

from datetime import datetime

from django.contrib.auth.models import User
from msgspec import Struct, json

from annotator.domain.errors import NotFound
from annotator.domain.lookups import Lookup, run_prepared
from annotator.models.labeling import Assignment, Case, Kind, Label
from annotator.models.people import Member
from learning.agreement import within_window


class Answer(Struct, frozen=True):
    """Only a draft may lack its index."""

    first_error: int | None
    explanation: str = ""
    tolerable: tuple[int, ...] = ()


class Feedback(Struct, frozen=True):
    right: bool
    first_error: int
    explanation: str


class Shown(Struct, frozen=True):
    problem: str
    steps: list[str]
    reference_answer: str
    reference_solution: str
    subset: str
    has_trace: bool


class Task(Struct, frozen=True):
    id: int
    state: str
    expires_at: datetime
    postponed: bool
    qualification: bool
    revisable: bool
    solution: Shown
    answer: Answer | None
    draft: Answer | None
    feedback: Feedback | None


TASK = """
    SELECT a.kind, a.solution_id, a.state, a.expires_at, a.postponed, a.draft::text, c.state,
        n.first_error, n.explanation, n.tolerable,
        p.statement, s.steps, p.reference_answer, p.reference_solution, p.subset, octet_length(s.trace) > 0
    FROM annotator_assignment a
    JOIN annotator_solution s ON s.id = a.solution_id
    JOIN annotator_problem p ON p.id = s.problem_id
    LEFT JOIN annotator_case c ON c.id = coalesce(a.case_id, a.cover_id)
    LEFT JOIN annotator_annotation n ON n.assignment_id = a.id AND n.current
    WHERE a.id = %s AND a.member_id = %s
"""


def no_such_assignment(assignment_id: int) -> NotFound:
    return NotFound(f"You have no assignment {assignment_id}.")


HOLDER = Lookup(
    Member,
    "project",
    "own.id = (SELECT member_id FROM annotator_assignment WHERE id = %s) AND own.user_id = %s AND own.active",
)


def access_holder(user: User, assignment_id: int) -> Member:
    """The membership under which a user holds an assignment, for routes that name no project."""
    member = HOLDER.find(assignment_id, user.pk)
    if member is None:
        raise no_such_assignment(assignment_id)
    member.user = user
    return member


def access_task(member: Member, assignment_id: int) -> Task:
    rows = run_prepared(TASK, [assignment_id, member.pk])
    if not rows:
        raise no_such_assignment(assignment_id)
    (row,) = rows
    kind, solution_id, state, expires_at, postponed, draft, case_state, index, why, tolerable, *shown = row
    return Task(
        id=assignment_id,
        state=state,
        expires_at=expires_at,
        postponed=postponed,
        qualification=kind == Kind.QUALIFICATION,
        revisable=is_revisable(kind, state, case_state),
        solution=Shown(*shown),
        answer=None if index is None else Answer(index, why, tuple(tolerable)),
        draft=json.decode(draft, type=Answer) if draft else None,
        feedback=give_feedback(kind, solution_id, index),
    )


def takes_answers(kind: str, case_state: str | None) -> bool:
    return case_state in Case.IN_REVIEW if kind == Kind.ADVICE else case_state == Case.State.OPEN


def is_revisable(kind: str, state: str, case_state: str | None) -> bool:
    """For hidden gold, `case_state` is that of its cover."""
    return state == Assignment.State.ANSWERED and takes_answers(kind, case_state)


def give_feedback(kind: str, solution_id: int, first_error: int | None) -> Feedback | None:
    if kind != Kind.QUALIFICATION or first_error is None:
        return None
    label = Label.objects.filter(solution_id=solution_id, current=True).first()
    if label is None:
        return None
    return Feedback(within_window(first_error, label.first_error), label.first_error, label.explanation)


def read_trace(member: Member, assignment_id: int) -> str:
    """The chain of thought behind a task. It is long and seldom opened, so it is fetched apart."""
    trace = member.assignments.filter(pk=assignment_id).values_list("solution__trace", flat=True).first()
    if trace is None:
        raise no_such_assignment(assignment_id)
    return trace
