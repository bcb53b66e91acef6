"""A project's labels as records, streamed in flat memory."""

import hashlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from django.core.files.storage import default_storage
from django.db.models import BigIntegerField, Count, Func, Max, QuerySet, Sum

from annotator.domain.bulk import among, fetch
from annotator.domain.errors import NotFound
from annotator.models.labeling import Annotation, Label
from annotator.models.people import Project
from learning.records import FORMATS, MEDIA_TYPES, ExpertAnswer, Record, encode_records

BATCH = 250

PROBLEM = [
    f"solution__problem__{name}"
    for name in ("statement", "reference_answer", "reference_solution", "subset", "split")
]
SOLUTION = [
    f"solution__{name}"
    for name in ("external_id", "steps", "trace", "generator", "final_answer", "final_answer_correct")
]


class Download(NamedTuple):
    """A file to send. Nothing is read until `open` is called, so a caller that has the `etag` costs little."""

    name: str
    media_type: str
    etag: str
    open: Callable[[], Iterable[bytes]]
    size: int | None = None


class Labelled(NamedTuple):
    solution_id: int
    problem_id: int
    source: str
    record: Record


def list_labels(project: Project, subset: str = "", split: str = "") -> QuerySet[Label]:
    """The current labels. One on a summary that was withdrawn is not."""
    labels = project.labels.filter(current=True, solution__retired=False)
    if subset:
        labels = labels.filter(solution__problem__subset=subset)
    return labels.filter(solution__problem__split=split) if split else labels


def export_labels(project: Project, format: str, subset: str = "", split: str = "") -> Download:
    check_format(format)
    labels = list_labels(project, subset, split)
    return Download(
        f"{project.slug}-labels.{format}",
        MEDIA_TYPES[format],
        make_etag(format, *fingerprint_labels(project, labels)),
        lambda: encode_records((each.record for each in read_labelled(labels)), format),
    )


def check_format(format: str, known: Iterable[str] = FORMATS) -> None:
    if format not in known:
        raise NotFound(f"There is no format “{format}”. Choose from {', '.join(known)}.")


def read_stored(name: str) -> Iterator[bytes]:
    with default_storage.open(name) as file:
        yield from file.chunks(2**18)


def make_etag(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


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


def read_labelled(labels: QuerySet[Label]) -> Iterator[Labelled]:
    """In the order in which their solutions were added."""
    columns = (
        "solution_id",
        "solution__problem_id",
        "solution__source",
        "first_error",
        "source",
        "explanation",
    )
    for ids in batch_label_ids(labels):
        chosen = Label.objects.filter(pk__in=among(ids)).order_by("solution_id")
        rows = fetch(chosen.values_list(*columns, *PROBLEM, *SOLUTION))
        answers = _read_answers([row[0] for row in rows if row[4] != Label.Source.IMPORTED])
        for solution, problem, source, index, label_source, explanation, *rest in rows:
            statement, answer, working, subset, split, id, steps, trace, generator, final, correct = rest
            record = Record(
                id=id or name_solution(solution),
                problem=statement,
                steps=tuple(steps),
                label=index,
                explanation=explanation,
                generator=generator,
                final_answer=final,
                final_answer_correct=correct,
                reference_answer=answer,
                reference_solution=working,
                subset=subset,
                split=split,
                response=trace,
                label_source=label_source,
                annotations=tuple(answers.get(solution, ())),
            )
            yield Labelled(solution, problem, source, record)


def batch_label_ids(labels: QuerySet[Label]) -> Iterator[list[int]]:
    """One query fixes which labels are current, so a correction made meanwhile cannot half show."""
    ids = array("q", labels.order_by("solution_id").values_list("pk", flat=True).iterator(10_000))
    return (ids[start : start + BATCH].tolist() for start in range(0, len(ids), BATCH))


def name_solution(solution_id: int) -> str:
    """The id of a solution that was imported with none."""
    return f"misstep-{solution_id}"


def _read_answers(solution_ids: list[int]) -> dict[int, list[ExpertAnswer]]:
    answers: dict[int, list[ExpertAnswer]] = defaultdict(list)
    counted = Annotation.objects.counted().filter(assignment__solution__in=among(solution_ids))
    columns = ("assignment__solution_id", "assignment__member__pseudonym", "first_error", "explanation")
    for solution, *answer in fetch(counted.order_by("assignment_id").values_list(*columns)):
        answers[solution].append(ExpertAnswer(*answer))
    return answers
