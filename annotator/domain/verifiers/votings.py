"""Choosing each problem's answer from its solutions in the pool."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

from django.contrib.auth.models import User
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import Q, QuerySet, Sum
from django.db.models.functions import Coalesce

from annotator.domain.downloads import Download, make_etag, read_stored
from annotator.domain.errors import Refused
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.labeling.records import to_record
from annotator.domain.verifiers.engines import open_verifier
from annotator.domain.verifiers.verifications import vary_reference
from annotator.models.corpus import Solution
from annotator.models.jobs import Job
from annotator.models.people import Project
from annotator.models.verifiers import Verifier
from learning import answering
from learning.records import MEDIA_TYPES, Record, encode_lines
from learning.voting import BETA, Election, Method

BATCH = 50
DRAWS = Sum(Coalesce("rollouts__copies", 1))
"""The pool holds a solution once, but it has a vote for each time that a sampling job drew it."""


def start_vote(
    verifier: Verifier,
    by: User | None,
    *,
    split: str = "bench",
    method: Method = "verifier",
    beta: float | None = None,
    abstain_below: float = 0,
    samples: int = answering.SAMPLES,
    exhaustive: bool = False,
    **limits: Any,
) -> Job:
    """`limits` are the job's `token_cap` and `pilot`."""
    if not _count_contested(verifier.project, split).exists():
        raise Refused(f"No problem of the {split} split has two solutions to choose between.", field="split")
    return jobs.enqueue(
        perform_vote,
        verifier.project,
        kind="vote",
        queue=verifier.model.queue,
        by=by,
        verifier_id=verifier.pk,
        split=split,
        rules={
            "method": method,
            "beta": BETA[verifier.kind] if beta is None else beta,
            "abstain_below": abstain_below,
        },
        samples=samples,
        exhaustive=exhaustive,
        **limits,
    )


def perform_vote(
    run: Run, verifier_id: int, split: str, rules: dict[str, Any], samples: int, exhaustive: bool
) -> dict[str, Any]:
    verifier, election = Verifier.objects.select_related("model").get(pk=verifier_id), Election(**rules)
    total, solutions, problems = read_problems(run.project, split)
    spec, votes = vary_reference(verifier, False), []
    with open_verifier(run, verifier, samples * solutions) as engine:
        for vote in answering.vote(engine, spec, problems, election, samples=samples, exhaustive=exhaustive):
            votes.append(vote)
            run.progress(len(votes) / total, "Voting")
    votes.sort(key=lambda vote: vote.position)
    result = {"verifier": verifier.name, "split": split, **answering.summarize_votes(votes, election)}
    rows = (answering.describe_vote(vote, election) for vote in votes)
    default_storage.delete(_path(run.job))
    default_storage.save(_path(run.job), ContentFile(b"".join(encode_lines(rows))))
    if exhaustive and "graded" in result:
        result["curves"] = answering.trace_accuracy(votes, election.beta)
    return result


def export_answers(job: Job) -> Download:
    jobs.require_result(job)
    name = f"vote-{job.pk}-answers.jsonl"
    return Download(name, MEDIA_TYPES["jsonl"], make_etag(name), partial(read_stored, _path(job)))


def read_problems(
    project: Project, split: str, limit: int | None = None
) -> tuple[int, int, Iterator[list[Record]]]:
    """How many problems have a choice to make, how many solutions they hold, and each one's solutions."""
    counts = dict(_count_contested(project, split).order_by("problem_id")[:limit])
    return len(counts), sum(counts.values()), _stream(_list_candidates(project, split), list(counts))


def _path(job: Job) -> str:
    return f"votes/{job.pk}/answers.jsonl"


def _list_candidates(project: Project, split: str) -> QuerySet[Solution]:
    return project.solutions.filter(
        Q(step_count__gt=0) | ~Q(trace=""),
        problem__split=split,
        problem__contaminated=False,
        replacement__isnull=True,
    )


def _count_contested(project: Project, split: str) -> QuerySet[Any]:
    return _list_candidates(project, split).values_list("problem_id").annotate(n=DRAWS).filter(n__gt=1)


def _stream(solutions: QuerySet[Solution], problem_ids: list[int]) -> Iterator[list[Record]]:
    for start in range(0, len(problem_ids), BATCH):
        batch = solutions.filter(problem_id__in=problem_ids[start : start + BATCH]).annotate(draws=DRAWS)
        rows = batch.prefetch_related("problem").order_by("problem_id", "pk")
        for _, own in groupby(rows, key=lambda solution: solution.problem_id):
            yield [record for solution in own for record in [to_record(solution)] * solution.draws]
