"""Solutions and their labels as the library's records, streamed in flat memory."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import QuerySet

from annotator.domain.bulk import among, fetch
from annotator.models.corpus import Solution
from annotator.models.labeling import Annotation, Label
from annotator.models.people import Project
from learning.records import ExpertAnswer, Record

BATCH = 250

PROBLEM = [
    f"solution__problem__{name}"
    for name in ("statement", "reference_answer", "reference_solution", "subset", "split")
]
SOLUTION = [
    f"solution__{name}"
    for name in ("external_id", "steps", "trace", "generator", "final_answer", "final_answer_correct")
]


class Labelled(NamedTuple):
    solution_id: int
    problem_id: int
    source: str
    record: Record


def standing_labels(project: Project, subset: str = "", split: str = "") -> QuerySet[Label]:
    """The current labels, less those of a summary that was withdrawn."""
    labels = project.labels.filter(current=True, solution__retired=False)
    if subset:
        labels = labels.filter(solution__problem__subset=subset)
    return labels.filter(solution__problem__split=split) if split else labels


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
    for ids in _batch_label_ids(labels):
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


def _batch_label_ids(labels: QuerySet[Label]) -> Iterator[list[int]]:
    """One query fixes which labels are current, so a correction made meanwhile cannot half show."""
    ids = array("q", labels.order_by("solution_id").values_list("pk", flat=True).iterator(10_000))
    return (ids[start : start + BATCH].tolist() for start in range(0, len(ids), BATCH))


def to_record(solution: Solution) -> Record:
    problem = solution.problem
    return Record(
        id=solution.external_id or name_solution(solution.pk),
        problem=problem.statement,
        steps=tuple(solution.steps),
        response=solution.trace,
        generator=solution.generator,
        final_answer=solution.final_answer,
        final_answer_correct=solution.final_answer_correct,
        reference_answer=problem.reference_answer,
        reference_solution=problem.reference_solution,
        subset=problem.subset,
    )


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
