"""Keeping copies of benchmark problems, and twins across splits, out of training and releases."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from hashlib import blake2b
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from uuid import UUID

import numpy as np
from django.conf import settings
from django.contrib.auth.models import User
from django.core.files import File
from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from annotator.domain.bounds import check_range
from annotator.domain.errors import Conflict, NotFound, Refused
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.people.people import lock_project
from annotator.models.corpus import Problem, Split
from annotator.models.jobs import Job, Queue
from annotator.models.people import Project
from annotator.models.traces import Benchmark, BenchmarkProblem, Embedding, Match
from learning.decontamination import THRESHOLD, Embedder, Index, Vectors
from learning.records import FileError, Mapping, read_records

KIND = "decontaminate"
LARGEST_BENCHMARK = 100_000
BATCH = 256


def add_benchmark(project: Project, file: "File[bytes]", column: str = "") -> Benchmark:
    """Keep a file's problems under its name. `column` is their field, where that has an unusual name."""
    name = Path(file.name or "benchmark").name[-100:]
    with NamedTemporaryFile(suffix="".join(Path(name).suffixes[-2:])) as copy:
        copy.writelines(file.chunks())
        copy.flush()
        statements = _read_statements(Path(copy.name), column)
    with transaction.atomic():
        lock_project(project)
        # Every benchmark's file is called test.jsonl, so a taken name gets a number.
        for number in count(1):
            numbered = name if number == 1 else f"{name[-90:]} ({number})"
            benchmark, created = project.benchmarks.get_or_create(
                name=numbered, defaults={"size": len(statements)}
            )
            if created or set(benchmark.problems.values_list("statement", flat=True)) == set(statements):
                break
        if created:
            rows = (BenchmarkProblem(benchmark=benchmark, statement=statement) for statement in statements)
            BenchmarkProblem.objects.bulk_create(rows, batch_size=2000)
    return benchmark


def _read_statements(file: Path, column: str) -> list[str]:
    unread: dict[str, Any] = dict.fromkeys(["steps", "response", "thinking", "label", "split"], "")
    statements: dict[str, None] = {}
    try:
        for record in read_records(file, Mapping(problem=column or None, **unread)):
            statements[record.problem] = None
            if len(statements) > LARGEST_BENCHMARK:
                raise FileError(f"A benchmark holds at most {LARGEST_BENCHMARK:,} problems.")
    except FileError as error:
        raise Refused(str(error), field="file") from error
    return list(statements)


@transaction.atomic
def remove_benchmark(project: Project, benchmark_id: int) -> None:
    """Its matches go with it, and their problems return unless something else keeps them out."""
    lock_project(project)
    matched = list(project.matches.filter(original__benchmark=benchmark_id).values_list("problem", flat=True))
    if not project.benchmarks.filter(pk=benchmark_id).delete()[0]:
        raise NotFound(f"{project} has no benchmark {benchmark_id}.")
    _mark(matched)


def start_check(
    project: Project,
    *,
    file: "File[bytes] | None" = None,
    column: str = "",
    threshold: float = THRESHOLD,
    exact_only: bool = False,
    by: User | None = None,
) -> Job:
    """Compare the whole pool with every benchmark, `file` among them, and the splits with each other."""
    check_range(threshold, 0.5, 1.4, field="threshold")
    if file:
        add_benchmark(project, file, column)
    queue = Queue.DEFAULT if exact_only else Queue.MODELS
    return jobs.enqueue(
        check_pool, project, kind=KIND, queue=queue, by=by, threshold=threshold, exact_only=exact_only
    )


def last_check(project: Project) -> Job | None:
    return project.jobs.filter(kind=KIND).order_by("pk").last()


def recheck(project: Project, by: User | None = None) -> Job | None:
    """Once a project has been checked, so is every problem that joins it."""
    last = last_check(project)
    return last and start_check(project, **last.params, by=by)


def require_checked(project: Project) -> None:
    last = last_check(project)
    if last and last.state not in (Job.State.SUCCEEDED, Job.State.CANCELLED):
        raise Conflict(
            f"The pool may hold benchmark problems: its check, job {last.pk}, is {last.state}. "
            "Let that job finish, or cancel it, and try again."
        )


def check_pool(run: Run, threshold: float, exact_only: bool) -> dict[str, Any]:
    project, vectors = run.project, _Vectors(run, exact_only)
    problems = project.problems.all()
    passes: list[tuple[str, QuerySet[Any], QuerySet[Problem]]] = [
        *((benchmark.name, benchmark.problems.all(), problems) for benchmark in project.benchmarks.all()),
        ("the held-out splits", problems.exclude(split=Split.TRAIN), problems.filter(split=Split.TRAIN)),
        ("the bench split", problems.filter(split=Split.BENCH), problems.filter(split=Split.VALIDATION)),
    ]
    found: list[Match] = []
    for number, (name, known, suspects) in enumerate(passes):
        part = run.part(number / len(passes), (number + 1) / len(passes))
        found += _compare(part, f"Comparing with {name}", known, suspects, vectors, threshold)
    with run.writing():
        _replace_open_matches(lock_project(project), found, exact_only)
    return {"problems": problems.count(), **count_matches(project)}


