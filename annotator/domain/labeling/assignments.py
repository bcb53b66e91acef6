"""An expert's hold on a case: getting it, keeping it and giving it back."""

import random
from collections.abc import Sequence
from datetime import datetime

from django.db import IntegrityError, transaction
from django.db.models import F, Q
from django.utils import timezone
from msgspec import to_builtins

from annotator.domain.corpus.summaries import redo_flagged_summary
from annotator.domain.errors import Conflict, Refused
from annotator.domain.labeling import gold
from annotator.domain.labeling.blind import Task, access_task, no_such_assignment, takes_answers
from annotator.domain.labeling.cases import expire_holds
from annotator.domain.labeling.entries import check_draft, check_seconds, check_text
from annotator.domain.labeling.queue import peek_case, take_case
from annotator.domain.labeling.settling import end_round_if_done, note_report, settle_if_ready
from annotator.domain.labeling.timesheets import log_work
from annotator.domain.lookups import find_prepared, run_prepared
from annotator.models.labeling import Assignment, Case, Kind
from annotator.models.people import Member
from learning.agreement import SEATS

State = Assignment.State
UNANSWERED = (State.HELD, State.EXPIRED, State.LATE, State.LATER)
DECLINES = (State.LATER, State.OUTSIDE, State.BROKEN)

MINE_OR_LAPSED = """
    SELECT a.member_id, a.id FROM annotator_assignment a JOIN annotator_member m ON m.id = a.member_id
    WHERE a.state = 'held' AND m.project_id = %s
        AND (a.member_id = %s OR a.expires_at < %s AND a.case_id IS NOT NULL)
"""


def claim(member: Member) -> Task | None:
    """The member's held case, or else their next one."""
    if member.paused:
        return None
    try:
        assignment_id = _resume_hold(member) or _hold_next(member)
    except IntegrityError:
        # Another tab of theirs claimed at the same moment, and a member has one hold.
        if not (assignment_id := _resume_hold(member)):
            raise
    return access_task(member, assignment_id) if assignment_id else None


def _resume_hold(member: Member) -> int | None:
    """Renew the member's hold if they have one. Otherwise free the places of the holds that have lapsed."""
    now = timezone.now()
    holds = dict(run_prepared(MINE_OR_LAPSED, [member.project_id, member.pk, now]))
    if member.pk in holds and _renew(member, holds[member.pk]):
        return holds[member.pk]
    if holds:
        expire_holds(Assignment.objects.filter(pk__in=holds.values(), expires_at__lt=now))
    return None


def _hold_next(member: Member) -> int | None:
    if gold.must_qualify(member):
        if held := gold.take_qualification(member) or _retake_postponed(member, Q(kind=Kind.QUALIFICATION)):
            return held
        if not gold.judge_qualification(member):
            return None
    # Gold comes only in place of real work: on an empty queue it would give itself away.
    if random.random() < member.project.gold_rate and (held := gold.take_hidden(member, peek_case(member))):
        return held
    return take_case(member) or _retake_postponed(
        member, Q(cover__state=Case.State.OPEN) | Q(case__taken__lt=F("case__wanted"))
    )


def _retake_postponed(member: Member, which: Q) -> int | None:
    postponed = member.assignments.filter(which, state=State.LATER).order_by("held_at")
    return next(
        (pk for pk in postponed.values_list("pk", flat=True) if _retake(member, pk, afresh=True)), None
    )


def keep_hold(member: Member, assignment_id: int) -> datetime | None:
    """Extend a hold, or take a lapsed one back while its place is free. None means that it is gone."""
    if member.paused:
        return None
    try:
        return _renew(member, assignment_id) or _retake(member, assignment_id, afresh=False)
    except IntegrityError:
        return None  # They hold another case by now.


def _renew(member: Member, assignment_id: int) -> datetime | None:
    until = member.project.hold_until()
    held = Assignment.objects.filter(pk=assignment_id, member=member, state=State.HELD)
    return until if held.update(expires_at=until) else None


