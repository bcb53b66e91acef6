"""Labels that come with imported records. Where they disagree a reviewer decides, and experts' labels stand."""

from collections import defaultdict

from msgspec import Struct

from annotator.domain.bulk import copy_rows, query
from annotator.domain.labeling.cases import dispute_imports
from annotator.models.labeling import Label
from annotator.models.people import Project
from learning.records import Record

COLUMNS = {
    **{"project_id": "int8", "solution_id": "int8", "first_error": "int4", "source": "text"},
    **{"explanation": "text", "gold": "bool", "current": "bool"},
}
# A solution in a round is the experts' to label, even while it has no label.
HISTORY = """
    SELECT solution_id, first_error, source <> 'imported', current FROM annotator_label
    WHERE solution_id = ANY(%b::int8[])
    UNION ALL
    SELECT solution_id, NULL, true, false FROM annotator_case
    WHERE solution_id = ANY(%b::int8[]) AND round_id IS NOT NULL AND state <> 'closed'
"""
RETRACT = """
    UPDATE annotator_label SET current = false WHERE solution_id = ANY(%b::int8[]) AND current
    RETURNING created_at >= transaction_timestamp()
"""
MAKE_GOLD = (
    "UPDATE annotator_label SET gold = true WHERE solution_id = ANY(%b::int8[]) AND current AND NOT gold"
)


class LabelCounts(Struct):
    """Each counts solutions. `overruled` ones are with the experts, so the imported label is not taken."""

    added: int = 0
    disputed: int = 0
    overruled: int = 0


class _History(Struct):
    indices: set[int] = set()
    current: int | None = None
    by_experts: bool = False


def add_imported_labels(
    project: Project, solved: list[tuple[int, Record, bool]], counts: LabelCounts, gold: bool
) -> None:
    """`solved` has each record with its solution's id, and whether that solution is new."""
    given: dict[int, dict[int, str]] = defaultdict(dict)
    for solution, record, _ in solved:
        if record.label is not None:
            given[solution][record.label] = given[solution].get(record.label) or record.explanation
    histories = _read_histories([solution for solution, _, new in solved if not new and solution in given])
    rows, disputed, confirmed, none = [], [], [], _History()
    for solution, explanations in given.items():
        history = histories.get(solution, none)
        if explanations.keys() == {history.current}:
            confirmed.append(solution)
        elif history.by_experts:
            counts.overruled += 1
        elif unseen := [index for index in explanations if index not in history.indices]:
            alone = len(unseen) == 1 and not history.indices
            rows += [
                (project.pk, solution, i, "imported", explanations[i], gold and alone, alone) for i in unseen
            ]
            if alone:
                counts.added += 1
            else:
                disputed.append(solution)
    if disputed:
        # A label that an earlier batch of this same import added no longer counts as added.
        counts.added -= sum(fresh for (fresh,) in query(RETRACT, disputed))
        counts.disputed += dispute_imports(project, disputed)
    if gold and confirmed:
        query(MAKE_GOLD, confirmed)
    if rows:
        copy_rows(Label, COLUMNS, rows)


def _read_histories(solution_ids: list[int]) -> dict[int, _History]:
    histories: dict[int, _History] = defaultdict(_History)
    for solution, index, by_experts, current in (
        query(HISTORY, solution_ids, solution_ids) if solution_ids else ()
    ):
        history = histories[solution]
        history.indices.add(index)
        history.by_experts |= by_experts
        if current:
            history.current = index
    return histories
