"""One attempt at a job, as its handler sees it."""

import copy
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from django.db import InterfaceError, OperationalError, connections, transaction
from django.db.models import Case, F, When
from django.db.models.functions import Greatest, Now
from django.utils.module_loading import import_string

from annotator.domain.jobs import jobs
from annotator.models.jobs import Job, JobLine
from learning.types import MisstepError

PROGRESS_INTERVAL_SECONDS = 0.3


class Superseded(Exception):
    """The job was cancelled, paused or given to another attempt."""


class Paused(Exception):
    """Raised by a handler to stop until an admin resumes the job. Its message says why."""


class Run:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.project = job.project
        self._span = (0.0, 1.0)
        self._last_progress = (-math.inf, "")
        # A thread has its own connection, so reports are seen while the handler's transaction is still open.
        self._reporter = ThreadPoolExecutor(max_workers=1)

    def part(self, start: float, end: float) -> "Run":
        """The same run, for a callee whose progress from 0 to 1 fills this stretch of the whole."""
        part = copy.copy(self)
        part._span = (self._overall(start), self._overall(end))
        return part

    def progress(self, fraction: float, stage: str = "") -> None:
        """Cheap enough to call for every item. Getting further than any earlier attempt counts as progress."""
        last_time, last_stage = self._last_progress
        if stage == last_stage and time.monotonic() - last_time < PROGRESS_INTERVAL_SECONDS and fraction < 1:
            return
        self._last_progress = (time.monotonic(), stage)
        reached = self._overall(min(fraction, 1))
        fruitless = Case(When(progress__lt=reached, then=0), default=F("fruitless_attempts") + 0)
        changes = {"progress": Greatest("progress", reached), "fruitless_attempts": fruitless}
        self._report(partial(jobs.held(self.job).update, **changes, stage=stage or F("stage")))

    def log(self, text: str) -> None:
        self._report(partial(jobs.append_log, self.job, text.splitlines()))

    def measure(self, **point: float | str) -> None:
        """Add a point, such as a training step's loss, to the job's curves."""
        data = {
            name: value for name, value in point.items() if isinstance(value, str) or math.isfinite(value)
        }
        self._report(partial(JobLine.objects.create, job=self.job, data=data))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction that commits only if this attempt still holds the job. Every write goes in one."""
        with transaction.atomic():
            yield
            # Last, so that the row is locked against a takeover only for the moment until the commit.
            if not jobs.beat(self.job):
                raise Superseded

    def save(self, **checkpoint: Any) -> None:
        """Keep values for a later attempt, which finds them in `job.checkpoint`."""
        self.job.checkpoint.update(checkpoint)
        self._update(checkpoint=self.job.checkpoint)

    def succeed(self, result: dict[str, Any]) -> None:
        """Call it inside `writing` where the last write and the job's end must be one."""
        self._update(state=Job.State.SUCCEEDED, result=result, progress=1, stage="", finished_at=Now())

    def _update(self, **changes: Any) -> None:
        if not jobs.held(self.job).update(**changes):
            raise Superseded

    def _overall(self, fraction: float) -> float:
        start, end = self._span
        return start + (end - start) * fraction

    def _report(self, write: Callable[[], object]) -> None:
        self._reporter.submit(_write_report, write)

    def close(self) -> None:
        self._reporter.submit(connections.close_all)
        self._reporter.shutdown()


def _write_report(write: Callable[[], object]) -> None:
    """If the database has restarted, the report goes on a new connection. If it is down, the next one will."""
    try:
        write()
    except (OperationalError, InterfaceError):
        connections.close_all()
        write()


def perform(job: Job) -> None:
    """Call a claimed job's handler. An unexpected error escapes, and the worker tries the job again."""
    run = Run(job)
    try:
        try:
            result = import_string(job.handler)(run, **job.params)
        finally:
            run.close()
    except Superseded:
        return
    except Paused as pause:
        jobs.held(job).update(state=Job.State.PAUSED, error=str(pause))
    except MisstepError as error:
        jobs.fail(job, str(error), getattr(error, "result", None))
    else:
        with suppress(Superseded):
            run.succeed(result or {})