@transaction.atomic
def _retake(member: Member, assignment_id: int, *, afresh: bool) -> datetime | None:
    assignment, case = lock_assignment(member, assignment_id)
    if assignment.state != (State.LATER if afresh else State.EXPIRED) or not has_room(assignment, case):
        return None
    until = member.project.hold_until()
    held_at = timezone.now() if afresh else assignment.held_at
    Assignment.objects.filter(pk=assignment_id).update(state=State.HELD, held_at=held_at, expires_at=until)
    return until


def has_room(assignment: Assignment, case: Case | None) -> bool:
    """Whether an assignment that lost its place could have one again."""
    if case is None:
        return True
    places = {Kind.SEAT.value: SEATS, Kind.ADVICE.value: case.wanted}.get(assignment.kind)
    return takes_answers(assignment.kind, case.state) and (places is None or case.taken < places)


def save_draft(
    member: Member,
    assignment_id: int,
    first_error: int | None,
    explanation: str = "",
    tolerable: Sequence[int] = (),
) -> None:
    """Once the answer is in, this does nothing, so an old tab cannot undo it."""
    mine = member.assignments.filter(pk=assignment_id)
    step_count = mine.values_list("solution__step_count", flat=True).first()
    if step_count is None:
        raise no_such_assignment(assignment_id)
    draft = check_draft(step_count, first_error, explanation, tolerable)
    mine.filter(state__in=UNANSWERED).update(draft=to_builtins(draft))


def decline(
    member: Member, assignment_id: int, reason: str, note: str = "", seconds: float | None = None
) -> None:
    """Give a case back with no vote. Only one put off until later comes to this member again."""
    if reason not in DECLINES:
        raise Refused(f"Choose one of: {', '.join(DECLINES)}.", field="reason")
    note = check_text("note", note)
    if reason == State.BROKEN and not note:
        raise Refused("Say what is broken, so that a reviewer can find it.", field="note")
    with transaction.atomic():
        assignment, case = lock_assignment(member, assignment_id)
        if assignment.state == reason:
            return
        if assignment.state not in UNANSWERED:
            raise Conflict("You have already answered or declined this case.")
        log_work(member.project, member.user, "declining", time_spent(assignment, seconds))
        Assignment.objects.filter(pk=assignment_id).update(
            state=reason, note=note, postponed=reason == State.LATER
        )
        if case and reason == State.BROKEN:
            note_report(case)
        if case and case.kind == Kind.CALIBRATION:
            settle_if_ready(member.project, case)
    if case and reason == State.BROKEN and case.state == Case.State.FLAGGED:
        redo_flagged_summary(case)
    end_round_if_done(case)


LOCK_CASE = """
    SELECT id, project_id, round_id, solution_id, state, subject, kind, wanted, taken FROM annotator_case
    WHERE id = (SELECT case_id FROM annotator_assignment WHERE id = %s AND member_id = %s) FOR NO KEY UPDATE
"""
LOCK_ASSIGNMENT = """
    SELECT a.id, solution_id, cover_id, kind, state, held_at, expires_at, first_error, answered_at,
        (SELECT step_count FROM annotator_solution s WHERE s.id = a.solution_id)
    FROM annotator_assignment a WHERE a.id = %s AND member_id = %s FOR NO KEY UPDATE
"""


def lock_assignment(member: Member, assignment_id: int) -> tuple[Assignment, Case | None]:
    """Lock the case, then the assignment, so that two answers cannot each miss being the third."""
    keys = [assignment_id, member.pk]
    case = find_prepared(Case, LOCK_CASE, keys)
    assignment = find_prepared(Assignment, LOCK_ASSIGNMENT, keys)
    if assignment is None:
        raise no_such_assignment(assignment_id)
    return assignment, case


def time_spent(assignment: Assignment, reported: float | None) -> float:
    """The time that the page reports, within what the clock allows; or else the length of the hold."""
    now = timezone.now()
    since = max(assignment.held_at, assignment.answered_at or assignment.held_at)
    if reported is not None:
        return min(check_seconds(reported), max((now - since).total_seconds(), 0))
    if assignment.state not in (State.HELD, State.EXPIRED):
        return 0
    return max((min(now, assignment.expires_at) - since).total_seconds(), 0)
