"""Drawing solutions at random, with or without quotas."""

from typing import Any

from django.db.models import BigIntegerField, Count, F, Func, QuerySet, Value, Window
from django.db.models.functions import RowNumber

from annotator.domain.errors import Refused, parse_field
from annotator.models.corpus import Solution
from annotator.models.people import Project
from learning.quotas import Quotas, Weights, allocate

COLUMNS = {
    "subset": "problem__subset",
    "generator": "generator",
    "final_answer_correct": "final_answer_correct",
}


def parse_quotas(data: Any, project: Project | None = None) -> dict[str, Weights]:
    """The weights for each column that has any. With a project, also refuse a name that its pool lacks."""
    quotas = parse_field(data or {}, Quotas, field="quotas").list_weights()
    for name, weights in quotas.items():
        for value in weights if project and isinstance(weights, dict) else ():
            if not Solution.objects.filter(project=project, **{COLUMNS[name]: value}).exists():
                advice = " Grade the final answers on the Pool page." if isinstance(value, bool) else ""
                raise Refused(f"No solution in the pool has the {name} “{value}”.{advice}", field="quotas")
    return quotas


def draw_solutions(solutions: QuerySet[Solution], count: int, seed: int, quotas: Any = None) -> list[int]:
    """Up to `count` ids, in random order.

    A solution's place comes from a hash of its id and the seed, so a larger draw holds a smaller one,
    and a draw changes little when the pool does.
    """
    place = Func("pk", Value(seed % 2**63), function="hashint8extended", output_field=BigIntegerField())
    weights = parse_quotas(quotas)
    if not weights:
        return list(solutions.order_by(place).values_list("pk", flat=True)[:count])
    columns = [COLUMNS[name] for name in weights]
    sizes = {
        tuple(cell): size
        for *cell, size in solutions.order_by().values_list(*columns).annotate(size=Count("*"))
    }
    wanted = allocate(count, sizes, list(weights.values()))
    rank = Window(RowNumber(), partition_by=[F(column) for column in columns], order_by=place)
    ranked = solutions.annotate(place=place, rank=rank).filter(rank__lte=max(wanted.values(), default=0))
    rows = ranked.order_by("place").values_list("pk", "rank", *columns)
    return [pk for pk, rank, *cell in rows if rank <= wanted[tuple(cell)]]
