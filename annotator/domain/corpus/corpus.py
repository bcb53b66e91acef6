"""Adding records to a project's pool. Imports, sampling jobs and the demo all come through `add_records`."""

from collections.abc import Iterable, Iterator
from typing import Literal

from django.db import connection, transaction
from msgspec import Struct, field

from annotator.domain.bulk import copy_rows, loading, pack_texts, query, reserve_ids
from annotator.domain.corpus.imported_labels import LabelCounts, add_imported_labels
from annotator.domain.corpus.problems import ProblemCounts, ProblemPlacer
from annotator.models.corpus import Solution
from annotator.models.people import Project
from learning.records import Record, find_reasoning, hash_solution
from learning.types import Split

Labels = Literal["keep", "ignore", "gold"]
Key = tuple[int, bytes]
"""A solution's problem and digest."""

BATCH_RECORDS = 2_000
BATCH_LENGTH = 16_000_000
ANALYZE_FROM = 5_000

COLUMNS = {
    **{"id": "int8", "project_id": "int8", "problem_id": "int8", "digest": "bytea", "external_id": "text"},
    **{"steps": "bytea", "step_count": "int2", "trace": "text", "unfinished": "bool", "generator": "text"},
    **{"source": "text", "final_answer": "text", "final_answer_correct": "bool"},
}
# LATERAL with LIMIT makes this one index probe a key, whatever the planner believes of the table's size.
FIND = """
    SELECT key.problem, key.digest, found.* FROM unnest(%b::int8[], %b::bytea[]) AS key (problem, digest),
    LATERAL (
        SELECT {columns} FROM annotator_solution
        WHERE problem_id = key.problem AND digest = encode(key.digest, 'hex')::uuid LIMIT 1
    ) found
"""


class Added(Struct):
    """Each record counts once: as `added` (a new solution, or a new problem that came alone) or a duplicate."""

    added: int = 0
    duplicates: int = 0
    solutions: int = 0
    traces: int = 0
    unfinished: int = 0
    problems: ProblemCounts = field(default_factory=ProblemCounts)
    labels: LabelCounts = field(default_factory=LabelCounts)


@transaction.atomic
def add_records(
    project: Project,
    records: Iterable[Record],
    *,
    split: Split | None = None,
    labels: Labels = "keep",
    source: str = "",
    hold_out: bool = False,
) -> Added:
    """Add all of the records or none, in flat memory. Those that the pool has already add nothing.

    A known problem keeps its split, unless `hold_out` lets an unused one move out of `train`.
    """
    added = Added()
    # Two at once would each miss the other's rows. The project's row lock would hold up its rounds too.
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('add_records'), %s::int)", [project.pk])
    placer = ProblemPlacer(project, added.problems, split, hold_out)
    with loading():
        for batch in batch_records(records):
            problem_ids, new_problems = placer.place(batch)
            solved = _add_solutions(project, batch, problem_ids, new_problems, source, added)
            if labels != "ignore":
                add_imported_labels(project, solved, added.labels, gold=labels == "gold")
    if added.added >= ANALYZE_FROM:
        # The next page or round must not be planned for the pool as it was.
        query(
            "ANALYZE (SKIP_LOCKED) annotator_problem (project_id, split, subset, contaminated), "
            "annotator_solution (id, project_id, problem_id, step_count, retired), annotator_label"
        )
    return added


def batch_records(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch, length = [], 0
    for record in records:
        batch.append(record)
        length += len(record.problem) + len(record.response) + len(record.reference_solution)
        length += sum(map(len, record.steps))
        if len(batch) == BATCH_RECORDS or length > BATCH_LENGTH:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch


def _add_solutions(
    project: Project,
    batch: list[Record],
    problem_ids: list[int],
    new_problems: set[int],
    source: str,
    added: Added,
) -> list[tuple[int, Record, bool]]:
    """Returns each record that has a solution, with that solution's id and whether it is new."""
    keyed = [
        ((problem, hash_solution(record.problem, record.steps, record.response)), record)
        for problem, record in zip(problem_ids, batch, strict=True)
        if record.steps or record.response
    ]
    known = _find_known([(key, record) for key, record in keyed if key[0] not in new_problems])
    new: dict[Key, Record] = {}
    for key, record in keyed:
        if key not in known:
            new.setdefault(key, record)
    ids = dict(zip(new, reserve_ids(Solution, len(new)), strict=True))
    traces = [key for key, record in new.items() if not record.steps]
    unfinished = {key for key in traces if not find_reasoning(new[key].response).finished}
    copy_rows(
        Solution,
        COLUMNS,
        (
            (
                *(ids[key], project.pk, key[0], key[1], record.id),
                *(
                    pack_texts(record.steps),
                    len(record.steps),
                    record.response,
                    key in unfinished,
                    record.generator,
                ),
                *(source, record.final_answer, record.final_answer_correct),
            )
            for key, record in new.items()
        ),
    )
    count = len(new) + len(new_problems - {problem for problem, _ in new})
    added.added += count
    added.duplicates += len(batch) - count
    added.solutions += len(new)
    added.traces += len(traces)
    added.unfinished += len(unfinished)
    return [(ids.get(key) or known[key], record, key in ids) for key, record in keyed]


def _find_known(keyed: list[tuple[Key, Record]]) -> dict[Key, int]:
    known = {(problem, digest): id for problem, digest, id in _look_up("id", [key for key, _ in keyed])}
    # A summarized trace keeps the digest of its raw text, and its export has the steps too.
    summarized = [
        ((key[0], hash_solution(record.problem, (), record.response)), key, record.steps)
        for key, record in keyed
        if key not in known and record.steps and record.response
    ]
    found = _look_up("id, steps", [raw for raw, _, _ in summarized])
    traces = {((problem, digest), tuple(steps)): id for problem, digest, id, steps in found}
    known |= {key: traces[raw, steps] for raw, key, steps in summarized if (raw, steps) in traces}
    return known


def _look_up(columns: str, keys: list[Key]) -> list[tuple]:
    return query(FIND.format(columns=columns), *map(list, zip(*keys, strict=True))) if keys else []
