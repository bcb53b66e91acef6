"""Browsing, searching and filtering a project's solutions."""

import time
from typing import Any, NamedTuple

from django.db.models import Exists, F, Func, Max, Min, OuterRef, Q, QuerySet, Subquery, TextField, Value

from annotator.domain.errors import NotFound
from annotator.domain.labeling.labels import find_solution
from annotator.models.corpus import Problem, Solution
from annotator.models.labeling import Case, Label
from annotator.models.people import Project
from learning.types import CORRECT

STATES = {
    "unlabelled": "No label yet",
    "correct": "Labelled correct",
    "faulty": "Labelled faulty",
    "disputed": "With a reviewer",
    "trace": "Raw trace",
    "unfinished": "Unfinished trace",
    "contaminated": "Contaminated",
    "retired": "Replaced or set aside",
}
FILTERS = {
    "split": "problem__split",
    "subset": "problem__subset",
    "generator": "generator",
    "external_id": "external_id",
    "final_answer_correct": "final_answer_correct",
}

PAGE = 50
SEARCH_STRETCH = 2_000
FILTER_STRETCH = 20_000
SEARCH_SECONDS = 0.12


class Found(NamedTuple):
    """A page of rows. The next one starts `after` this id, and `searched` is the share of the pool behind it."""

    rows: list[Any]
    after: int | None
    searched: float


def filter_solutions(project: Project, q: str = "", state: str = "", **wanted: Any) -> QuerySet[Solution]:
    """`q` is sought in ids, problems and steps, in any case. Each row gets its current `label`."""
    current = _current_label()
    solutions = _with_labels(project).filter(
        **{FILTERS[name]: value for name, value in wanted.items() if value not in ("", None)}
    )
    if q:
        text = Func(F("steps"), Value("\n"), function="array_to_string", output_field=TextField())
        matches = Q(external_id=q) | Q(problem__statement__icontains=q) | Q(text__icontains=q)
        solutions = solutions.alias(text=text).filter(matches)
    conditions: dict[str, Any] = {
        "unlabelled": ~Exists(current) & Q(step_count__gt=0),
        "correct": Exists(current.filter(first_error=CORRECT)),
        "faulty": Exists(current.filter(first_error__gt=CORRECT)),
        "disputed": Exists(Case.objects.filter(solution=OuterRef("pk"), state__in=Case.IN_REVIEW)),
        "trace": Q(step_count=0),
        "unfinished": Q(unfinished=True),
        "contaminated": Q(problem__contaminated=True),
    }
    return solutions.filter(conditions.get(state, Q()), retired=state == "retired")


def _current_label() -> QuerySet[Label]:
    return Label.objects.filter(solution=OuterRef("pk"), current=True)


def _with_labels(project: Project) -> QuerySet[Solution]:
    return project.solutions.annotate(label=Subquery(_current_label().values("first_error")))


def browse_solutions(project: Project, after: int = 0, **filters: Any) -> Found:
    rows = _outline(filter_solutions(project, **filters))
    return _search(
        project.solutions.all(), rows, after, SEARCH_STRETCH if filters.get("q") else FILTER_STRETCH
    )


def list_solutions_of(problem: Problem) -> QuerySet[Any, Any]:
    return _outline(_with_labels(problem.project).filter(problem=problem, retired=False)).order_by("pk")


def _outline(solutions: QuerySet[Solution]) -> QuerySet[Any, Any]:
    shown = ("pk", "external_id", "step_count", "generator", "final_answer_correct", "unfinished", "label")
    problem = {name: F(f"problem__{name}") for name in ("split", "subset", "contaminated")}
    return solutions.values(*shown, **problem, start=_start("problem__statement"))


def filter_problems(project: Project, q: str = "", split: str = "", subset: str = "") -> QuerySet[Problem]:
    wanted = {"statement__icontains": q, "split": split, "subset": subset}
    return project.problems.filter(**{name: value for name, value in wanted.items() if value})


def browse_problems(project: Project, after: int = 0, **filters: Any) -> Found:
    solutions = Solution.objects.filter(problem=OuterRef("pk"), retired=False).order_by()
    rows = filter_problems(project, **filters).values(
        *("pk", "split", "subset", "contaminated"),
        start=_start("statement"),
        answer=_start("reference_answer"),
        solution_count=Subquery(solutions.values(count=Func("pk", function="count"))),
    )
    return _search(project.problems.all(), rows, after, FILTER_STRETCH)


def _start(column: str) -> Func:
    return Func(column, Value(400), function="left", output_field=TextField())


def _search(pool: QuerySet[Any], rows: QuerySet[Any, Any], after: int, stretch: int) -> Found:
    """Read stretches of ids until the page is full or the time is up.

    So a page answers quickly however large the pool is, and imports pay for no text index.
    """
    first, last = pool.aggregate(Min("pk"), Max("pk")).values()
    if first is None:
        return Found([], None, 1.0)
    found: list[Any] = []
    after, deadline = max(after, first - 1), time.monotonic() + SEARCH_SECONDS
    while after < last:
        found += rows.filter(pk__gt=after, pk__lte=after + stretch).order_by("pk")[: PAGE + 1 - len(found)]
        after = found[PAGE - 1]["pk"] if len(found) > PAGE else after + stretch
        if len(found) > PAGE or time.monotonic() > deadline:
            break
    return Found(
        found[:PAGE], after if after < last else None, min((after - first + 1) / (last - first + 1), 1)
    )


def find_with_label(project: Project, solution_id: int) -> Solution:
    solution: Any = find_solution(project, solution_id)
    solution.label = solution.labels.filter(current=True).values_list("first_error", flat=True).first()
    return solution


def find_problem(project: Project, problem_id: int) -> Problem:
    if problem := project.problems.filter(pk=problem_id).first():
        return problem
    raise NotFound(f"There is no problem {problem_id}.")
