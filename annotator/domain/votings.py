"""Choosing each problem's answer from its solutions in the pool."""

from collections.abc import Iterator
from io import BytesIO
from itertools import groupby
from typing import IO, Any

from django.contrib.auth.models import User
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import Count, Q, QuerySet

from annotator.domain import jobs
from annotator.domain.audits import to_record
from annotator.domain.engines import open_verifier
from annotator.domain.errors import NotFound, Refused
from annotator.domain.runs import Run
from annotator.domain.verifications import vary_reference
from annotator.models.corpus import Solution
from annotator.models.jobs import Job
from annotator.models.people import Project
from annotator.models.verifiers import Verifier
from learning import answering
from learning.records import Record, encode_lines
from learning.voting import BETA, Election, Method

BATCH = 50
FILES = {"answers.jsonl": "application/x-ndjson", "accuracy.png": "image/png"}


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
    counts = dict(_count_contested(run.project, split))
    problems = _stream(_list_candidates(run.project, split), sorted(counts))
    spec, votes = vary_reference(verifier, False), []
    with open_verifier(run, verifier, samples * sum(counts.values())) as engine:
        for vote in answering.vote(engine, spec, problems, election, samples=samples, exhaustive=exhaustive):
            votes.append(vote)
            run.progress(len(votes) / len(counts), "Voting")
    votes.sort(key=lambda vote: vote.position)
    result = {"verifier": verifier.name, "split": split, **answering.summarize_votes(votes, election)}
    rows = (answering.describe_vote(vote, election) for vote in votes)
    _keep(run.job, "answers.jsonl", b"".join(encode_lines(rows)))
    if exhaustive and "graded" in result:
        from learning.plotting import plot_accuracy

        result["curves"] = answering.trace_accuracy(votes, election.beta)
        plot_accuracy(result["curves"], image := BytesIO())
        _keep(run.job, "accuracy.png", image.getvalue())
    return result


def open_file(job: Job, name: str) -> IO[bytes]:
    if job.state != Job.State.SUCCEEDED or name not in FILES or not default_storage.exists(_path(job, name)):
        raise NotFound(f"{job} has no {name}.")
    return default_storage.open(_path(job, name))


def _keep(job: Job, name: str, content: bytes) -> None:
    default_storage.delete(_path(job, name))
    default_storage.save(_path(job, name), ContentFile(content))


def _path(job: Job, name: str) -> str:
    return f"votes/{job.pk}/{name}"


def _list_candidates(project: Project, split: str) -> QuerySet[Solution]:
    return project.solutions.filter(Q(step_count__gt=0) | ~Q(trace=""), problem__split=split, retired=False)


def _count_contested(project: Project, split: str) -> QuerySet[Any]:
    """Each problem that has a choice to make, with its number of solutions."""
    return _list_candidates(project, split).values_list("problem_id").annotate(n=Count("*")).filter(n__gt=1)


def _stream(solutions: QuerySet[Solution], problem_ids: list[int]) -> Iterator[list[Record]]:
    for start in range(0, len(problem_ids), BATCH):
        batch = solutions.filter(problem_id__in=problem_ids[start : start + BATCH]).select_related("problem")
        for _, own in groupby(batch.order_by("problem_id", "pk"), key=lambda solution: solution.problem_id):
            yield list(map(to_record, own))
