"""Which case an expert gets next, and why there may be none."""

from typing import Any

from django.db.models import Count, Q
from django.utils import timezone
from msgspec import Struct

from annotator.domain.labeling.gold import failed_qualification
from annotator.domain.lookups import run_prepared
from annotator.models.labeling import Case, Kind
from annotator.models.people import Member, Role
from annotator.models.rounds import Round

# The nearest to finished goes first. Each of these walks one partial index and stops at its first row.
ON_OFFER = """
    SELECT id, solution_id, kind, taken FROM annotator_case
    WHERE project_id = %(project)s AND taken < wanted AND %(member)s <> ALL(seen_by)
        AND (kind = 'seat' OR %(expert)s) {subject}
    ORDER BY taken DESC, id LIMIT 1 {lock}
"""
BY_SUBJECT = """
    SELECT best.* FROM unnest(%(subjects)s::text[]) AS asked (name), LATERAL ({on_offer}) best
    ORDER BY taken DESC, id LIMIT 1
"""
STILL_ON_OFFER = """
    SELECT id, solution_id, kind FROM annotator_case
    WHERE id = %(case)s AND taken < wanted AND %(member)s <> ALL(seen_by) FOR NO KEY UPDATE
"""
HOLD = """
    WITH chosen AS ({chosen})
    INSERT INTO annotator_assignment (member_id, case_id, solution_id, kind, state, held_at, expires_at)
    SELECT %(member)s, id, solution_id, kind, 'held', %(now)s, %(until)s FROM chosen
    ON CONFLICT (case_id, member_id) DO UPDATE  -- A hold that lapsed comes back with its draft.
    SET state = 'held', kind = excluded.kind, held_at = excluded.held_at, expires_at = excluded.expires_at
    RETURNING id
"""


def peek_case(member: Member) -> int | None:
    """The case that the member would get now."""
    return _first_id(_next_case(member, lock=""), member)


def take_case(member: Member) -> int | None:
    """Hold a place on the member's next case, and return the assignment's id."""
    unlocked = _next_case(member, lock="FOR NO KEY UPDATE SKIP LOCKED")
    held = _first_id(HOLD.format(chosen=unlocked), member)
    # The last cases may all be locked by people who leave a seat free, so now wait for each in turn.
    while held is None and (case_id := peek_case(member)):
        held = _first_id(HOLD.format(chosen=STILL_ON_OFFER), member, case=case_id)
    return held


def _next_case(member: Member, lock: str) -> str:
    if member.subjects:
        return BY_SUBJECT.format(on_offer=ON_OFFER.format(subject="AND subject = asked.name", lock=lock))
    return ON_OFFER.format(subject="", lock=lock)


def _first_id(sql: str, member: Member, **more: Any) -> int | None:
    parameters: dict[str, Any] = {
        "project": member.project_id,
        "member": member.pk,
        "expert": member.role == Role.EXPERT,
        "subjects": member.subjects,
        "now": timezone.now(),
        "until": member.project.hold_until(),
    }
    rows = run_prepared(sql, parameters | more)
    return rows[0][0] if rows else None


class EmptyQueue(Struct, frozen=True):
    code: str
    message: str


REASONS = {
    "unqualified": "Your answers on the qualification cases were under the project's bar. Ask an admin.",
    "paused": "An admin has paused your work in this project.",
    "held_by_others": "The remaining cases are held by others. One may come back if a hold lapses.",
    "round_paused": "An admin has paused the round.",
    "other_subjects": "The remaining cases are outside the subjects that you were given.",
    "waiting_for_others": "You have done your part. The open cases wait for other experts.",
    "preparing": "The next round's cases are being chosen.",
    "no_round": "No round has an open case.",
}


def explain_empty_queue(member: Member) -> EmptyQueue:
    code = _why_empty(member)
    return EmptyQueue(code, REASONS[code])


def _why_empty(member: Member) -> str:
    if member.paused:
        return "unqualified" if failed_qualification(member) else "paused"
    unseen = ~Q(seen_by__contains=[member.pk]) & (Q() if member.role == Role.EXPERT else Q(kind=Kind.SEAT))
    mine = unseen & (Q(subject__in=member.subjects) if member.subjects else Q())
    counts = Case.objects.filter(round__project=member.project, state=Case.State.OPEN).aggregate(
        held_by_others=Count("id", filter=mine & Q(wanted__gt=0)),
        round_paused=Count("id", filter=mine),
        other_subjects=Count("id", filter=unseen),
        waiting_for_others=Count("id"),
    )
    if code := next((code for code in REASONS if counts.get(code)), None):
        return code
    return (
        "preparing"
        if Round.objects.filter(project=member.project, state=Round.State.SCORING).exists()
        else "no_round"
    )
