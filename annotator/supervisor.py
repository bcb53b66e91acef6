"""What a worker does: it claims a job, runs it as a child program, and keeps its heart beating."""

import errno
import logging
import os
import queue
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import msgspec
from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection

from annotator.domain.jobs import jobs, webhooks
from annotator.domain.people import reminders
from annotator.domain.rounds import rounds
from annotator.local import lifeline
from annotator.local.standby import Standby
from annotator.logs import facts, redact
from annotator.models.jobs import Job, Queue
from learning.training.machine import describe_machine

BEAT_SECONDS = 0.5
NAME = f"{socket.gethostname()}:{os.getpid()}"
logger = logging.getLogger(__name__)
stopping = threading.Event()
standby = Standby()


def work_on(job_id: int) -> None:
    with _outlasting_the_database():
        if not stopping.is_set() and (job := jobs.claim(job_id, NAME)):
            _Attempt(job).supervise()
    connection.close()


class _Attempt:
    """It sits out a restart of the database, so that hours of training are not thrown away for it."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.output: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.unlogged: list[str] = []
        self.lost_database = False

    def supervise(self) -> None:
        job, start = self.job, time.monotonic()
        known = {"job": job.pk, "kind": job.kind, "project": job.project.slug, "attempt": job.attempt}
        logger.info("job started", extra=facts(**known))
        status = self._run_child()
        self._hand_back(status)
        logger.info(
            "job ended", extra=facts(**known, exit=status, seconds=round(time.monotonic() - start, 1))
        )

    def _run_child(self) -> int:
        with standby.start(self.job.pk, self.job.attempt) as child:
            reader = threading.Thread(target=self._read_lines, args=[child.stdout], daemon=True)
            reader.start()
            try:
                while not _has_ended(child) and not stopping.is_set() and self._may_go_on():
                    pass
            finally:
                lifeline.kill(child)
                reader.join(timeout=5)
        return child.returncode

    def _may_go_on(self) -> bool:
        with _outlasting_the_database():
            self._write_log()
            return jobs.beat(self.job)
        self.lost_database = True
        return True

    def _hand_back(self, status: int) -> None:
        """This does nothing to a job that its program has ended properly."""
        while True:
            with _outlasting_the_database():
                self._write_log()
                if stopping.is_set():
                    jobs.abandon(self.job, "its worker was shut down.", blameless=True)
                elif self.lost_database and status != errno.ENOSPC:
                    jobs.abandon(self.job, "the database was out of reach.", blameless=True)
                else:
                    jobs.abandon(self.job, _describe_exit(status))
                return
            self.lost_database = True
            if stopping.wait(BEAT_SECONDS):
                return

    def _read_lines(self, stream: IO[bytes]) -> None:
        for raw in stream:
            # A progress bar redraws itself after a carriage return. Its last state is enough.
            if line := raw.decode(errors="replace").rstrip().rpartition("\r")[2]:
                self.output.put(redact(line[: jobs.MAX_LINE_LENGTH]))

    def _write_log(self) -> None:
        self.unlogged += [self.output.get() for _ in range(self.output.qsize())]
        jobs.append_log(self.job, self.unlogged)
        self.unlogged.clear()


def _has_ended(child: subprocess.Popen[bytes]) -> bool:
    with suppress(subprocess.TimeoutExpired):
        child.wait(BEAT_SECONDS)
    return child.returncode is not None


def _describe_exit(status: int) -> str:
    if status == -signal.SIGKILL:
        return "its program was killed, perhaps for lack of memory."
    if status == errno.ENOSPC:
        return "the disk is full. Free some space, then resume the job."
    return f"its program ended with status {status}. The log has the details."


def keep_sweeping(queues: list[str]) -> None:
    # After an outage every heart looks stopped, so jobs get one turn to beat before any is taken back.
    was_connected = True
    while not stopping.is_set():
        may_sweep, was_connected = was_connected, False
        try:
            with _outlasting_the_database():
                machine = describe_machine(settings.WORK) if Queue.TRAINING in queues else None
                jobs.report_worker(NAME, queues, msgspec.to_builtins(machine))
                was_connected = True
                if may_sweep:
                    for swept in (jobs, rounds, webhooks, reminders):
                        swept.sweep()
        except Exception:
            logger.exception("A sweep failed, and will be tried again.")
        stopping.wait(settings.JOB_SILENCE_SECONDS / 6)


@contextmanager
def _outlasting_the_database() -> Iterator[None]:
    try:
        yield
    except (DatabaseError, InterfaceError) as error:
        logger.warning("The database is out of reach: %s", error)
        connection.close()
