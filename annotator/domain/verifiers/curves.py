"""What the verifiers have learned: F1 against labels, training curves, and where errors lie."""

import math
from collections import Counter, defaultdict
from statistics import fmean
from typing import Any

from django.db.models import Count, F, QuerySet
from msgspec import Struct

from annotator.models.jobs import Job
from annotator.models.people import Project
from annotator.models.verifications import Evaluation
from annotator.models.verifiers import Verifier
from learning.types import CORRECT

MOST_POINTS = 200
LAST_POSITION = 15


class Measured(Struct, frozen=True):
    """A verifier's latest ProcessBench F1 on a split's `solutions`, after training on so many `labels`."""

    verifier: str
    labels: int
    current: bool
    split: str
    solutions: int
    f1: float
    low: float | None
    high: float | None


class Curve(Struct, frozen=True):
    """One measure over a phase's steps. A long one is averaged in equal stretches of `smoothing` points."""

    phase: str
    name: str
    smoothing: int
    points: list[tuple[float, float]]


class Positions(Struct, frozen=True):
    """How many first errors lie at each step. The last count takes in all later steps."""

    labels: list[int]
    predictions: list[int] | None = None


def latest_evaluations(project: Project) -> QuerySet[Evaluation]:
    """The newest for each verifier and split. One that varied the reference measured another question."""
    own = Evaluation.objects.filter(verifier__project=project, with_reference=F("verifier__with_reference"))
    newest = own.order_by("verifier", "split", "-pk").distinct("verifier", "split")
    return (
        Evaluation.objects.filter(pk__in=newest.values("pk")).select_related("verifier").order_by("verifier")
    )


def list_measured(project: Project) -> list[Measured]:
    return [
        Measured(
            row.verifier.name,
            row.verifier.provenance.get("labels", 0),
            row.verifier_id == project.current_verifier_id,
            row.split,
            row.report["solutions"],
            row.report["processbench_f1"],
            *(row.report["processbench_f1_interval"] or (None, None)),
        )
        for row in latest_evaluations(project).defer("solution_ids", "labels", "predictions")
        if row.report["processbench_f1"] is not None
    ]


def list_curves(job: Job) -> list[Curve]:
    """A resumed job repeats the steps since its checkpoint, and the later point stands."""
    values: dict[tuple[str, str], dict[float, float]] = defaultdict(dict)
    points: Any = job.lines.filter(data__isnull=False).order_by("pk").values_list("data", flat=True)
    for place, point in enumerate(points):
        for name, value in point.items():
            if name not in ("step", "steps") and not isinstance(value, str):
                values[point.get("phase", ""), name][point.get("step", place)] = value
    return [_shorten(*key, sorted(by_step.items())) for key, by_step in values.items()]


def _shorten(phase: str, name: str, points: list[tuple[float, float]]) -> Curve:
    size = math.ceil(len(points) / MOST_POINTS)
    stretches = (points[start : start + size] for start in range(0, len(points), size))
    return Curve(phase, name, size, [(own[-1][0], fmean(value for _, value in own)) for own in stretches])


def count_positions(project: Project, verifier: Verifier | None, split: str) -> Positions:
    """On a split that the verifier was measured on, its labels and the predictions. Otherwise all labels."""
    if measured := verifier and latest_evaluations(project).filter(verifier=verifier, split=split).first():
        labels, predictions = Counter(measured.labels), Counter(measured.predictions)
        size = max(_reach(labels), _reach(predictions))
        return Positions(_spread(labels, size), _spread(predictions, size))
    labels = Counter(
        dict(project.labels.filter(current=True).values_list("first_error").annotate(n=Count("*")))
    )
    return Positions(_spread(labels, _reach(labels)))


def _reach(counts: Counter[Any]) -> int:
    return min(max((index for index in counts if index is not None), default=CORRECT), LAST_POSITION) + 1


def _spread(counts: Counter[Any], size: int) -> list[int]:
    spread = [0] * size
    for index, count in counts.items():
        if index is not None and index != CORRECT:
            spread[min(index, LAST_POSITION)] += count
    return spread
