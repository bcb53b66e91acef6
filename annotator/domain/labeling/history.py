"""An expert's own work. Like a task, it tells nothing of peers, models or gold."""

from typing import Any

from django.db.models import BooleanField, ExpressionWrapper, Q, QuerySet
from django.db.models.functions import Coalesce, Left
from django.utils import timezone
from msgspec import Struct

from annotator.domain.lookups import run_prepared
from annotator.models.labeling import Assignment, Case, Kind
from annotator.models.people import Member

State = Assignment.State

PACE = """
    SELECT count(*) FILTER (WHERE answered_at >= %(midnight)s), count(*),
        coalesce(sum(seconds) FILTER (WHERE answered_at >= %(midnight)s), 0),
        percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds)
    FROM annotator_assignment WHERE member_id = %(member)s AND answered_at IS NOT NULL
"""


class Pace(Struct, frozen=True):
    today: int
    total: int
    seconds_today: float
    median_seconds: float | None


def list_history(member: Member) -> QuerySet[Assignment, dict[str, Any]]:
    takes_answers = (
        Q(case__state=Case.State.OPEN)
        | Q(cover__state=Case.State.OPEN)
        | Q(kind=Kind.ADVICE, case__state__in=Case.IN_REVIEW)
    )
    revisable = ExpressionWrapper(Q(state=State.ANSWERED) & takes_answers, BooleanField())
    return (
        member.assignments.exclude(state__in=[State.HELD, State.EXPIRED])
        .order_by(Coalesce("answered_at", "held_at").desc(), "-pk")
        .values(
            *("id", "pk", "state", "first_error", "seconds", "answered_at"),
            problem=Left("solution__problem__statement", 300),
            revisable=Coalesce(revisable, False),
        )
    )


def measure_pace(member: Member) -> Pace:
    midnight = timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)
    return Pace(*run_prepared(PACE, {"member": member.pk, "midnight": midnight})[0])
