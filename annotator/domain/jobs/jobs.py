"""A job's life: queued, claimed, given back, cancelled and resumed. `runs` holds what its code calls."""

import logging
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce, Now

from annotator.domain.errors import Conflict
from annotator.models.jobs import Job, JobLine, Queue, Worker
from annotator.models.people import Project

MAX_FRUITLESS_ATTEMPTS = 3
MAX_LINE_LENGTH = 2000
State = Job.State
logger = logging.getLogger(__name__)


def enqueue(
    handler: Callable[..., dict[str, Any] | None] | str,
    project: Project,
    *,
    kind: str,
    queue: Queue = Queue.DEFAULT,
    by: User | None = None,
    parent: Job | None = None,
    token_cap: int | None = None,
    pilot: bool = False,
    **params: Any,
) -> Job:
    """Have a worker call `handler(run, **params)` once the present transaction commits."""
    job = Job.objects.create(
        project=project,
        kind=kind,
        handler=handler if isinstance(handler, str) else f"{handler.__module__}.{handler.__name__}",
        params=params,
        queue=queue,
        created_by=by,
        parent=parent,
        token_cap=token_cap,
        pilot=pilot,
    )
    transaction.on_commit(partial(wake, job))
    return job


def wake(job: Job) -> None:
    from annotator.celery import RUN_JOB, app

    try:
        app.send_task(RUN_JOB, [job.pk], queue=job.queue)
    except Exception as error:
        logger.warning("%s waits for the sweeper, as the broker did not take it: %s", job, error)


@transaction.atomic
def claim(job_id: int, worker: str) -> Job | None:
    """Of any number of deliveries, one wins this conditional update and the others get None."""
    won = Job.objects.filter(pk=job_id, state=State.QUEUED).update(
        state=State.RUNNING,
        attempt=F("attempt") + 1,
        fruitless_attempts=F("fruitless_attempts") + 1,
        worker=worker,
        heartbeat=Now(),
        started_at=Coalesce("started_at", Now()),
    )
    return Job.objects.select_related("project").get(pk=job_id) if won else None


def held(job: Job) -> QuerySet[Job]:
    """The job's row, for as long as this attempt is the one that may write."""
    return Job.objects.filter(pk=job.pk, attempt=job.attempt, state=State.RUNNING)


def beat(job: Job) -> bool:
    """False once the attempt was cancelled or superseded, and must be stopped."""
    ours = Job.objects.filter(pk=job.pk, attempt=job.attempt, state__in=[State.RUNNING, State.SUCCEEDED])
    return bool(ours.update(heartbeat=Now()))


def append_log(job: Job, lines: Iterable[str]) -> None:
    storable = (line[:MAX_LINE_LENGTH].encode(errors="replace").decode().replace("\0", "␀") for line in lines)
    JobLine.objects.bulk_create(JobLine(job=job, text=line) for line in storable)


@transaction.atomic
def abandon(job: Job, cause: str, *, blameless: bool = False) -> None:
    """End an attempt that stopped short. The job is queued again, unless it keeps getting nowhere."""
    row = held(job).select_for_update(no_key=True).first()
    if row is None:
        return
    append_log(job, [f"Attempt {job.attempt} stopped: {cause}"])
    fruitless = max(row.fruitless_attempts - blameless, 0)
    if fruitless >= MAX_FRUITLESS_ATTEMPTS:
        error = f"{fruitless} attempts in a row made no progress. The last one stopped: {cause}"
        fail(job, error)
    else:
        held(job).update(state=State.QUEUED, fruitless_attempts=fruitless, heartbeat=Now())
        transaction.on_commit(partial(wake, job))


@transaction.atomic
def fail(job: Job, error: str, result: dict[str, Any] | None = None) -> None:
    # Imported late, since a webhook is itself delivered by a job.
    from annotator.domain.jobs.webhooks import announce_failure

    if held(job).update(state=State.FAILED, error=error, result=result, finished_at=Now()):
        announce_failure(job, error)


def sweep() -> None:
    """Take back the jobs whose heart stopped, and send again those that stayed queued."""
    silent = Job.objects.filter(heartbeat__lt=_silence_began())
    # A locked row is being written by its attempt, which is therefore alive.
    with transaction.atomic():
        for job in silent.filter(state=State.RUNNING).select_for_update(skip_locked=True, no_key=True):
            abandon(job, "its worker fell silent.")
    for job in silent.filter(state=State.QUEUED):
        if silent.filter(pk=job.pk).update(heartbeat=Now()):
            wake(job)


def cancel_job(job: Job) -> None:
    _halt(job, State.CANCELLED, [State.QUEUED, State.RUNNING, State.PAUSED, State.FAILED])


def pause_job(job: Job) -> None:
    _halt(job, State.PAUSED, [State.QUEUED, State.RUNNING])


def _halt(job: Job, state: Job.State, allowed: list[Job.State]) -> None:
    """The worker notices at its next heartbeat, and ends the job's programs."""
    family = Job.objects.filter(Q(pk=job.pk) | Q(parent=job), state__in=allowed)
    halted = family.update(state=state, finished_at=Now())
    job.refresh_from_db()
    if not halted and job.state != state:
        raise Conflict(f"{job} cannot be {state}: its state is {job.state}.")


def resume_job(job: Job, token_cap: int | None = None) -> None:
    """Queue a paused, failed or cancelled job again. It goes on from what it saved."""
    stopped = Job.objects.filter(pk=job.pk, state__in=[State.PAUSED, State.FAILED, State.CANCELLED])
    resumed = stopped.update(
        state=State.QUEUED,
        error="",
        fruitless_attempts=0,
        heartbeat=Now(),
        finished_at=None,
        token_cap=token_cap or F("token_cap"),
    )
    job.refresh_from_db()
    if not resumed:
        raise Conflict(f"{job} cannot be resumed: its state is {job.state}.")
    transaction.on_commit(partial(wake, job))


def require_result(job: Job) -> dict[str, Any]:
    if job.state != State.SUCCEEDED:
        raise Conflict(f"{job} has not finished: it is {job.state}.")
    return job.result or {}


def report_worker(name: str, queues: list[str], machine: dict[str, Any] | None = None) -> None:
    report = {"queues": queues, "heartbeat": Now(), "machine": machine or {}}
    Worker.objects.update_or_create(name=name, defaults=report)
    Worker.objects.filter(heartbeat__lt=_silence_began()).delete()


def forget_worker(name: str) -> None:
    Worker.objects.filter(name=name).delete()


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(heartbeat__gte=_silence_began())


def lacks_worker(job: Job) -> bool:
    return job.state == State.QUEUED and not live_workers().filter(queues__contains=[job.queue]).exists()


def _silence_began() -> Any:
    """By the database's clock, which every host shares."""
    return Now() - timedelta(seconds=settings.JOB_SILENCE_SECONDS)
