"""The time that each person worked each day."""

import csv
import io
from collections import defaultdict
from datetime import date, datetime, time, timedelta

from django.contrib.auth.models import User
from django.db.models import Count, Q, Sum
from django.db.models.functions import TruncDate
from django.utils import timezone
from msgspec import Struct

from annotator.domain.errors import Refused
from annotator.models.labeling import Annotation, Kind, Work
from annotator.models.people import Project
from learning.records import guard_cell

NAMES = {Kind.SEAT.value: "labelling"}


class Day(Struct):
    """`by_kind` divides `seconds` among the kinds of work."""

    date: date
    username: str
    items: int
    seconds: float
    by_kind: dict[str, float]


def log_work(project: Project, user: User, kind: str, seconds: float) -> None:
    Work.objects.create(project=project, user=user, kind=kind, seconds=seconds, created_at=timezone.now())


def list_days(project: Project, start: date | None = None, end: date | None = None) -> list[Day]:
    """Newest first, in the site's time zone. Revisions, late answers and withdrawn ones were work too."""
    if start and end and end < start:
        raise Refused("The last day comes before the first.", field="end")
    period = Q(created_at__gte=_midnight(start)) if start else Q()
    if end and end < date.max:
        period &= Q(created_at__lt=_midnight(end + timedelta(days=1)))
    day = TruncDate("created_at")
    answers = Annotation.objects.filter(period, assignment__member__project=project).values_list(
        day, "assignment__member__user", "assignment__kind"
    )
    other = Work.objects.filter(period, project=project).values_list(day, "user", "kind")

    kinds: dict[tuple[date, int], dict[str, float]] = defaultdict(dict)
    items: dict[tuple[date, int], int] = defaultdict(int)
    for rows in (answers, other):
        for when, user_id, kind, count, seconds in rows.annotate(n=Count("*"), total=Sum("seconds")):
            kinds[when, user_id][NAMES.get(kind, kind)] = round(seconds, 1)
            items[when, user_id] += count
    names = dict(User.objects.filter(pk__in={user_id for _, user_id in kinds}).values_list("pk", "username"))
    days = [
        Day(when, names[user_id], items[when, user_id], round(sum(by_kind.values()), 1), by_kind)
        for (when, user_id), by_kind in kinds.items()
    ]
    return sorted(days, key=lambda day: (-day.date.toordinal(), day.username))


def _midnight(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time.min))


def kinds_of_work(days: list[Day]) -> list[str]:
    return sorted({kind for day in days for kind in day.by_kind})


def encode_days(days: list[Day]) -> str:
    """CSV, with a column of seconds for each kind of work."""
    kinds = kinds_of_work(days)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["date", "username", "items", "hours", "seconds", *(f"{kind} seconds" for kind in kinds)])
    for day in days:
        totals = [day.items, round(day.seconds / 3600, 3), day.seconds]
        writer.writerow(
            [day.date, guard_cell(day.username), *totals, *(day.by_kind.get(k, 0) for k in kinds)]
        )
    return text.getvalue()
