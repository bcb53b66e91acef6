"""A solution's current label, and those before it."""

from django.db.models import QuerySet

from annotator.domain.errors import NotFound
from annotator.models.corpus import Solution
from annotator.models.labeling import Case, Label
from annotator.models.people import Project
from learning.agreement import is_ambiguous


def case_label(case: Case, first_error: int, source: str, explanation: str) -> Label:
    """The label of a settled case, not yet stored. One that overrules its experts is ambiguous too."""
    return Label(
        project_id=case.project_id,
        solution_id=case.solution_id,
        case_id=case.pk,
        first_error=first_error,
        source=source,
        explanation=explanation,
        ambiguous=is_ambiguous([*case.votes, first_error]),
    )


def add_label(label: Label) -> Label:
    """Store a label as its solution's current one. Gold stays gold."""
    earlier = Label.objects.filter(solution_id=label.solution_id, current=True)
    for gold in earlier.values_list("gold", flat=True):
        label.gold |= gold
        earlier.update(current=False)
    label.save()
    return label


def list_labels(
    project: Project, *, source: str = "", gold: bool | None = None, external_id: str = ""
) -> QuerySet[Label]:
    """Less those of a summary that was withdrawn."""
    labels = project.labels.filter(current=True, split__isnull=False)
    if source:
        labels = labels.filter(source=source)
    if gold is not None:
        labels = labels.filter(gold=gold)
    if external_id:
        labels = labels.filter(solution__external_id=external_id)
    return labels.order_by("-pk")


def label_history(solution: Solution) -> QuerySet[Label]:
    return solution.labels.select_related("author").order_by("-current", "-pk")


def find_solution(project: Project, solution_id: int) -> Solution:
    solution = project.solutions.select_related("problem").defer("trace").filter(pk=solution_id).first()
    if solution is None:
        raise NotFound(f"{project} has no solution {solution_id}.")
    return solution