def _compare(
    run: Run,
    stage: str,
    known: QuerySet[Any],
    suspects: QuerySet[Problem],
    vectors: "_Vectors",
    threshold: float,
) -> Iterator[Match]:
    rows, total = list(known.order_by("pk").values_list("pk", "statement")), suspects.count()
    if not rows or not total:
        return
    texts = [statement for _, statement in rows]
    embedded = []
    for start in range(0, len(texts), BATCH):
        run.progress(start / (len(rows) + total), stage)
        embedded.append(vectors.load(texts[start : start + BATCH]))
    index, done, last = Index(texts, np.concatenate(embedded)), len(rows), 0
    suspects = suspects.only("statement", "trained_on").order_by("pk")
    while batch := list(suspects.filter(pk__gt=last)[:BATCH]):
        statements = [problem.statement for problem in batch]
        for match in index.match(statements, vectors.load(statements), threshold):
            problem, other = batch[match.position], rows[match.known][0]
            if known.model is BenchmarkProblem:
                sides = {"problem_id": problem.pk, "original_id": other}
            elif problem.trained_on:
                # Training cannot be undone, so it is the held-out twin that no longer counts.
                sides = {"problem_id": other, "twin_id": problem.pk}
            else:
                sides = {"problem_id": problem.pk, "twin_id": other}
            yield Match(project=run.project, how=match.how, similarity=match.similarity, **sides)
        done, last = done + len(batch), batch[-1].pk
        run.progress(done / (len(rows) + total), stage)


class _Vectors:
    """Embeddings, stored as they are made. The model loads only if one is missing."""

    def __init__(self, run: Run, exact_only: bool) -> None:
        self.run, self.exact_only = run, exact_only

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(settings.EMBEDDER)

    def load(self, texts: Sequence[str]) -> Vectors:
        if self.exact_only:
            return np.zeros((len(texts), 0), np.float32)
        keys = [
            UUID(bytes=blake2b(f"{settings.EMBEDDER}\0{text}".encode(), digest_size=16).digest())
            for text in texts
        ]
        stored = dict(Embedding.objects.filter(key__in=keys).values_list("key", "vector"))
        if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in stored}:
            made = self.embedder.embed(list(missing.values())).astype(np.float16)
            stored |= {key: vector.tobytes() for key, vector in zip(missing, made, strict=True)}
            with self.run.writing():
                rows = [Embedding(key, stored[key]) for key in sorted(missing)]
                Embedding.objects.bulk_create(rows, ignore_conflicts=True)
        return np.stack([np.frombuffer(stored[key], np.float16) for key in keys]).astype(np.float32)


def _replace_open_matches(project: Project, found: list[Match], exact_only: bool) -> None:
    """Decisions stand, whichever way round a pair of twins is found. So does what this check could not see."""

    def pair(match: Match) -> tuple[int | None, frozenset[int | None]]:
        return match.original_id, frozenset([match.problem_id, match.twin_id])

    before = list(project.matches.all())
    known, current = set(map(pair, before)), set(map(pair, found))
    visible = [match for match in before if not (exact_only and match.how == "similar")]
    stale = [match for match in visible if match.state == Match.State.OPEN and pair(match) not in current]
    Match.objects.filter(pk__in=[match.pk for match in stale]).delete()
    # A benchmark may have been removed while the job ran.
    originals = set(BenchmarkProblem.objects.filter(benchmark__project=project).values_list("pk", flat=True))
    new = [
        match
        for match in found
        if pair(match) not in known and (match.twin_id or match.original_id in originals)
    ]
    Match.objects.bulk_create(new, batch_size=2000)
    _mark(match.problem_id for match in [*stale, *new])


def _mark(problem_ids: Iterable[int]) -> None:
    standing = Match.objects.filter(problem=OuterRef("pk")).exclude(state=Match.State.CLEARED)
    Problem.objects.filter(pk__in=set(problem_ids)).update(contaminated=Exists(standing))


def list_matches(project: Project, state: str = "") -> QuerySet[Match]:
    if state:
        _check_state(state)
    matches = project.matches.select_related("problem", "twin", "original__benchmark")
    return matches.filter(state=state) if state else matches


def count_matches(project: Project) -> dict[str, int]:
    standing = ~Q(state=Match.State.CLEARED)
    return project.matches.aggregate(
        kept_out=Count("problem", distinct=True, filter=standing),
        already_trained_on=Count("problem", distinct=True, filter=standing & Q(problem__trained_on=True)),
        across_splits=Count("twin", filter=standing),
        **{state: Count("pk", filter=Q(state=state)) for state in Match.State.values},
    )


@transaction.atomic
def decide_match(project: Project, match_id: int, state: str, by: User | None = None) -> Match:
    """Clearing a match lets its problem back in, unless another keeps it out."""
    _check_state(state)
    lock_project(project)  # Or two decisions on one problem would each see the other's match standing.
    match = list_matches(project).filter(pk=match_id).first()
    if match is None:
        raise NotFound(f"{project} has no match {match_id}.")
    match.state, match.decided_by = state, by
    match.save(update_fields=["state", "decided_by"])
    _mark([match.problem_id])
    return match


def _check_state(state: str) -> None:
    if state not in Match.State.values:
        raise Refused(f"The state is one of {', '.join(Match.State.values)}.", field="state")
