"""The counts that the console's pages share."""

from typing import NamedTuple

from django.db.models import Avg, Count, Q

from annotator.models.corpus import Split
from annotator.models.labeling import Assignment, Kind
from annotator.models.people import Project
from learning.types import CORRECT

LATEST_ANSWERS = 1_000


class Tally(NamedTuple):
    faulty: int = 0
    correct: int = 0

    @property
    def total(self) -> int:
        return self.faulty + self.correct


class Effort(NamedTuple):
    """The mean `seconds` of the latest `answers`. A mean, since hours are a sum and slow cases count in it."""

    answers: int
    seconds: float | None


def count_labels(project: Project) -> dict[str, Tally]:
    correct = Q(first_error=CORRECT)
    labels = project.labels.filter(current=True, split__isnull=False).values_list("split")
    rows = labels.annotate(faulty=Count("pk", filter=~correct), correct=Count("pk", filter=correct))
    return dict.fromkeys(Split.values, Tally()) | {split: Tally(*counts) for split, *counts in rows}


def measure_effort(project: Project) -> Effort:
    """Simulated experts take no time, so they are left out."""
    people = project.members.filter(simulated=False)
    answered = Assignment.objects.filter(member__in=people, state=Assignment.State.ANSWERED)
    latest = answered.filter(kind__in=[Kind.SEAT, Kind.CALIBRATION]).order_by("-pk")[:LATEST_ANSWERS]
    return Effort(*latest.aggregate(Count("pk"), Avg("seconds")).values())
