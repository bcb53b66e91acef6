"""What a worker does: it claims a job, runs it as a child program, and keeps its heart beating."""

import logging
import os
import queue
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection

from annotator.domain import jobs, rounds
from annotator.local import lifeline
from annotator.models.jobs import Job

BEAT_SECONDS = 0.5
NAME = f"{socket.gethostname()}:{os.getpid()}"
logger = logging.getLogger(__name__)
stopping = threading.Event()


def work_on(job_id: int) -> None:
    with _outlasting_the_database():
        if not stopping.is_set() and (job := jobs.claim(job_id, NAME)):
            _supervise(job)
    connection.close()


def _supervise(job: Job) -> None:
    output: queue.SimpleQueue[str] = queue.SimpleQueue()
    command = ("perform", str(job.pk), str(job.attempt))
    with lifeline.spawn(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        reader = threading.Thread(target=_read_lines, args=(child.stdout, output), daemon=True)
        reader.start()
        try:
            while not _has_ended(child) and not stopping.is_set() and jobs.beat(job):
                jobs.append_log(job, _drain(output))
        finally:
            lifeline.kill(child)
            reader.join(timeout=5)
    jobs.append_log(job, _drain(output))
    if stopping.is_set():
        jobs.abandon(job, "its worker was shut down.", blameless=True)
    else:
        jobs.abandon(job, _describe_exit(child.returncode))


def _has_ended(child: subprocess.Popen[bytes]) -> bool:
    with suppress(subprocess.TimeoutExpired):
        child.wait(BEAT_SECONDS)
    return child.returncode is not None


def _read_lines(stream: IO[bytes], output: queue.SimpleQueue[str]) -> None:
    for raw in stream:
        # A progress bar redraws itself after a carriage return. Its last state is enough.
        if line := raw.decode(errors="replace").rstrip().rpartition("\r")[2]:
            output.put(line)


def _drain(output: queue.SimpleQueue[str]) -> list[str]:
    return [output.get() for _ in range(output.qsize())]


def _describe_exit(status: int) -> str:
    if status == -signal.SIGKILL:
        return "its program was killed, perhaps for lack of memory."
    return f"its program ended with status {status}. The log has the details."


def keep_sweeping(queues: list[str]) -> None:
    while not stopping.is_set():
        with _outlasting_the_database():
            jobs.report_worker(NAME, queues)
            jobs.sweep()
            rounds.sweep()
        stopping.wait(settings.JOB_SILENCE_SECONDS / 6)


@contextmanager
def _outlasting_the_database() -> Iterator[None]:
    """A job cut off from the database falls silent, and a sweep takes it back once the database returns."""
    try:
        yield
    except (DatabaseError, InterfaceError) as error:
        logger.warning("The database is out of reach: %s", error)
        connection.close()
