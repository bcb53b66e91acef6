"""Sharing a job's blocks of solutions among workers. The job works too, and never waits for a queued helper."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Now

from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Paused, Run, Superseded
from annotator.domain.verifiers.engines import count_allowance
from annotator.models.jobs import Job, Queue
from annotator.models.verifications import Chunk

HELPER = "helper"


def share_out(
    run: Run, blocks: Sequence[Sequence[int]], queue: Queue, work: Callable[..., Any], **params: Any
) -> None:
    """Have `work(run, **params)` get through every block, here and on each other worker of the queue.

    It takes blocks with `take_chunks`, and deletes each chunk as it saves the result.
    """
    job = run.job
    with run.writing():
        _dismiss_helpers(job, Job.State.QUEUED, Job.State.RUNNING, Job.State.PAUSED)
        job.chunks.all().delete()
        Chunk.objects.bulk_create((Chunk(job=job, solution_ids=list(ids)) for ids in blocks), batch_size=100)
        workers = jobs.live_workers().filter(queues__contains=[queue]).count()
        helpers = 0 if job.pilot else min(workers, len(blocks)) - 1
        allowance = count_allowance(job)
        for _ in range(helpers):
            lent = None if allowance is None else allowance // (helpers + 1)
            jobs.enqueue(work, run.project, kind=HELPER, queue=queue, parent=job, token_cap=lent, **params)
    try:
        work(run, **params)
    except Paused:
        if helpers < 1:
            raise
    _outwait_helpers(run, len(blocks))
    # What a helper left undone, with the tokens that it left unspent.
    with run.writing():
        left = job.chunks.update(taken_by=None)
    if left:
        work(run, **params)


def take_chunks(run: Run) -> Iterator[Chunk]:
    """Claim chunks one by one, until none is free."""
    free = _list_chunks(run.job).filter(taken_by=None).order_by("pk")
    while True:
        with run.writing():
            if chunk := free.select_for_update(skip_locked=True).first():
                Chunk.objects.filter(pk=chunk.pk).update(taken_by=run.job)
        if not chunk:
            return
        yield chunk


def count_chunks_left(run: Run) -> int:
    return _list_chunks(run.job).count()


def count_solutions_left(run: Run) -> int:
    return sum(_list_chunks(run.job).values_list("solution_ids__len", flat=True))


def _list_chunks(job: Job) -> QuerySet[Chunk]:
    return Chunk.objects.filter(job_id=(job.kind == HELPER and job.parent_id) or job.pk)


def _outwait_helpers(run: Run, total: int) -> None:
    while run.job.chunks.exists() and _dismiss_helpers(run.job, Job.State.QUEUED):
        if not jobs.beat(run.job):
            raise Superseded
        run.progress(1 - count_chunks_left(run) / total)
        time.sleep(0.2)
    _dismiss_helpers(run.job, Job.State.QUEUED, Job.State.PAUSED)


def _dismiss_helpers(job: Job, *states: Job.State) -> bool:
    """Cancel the helpers in these states, and tell whether any still runs."""
    helpers = job.children.filter(kind=HELPER)
    helpers.filter(state__in=states).update(state=Job.State.CANCELLED, finished_at=Now())
    return helpers.filter(state=Job.State.RUNNING).exists()
