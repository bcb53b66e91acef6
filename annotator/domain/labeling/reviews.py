"""What reviewers decide: disputes, reports of broken cases, calibration cases and corrections."""

from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from annotator.domain.errors import Conflict, Forbidden, NotFound, Refused
from annotator.domain.labeling.entries import check_index, check_seconds, check_text
from annotator.domain.labeling.labels import add_label, case_label
from annotator.domain.labeling.outcomes import lock_case, settle_early
from annotator.domain.labeling.settling import end_round_if_done
from annotator.domain.labeling.staffing import experts_for, stuck_cases
from annotator.domain.labeling.timesheets import log_work
from annotator.models.corpus import Solution
from annotator.models.labeling import Assignment, Case, Kind, Label
from annotator.models.people import Project
from annotator.models.rounds import Round

State = Case.State
QUEUES = ("disputed", "reported", "calibration", "stuck")
LONGEST_DECISION = 3600
"""The most seconds that one decision adds to the time sheet, since a page may lie open overnight."""


def list_queue(project: Project, user: User, queue: str = "") -> QuerySet[Case]:
    """Cases that wait for this reviewer, oldest first: those of one queue, or of all but the stuck."""
    if queue == "stuck":
        return stuck_cases(project).order_by("pk")
    waiting = project.cases.filter(Q(state__in=Case.IN_REVIEW) | Q(reported=True))
    which = {
        "disputed": Q(state=State.DISPUTED),
        "reported": Q(state=State.FLAGGED) | Q(reported=True),
        "calibration": Q(state=State.COMPARED),
    }
    return waiting.filter(~Exists(_answers_by(user, OuterRef("solution"))), which.get(queue, Q())).order_by(
        "pk"
    )


def find_case(project: Project, case_id: int) -> Case:
    cases = project.cases.select_related("round", "solution__problem", "decided_by").defer("solution__trace")
    if case := cases.filter(pk=case_id).first():
        case.project = project
        return case
    raise NotFound(f"{project} has no case {case_id}.")


def is_stuck(case: Case) -> bool:
    return case.state == State.OPEN and stuck_cases(case.project).filter(pk=case.pk).exists()


def has_labelled(user: User, solution: Solution) -> bool:
    return _answers_by(user, solution).exists()


def _answers_by(user: User, solution: Any) -> QuerySet[Assignment]:
    return Assignment.objects.filter(
        member__user=user, solution=solution, case__isnull=False, first_error__isnull=False
    )


@transaction.atomic
def adjudicate(user: User, case: Case, first_error: int | None, reason: str, seconds: float = 0) -> Label:
    """Set the label of a case under review. A calibration case becomes gold."""
    case = _lock_for_decision(user, case)
    label = _decide(user, case, check_index(case.solution.step_count, first_error), _check_reason(reason))
    _log(user, case.project, "adjudication", seconds)
    return label


@transaction.atomic
def correct_label(
    user: User,
    solution: Solution,
    first_error: int | None,
    reason: str,
    replaces: int | None = None,
    seconds: float = 0,
) -> Label:
    """Add a label over the current one, or bring an excluded case back with one.

    `replaces` is the label that the reviewer saw, so that they never overwrite a colleague unawares.
    """
    index, reason = check_index(solution.step_count, first_error), _check_reason(reason)
    case = solution.cases.exclude(state=State.CLOSED).select_for_update(no_key=True).order_by("pk").last()
    # An imported label has no case to lock.
    Solution.objects.select_for_update(no_key=True).only("pk").get(pk=solution.pk)
    _refuse_own(user, solution)
    current = solution.labels.filter(current=True).first()
    if current is None and not (case and case.state == State.EXCLUDED):
        raise Conflict("This solution has no label to correct.")
    if current and (current.first_error, current.explanation, current.author_id) == (index, reason, user.pk):
        return current
    if replaces is not None and replaces != (current and current.pk):
        raise Conflict("The label has changed since you opened it. Look at its history, then decide again.")
    _log(user, solution.project, "correction", seconds)
    if case:
        return _decide(user, case, index, reason)
    label = Label(project=solution.project, solution=solution, source=Label.Source.ADJUDICATED, author=user)
    label.first_error, label.explanation = index, reason
    return add_label(label)


def _decide(user: User, case: Case, first_error: int, reason: str) -> Label:
    calibration = case.state == State.COMPARED or (
        case.state == State.FLAGGED and case.round and case.round.strategy == Round.Strategy.CALIBRATION
    )
    settle_early(case, State.ADJUDICATED, decided_by=user, reported=False, note="")
    label = case_label(case, first_error, Label.Source.ADJUDICATED, reason)
    label.author, label.gold = user, bool(calibration)
    # The imported labels that differed stand in for the votes.
    label.ambiguous |= case.reason == Case.Reason.IMPORTED
    return add_label(label)


@transaction.atomic
def ask_for_advice(user: User, case: Case, experts: int, seconds: float = 0) -> None:
    """Offer a case under review to more experts, who answer blind. Their answers advise and do not vote."""
    case = _lock_for_decision(user, case)
    free = experts_for(case).exclude(pk__in=case.seen_by).count()
    if not free:
        raise Conflict("Every expert has already seen this case. Add one, or set the label yourself.")
    if not 1 <= experts <= free:
        raise Refused(f"Ask for 1 to {free}: no more experts are left who have not seen it.", field="experts")
    Case.objects.filter(pk=case.pk).update(kind=Kind.ADVICE, wanted=case.taken + experts)
    _log(user, case.project, "adjudication", seconds)


def exclude_case(user: User, case: Case, reason: str, seconds: float = 0) -> None:
    """Leave the solution with no label, and out of later rounds."""
    reason = _check_reason(reason)
    with transaction.atomic():
        case = lock_case(case.pk)
        if case.state == State.EXCLUDED:
            return
        if case.state != State.OPEN:  # An open case has no outcome yet for its labellers to tilt.
            _refuse_own(user, case.solution)
        case.labels.filter(current=True).update(current=False)
        settle_early(case, State.EXCLUDED, decided_by=user, reported=False, note=reason)
        _log(user, case.project, "adjudication", seconds)
    end_round_if_done(case)


def refer_case(user: User, case: Case, seconds: float = 0) -> None:
    """Send an open case to review with the answers that it has, when no expert is left to finish it."""
    with transaction.atomic():
        case = lock_case(case.pk)
        if not is_stuck(case):
            raise Conflict("Experts can still finish this case, so it stays with them.")
        settle_early(case, State.FLAGGED, note="No expert was left to finish it.")
        _log(user, case.project, "adjudication", seconds)
    end_round_if_done(case)


def dismiss_reports(user: User, case: Case, seconds: float = 0) -> None:
    """The case is sound after all, and stays where it is."""
    if Case.objects.filter(pk=case.pk, reported=True).update(reported=False):
        _log(user, case.project, "adjudication", seconds)


def _lock_for_decision(user: User, case: Case) -> Case:
    case = lock_case(case.pk)
    _refuse_own(user, case.solution)
    if case.state not in Case.IN_REVIEW:
        raise Conflict(f"This case is {case.state}, and waits for no reviewer.")
    return case


def _refuse_own(user: User, solution: Solution) -> None:
    if has_labelled(user, solution):
        raise Forbidden("You labelled this case, so another reviewer must decide it.")


def _check_reason(reason: str) -> str:
    if reason := check_text("reason", reason):
        return reason
    raise Refused("Give the reason for your decision.", field="reason")


def _log(user: User, project: Project, kind: str, seconds: float) -> None:
    log_work(project, user, kind, min(check_seconds(seconds), LONGEST_DECISION))
