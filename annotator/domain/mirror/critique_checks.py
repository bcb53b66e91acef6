"""Experts read a random sample of the kept critiques, which gives a set its quality figure."""

from datetime import timedelta
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from annotator.domain.bounds import check_range
from annotator.domain.errors import Conflict, NotFound
from annotator.domain.labeling.timesheets import log_work
from annotator.models.labeling import Case, Label
from annotator.models.mirror import Critique, CritiqueSet
from annotator.models.people import Project
from learning.metrics import wilson_interval
from learning.records import make_storable

HOLD = timedelta(minutes=30)


class Quality(NamedTuple):
    """`low` and `high` bound the sound share at 95%, in percent."""

    sent: int
    checked: int
    sound: int
    low: float
    high: float


def send_to_experts(critiques: CritiqueSet, count: int) -> int:
    """Add up to `count` kept critiques to the sample.

    A critique is a model's vote, so none is shown for a solution that an expert may be asked to label.
    """
    check_range(count, 1, 10_000, field="count")
    cases = Case.objects.filter(solution=OuterRef("solution"))
    gold = Label.objects.filter(solution=OuterRef("solution"), gold=True)
    unsent = critiques.critiques.filter(~Exists(cases), ~Exists(gold), fate="kept", sampled=False)
    if not (sent := Critique.objects.filter(pk__in=unsent.order_by("?")[:count]).update(sampled=True)):
        raise Conflict("No kept critique is left to send.")
    return sent


def waiting_critiques(project: Project) -> QuerySet[Critique]:
    return Critique.objects.filter(set__project=project, sampled=True, sound=None)


@transaction.atomic
def claim_critique(project: Project, user: User) -> Critique | None:
    """The critique that the user holds, else one that nobody does."""
    if project.members.filter(user=user, paused=True).exists():
        return None
    waiting = waiting_critiques(project).select_related("solution__problem")
    waiting = waiting.select_for_update(no_key=True, skip_locked=True, of=["self"])
    lapsed = Q(held_at=None) | Q(held_at__lt=timezone.now() - HOLD)
    critique = waiting.filter(checker=user).first() or waiting.filter(lapsed).first()
    if critique:
        critique.checker, critique.held_at = user, timezone.now()
        critique.save(update_fields=["checker", "held_at"])
    return critique


@transaction.atomic
def judge_critique(project: Project, user: User, critique_id: int, sound: bool, note: str = "") -> None:
    """Safe to repeat."""
    sampled = Critique.objects.filter(set__project=project, sampled=True, pk=critique_id)
    critique = sampled.select_for_update(no_key=True, of=["self"]).first()
    if critique is None or critique.held_at is None:
        raise NotFound(f"You hold no critique {critique_id}.")
    if critique.checker != user:
        raise Conflict("Another expert holds this critique now.")
    if critique.sound is not None:
        if critique.sound != sound:
            raise Conflict("You have already judged this critique the other way.")
        return
    critique.sound, critique.note = sound, make_storable(note.strip())
    critique.save(update_fields=["sound", "note"])
    log_work(project, user, "critique check", min(timezone.now() - critique.held_at, HOLD).total_seconds())


def measure_quality(critiques: CritiqueSet) -> Quality:
    counts = critiques.critiques.filter(sampled=True).aggregate(
        sent=Count("pk"), checked=Count("sound"), hits=Count("pk", filter=Q(sound=True))
    )
    low, high = wilson_interval(counts["hits"], counts["checked"])
    return Quality(counts["sent"], counts["checked"], counts["hits"], 100 * low, 100 * high)
