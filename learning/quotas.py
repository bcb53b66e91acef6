"""Sharing a budget among the cells of a pool, so that each column's values come in the shares asked for."""

import heapq
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Weight = Annotated[float, Meta(gt=0, le=1e9)]
Weights = dict[Any, float] | Literal["equal"]
Cell = tuple[Hashable, ...]

FITTING_PASSES = 50


class Quotas(Struct, forbid_unknown_fields=True):
    """For each column, "equal" or a weight for each value. A value with no weight is never drawn."""

    subset: dict[str, Weight] | Literal["equal"] = {}
    generator: dict[str, Weight] | Literal["equal"] = {}
    final_answer_correct: dict[Literal["true", "false", "unknown"], Weight] | Literal["equal"] = {}

    def list_weights(self) -> dict[str, Weights]:
        graded = self.final_answer_correct
        given = {"true": 1.0, "false": 1.0} if graded == "equal" else graded
        truths = {{"true": True, "false": False}.get(name): weight for name, weight in given.items()}
        columns: dict[str, Weights] = {
            "subset": self.subset,
            "generator": self.generator,
            "final_answer_correct": truths,
        }
        return {name: weights for name, weights in columns.items() if weights}


def allocate(budget: int, sizes: Mapping[Cell, int], columns: Sequence[Weights]) -> Counter[Cell]:
    """How many to draw from each cell, whose values follow the order of `columns`.

    What a scarce cell cannot give comes from the others, so the budget is spent whenever it can be.
    """
    weights = [
        dict.fromkeys({cell[place] for cell in sizes}, 1.0) if column == "equal" else column
        for place, column in enumerate(columns)
    ]
    cells = sorted(
        (cell for cell in sizes if all(v in w for v, w in zip(cell, weights, strict=True))), key=repr
    )
    if not cells or budget < 1:
        return Counter()
    shares = _fit(budget, {cell: sizes[cell] for cell in cells}, weights)
    # Sainte-Laguë: each next place goes to the cell that is furthest behind its share.
    taken: Counter[Cell] = Counter()
    queue = [(0.5 / shares[cell], place) for place, cell in enumerate(cells)]
    heapq.heapify(queue)
    for _ in range(min(budget, sum(sizes[cell] for cell in cells))):
        place = heapq.heappop(queue)[1]
        taken[cell := cells[place]] += 1
        if taken[cell] < sizes[cell]:
            heapq.heappush(queue, ((taken[cell] + 0.5) / shares[cell], place))
    return taken


def _fit(budget: int, sizes: dict[Cell, int], weights: Sequence[dict[Any, float]]) -> dict[Cell, float]:
    """Iterative proportional fitting, with no cell counted above its size."""
    shares = dict.fromkeys(sizes, 1 / len(sizes))
    for _ in range(FITTING_PASSES):
        for place, column in enumerate(weights):
            reached: dict[Hashable, float] = dict.fromkeys(column, 0.0)
            for cell, share in shares.items():
                reached[cell[place]] += min(share, sizes[cell])
            scale = budget / sum(weight for value, weight in column.items() if reached[value])
            for cell, share in shares.items():
                wanted = scale * column[cell[place]]
                shares[cell] = min(max(share * wanted / reached[cell[place]], 1e-9), 1e12)
    return shares
