"""A project's labels as a file."""

from collections.abc import Iterable
from typing import Any

from django.db.models import BigIntegerField, Count, Func, Max, QuerySet, Sum

from annotator.domain.downloads import Download, make_etag
from annotator.domain.errors import NotFound
from annotator.domain.labeling.records import PROBLEM, read_labelled, standing_labels
from annotator.models.labeling import Annotation, Label
from annotator.models.people import Project
from learning.records import FORMATS, MEDIA_TYPES, encode_records


def export_labels(project: Project, format: str, subset: str = "", split: str = "") -> Download:
    check_format(format)
    labels = standing_labels(project, subset, split)
    return Download(
        f"{project.slug}-labels.{format}",
        MEDIA_TYPES[format],
        make_etag(format, *fingerprint_labels(project, labels)),
        lambda: encode_records((each.record for each in read_labelled(labels)), format),
    )


def check_format(format: str, known: Iterable[str] = FORMATS) -> None:
    if format not in known:
        raise NotFound(f"There is no format “{format}”. Choose from {', '.join(known)}.")


def fingerprint_labels(project: Project, labels: QuerySet[Label]) -> tuple[Any, ...]:
    """Whatever can change in an export. Steps never do, and a reference is only ever filled in."""
    lengths = [Func(name, function="octet_length") for name in PROBLEM[1:3]]
    changeable = Func("pk", *lengths, *PROBLEM[3:], "solution__final_answer_correct", function="ROW")
    state = Func(
        changeable, template="hash_record_extended(%(expressions)s, 0)", output_field=BigIntegerField()
    )
    answers = Annotation.objects.counted().filter(assignment__member__project=project)
    return (
        labels.aggregate(state=Sum(state))["state"],
        *answers.aggregate(count=Count("*"), last=Max("pk")).values(),
    )
