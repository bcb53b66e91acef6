"""Finding or making the problem of each incoming record, and settling its split."""

from collections import Counter

from msgspec import Struct

from annotator.domain.bulk import copy_rows, query, reserve_ids
from annotator.models.corpus import Problem
from annotator.models.people import Project
from learning.records import Record, choose_split, hash_problem
from learning.types import Split

EXAMPLES = 20

COLUMNS = {
    **{"id": "int8", "project_id": "int8", "digest": "bytea", "statement": "text", "split": "text"},
    **{"reference_answer": "text", "reference_solution": "text", "subset": "text"},
}
# `+ 0` keeps the planner off the project's index. It takes a new project for one row, and would scan it for each key.
FIND = """
    SELECT key, found.* FROM unnest(%b::bytea[]) AS key, LATERAL (
        SELECT id, split, reference_answer, reference_solution <> '', subset <> '' FROM annotator_problem
        WHERE digest = encode(key, 'hex')::uuid AND project_id + 0 = %s LIMIT 1
    ) found
"""
FILL_IN = """
    UPDATE annotator_problem p SET
        reference_answer = coalesce(nullif(p.reference_answer, ''), given.answer),
        reference_solution = coalesce(nullif(p.reference_solution, ''), given.solution),
        subset = coalesce(nullif(p.subset, ''), given.subset)
    FROM unnest(%b::int8[], %b::text[], %b::text[], %b::text[]) AS given (id, answer, solution, subset)
    WHERE p.id = given.id AND p.id = ANY(%b::int8[])
"""
# A verifier's votes may have chosen a case, so a problem that has one would bias a held-out split.
HOLD_OUT = """
    UPDATE annotator_problem p SET split = %s WHERE id = ANY(%b::int8[]) AND NOT trained_on AND NOT EXISTS (
        SELECT FROM annotator_solution s JOIN annotator_case c ON c.solution_id = s.id
        WHERE s.problem_id = p.id AND c.round_id IS NOT NULL
    )
    RETURNING id
"""


class SplitConflict(Struct):
    problem: str
    named: str
    kept: str


class ProblemCounts(Struct):
    """`kept_split` counts the known problems for which the records named another split."""

    added: int = 0
    by_split: dict[str, int] = {}
    held_out: int = 0
    kept_split: int = 0
    kept_split_examples: list[SplitConflict] = []
    other_answers: int = 0


class _Placed(Struct):
    id: int
    split: str
    reference_answer: str
    has_solution: bool
    has_subset: bool


class ProblemPlacer:
    """Places the problems of one run of records, a batch at a time."""

    def __init__(self, project: Project, counts: ProblemCounts, split: Split | None, hold_out: bool) -> None:
        self.project, self.counts, self.split, self.hold_out = project, counts, split, hold_out
        self.first_new_id: int | None = None
        self.by_split: Counter[str] = Counter()
        self.in_conflict: set[int] = set()

    def place(self, batch: list[Record]) -> tuple[list[int], set[int]]:
        """Each record's problem, and which of those problems are new."""
        digests = [hash_problem(record.problem) for record in batch]
        found = query(FIND, list(set(digests)), self.project.pk)
        placed = {digest: _Placed(*row) for digest, *row in found}
        new: dict[bytes, Record] = {}
        for digest, record in zip(digests, batch, strict=True):
            if digest not in placed:
                new.setdefault(digest, record)
        placed |= self._create(new)
        pairs = [(placed[digest], record) for digest, record in zip(digests, batch, strict=True)]
        self._fill_in(pairs)
        self._settle_splits(pairs)
        self.counts.by_split = dict(+self.by_split)
        return [problem.id for problem, _ in pairs], {placed[digest].id for digest in new}

    def _create(self, new: dict[bytes, Record]) -> dict[bytes, _Placed]:
        shares = self.project.validation_share, self.project.bench_share
        placed, rows = {}, []
        for id, (digest, record) in zip(reserve_ids(Problem, len(new)), new.items(), strict=True):
            split = self.split or record.split or choose_split(record.problem, *shares)
            answer, solution, subset = record.reference_answer, record.reference_solution, record.subset
            placed[digest] = _Placed(id, split, answer, bool(solution), bool(subset))
            rows.append((id, self.project.pk, digest, record.problem, split, answer, solution, subset))
            self.by_split[split] += 1
            self.first_new_id = self.first_new_id or id
        copy_rows(Problem, COLUMNS, rows)
        self.counts.added += len(rows)
        return placed

    def _fill_in(self, pairs: list[tuple[_Placed, Record]]) -> None:
        """A later record may bring a reference or a subset that the problem lacks. It replaces none."""
        given: dict[int, tuple[str, str, str]] = {}
        for problem, record in pairs:
            answer = record.reference_answer
            if answer and problem.reference_answer and answer != problem.reference_answer:
                self.counts.other_answers += 1
            if (
                (answer and not problem.reference_answer)
                or (record.reference_solution and not problem.has_solution)
                or (record.subset and not problem.has_subset)
            ):
                first = given.get(problem.id, ("", "", ""))
                given[problem.id] = (
                    first[0] or answer,
                    first[1] or record.reference_solution,
                    first[2] or record.subset,
                )
        if given:
            query(FILL_IN, list(given), *map(list, zip(*given.values(), strict=True)), list(given))

    def _settle_splits(self, pairs: list[tuple[_Placed, Record]]) -> None:
        """Where this run's own records disagree on a problem, holding it out wins."""
        named = [
            (problem, record, split) for problem, record in pairs if (split := self.split or record.split)
        ]
        for target in ("bench", "validation"):
            movable = {
                problem.id: problem
                for problem, _, split in named
                if split == target and problem.split == "train" and (self.hold_out or self._is_new(problem))
            }
            for (id,) in query(HOLD_OUT, target, list(movable)) if movable else ():
                movable[id].split = target
                if self._is_new(movable[id]):
                    self.by_split.update({"train": -1, target: 1})
                else:
                    self.counts.held_out += 1
        for problem, record, split in named:
            if split != problem.split and problem.id not in self.in_conflict:
                self.in_conflict.add(problem.id)
                self.counts.kept_split += 1
                if len(self.counts.kept_split_examples) < EXAMPLES:
                    self.counts.kept_split_examples.append(
                        SplitConflict(record.problem[:200], split, problem.split)
                    )

    def _is_new(self, problem: _Placed) -> bool:
        return self.first_new_id is not None and problem.id >= self.first_new_id
