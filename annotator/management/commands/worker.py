"""Run a Celery worker."""

import signal
import socket
import warnings
from typing import Any

from celery.exceptions import SecurityWarning
from django.core.management.base import CommandParser
from django.db import connections

from annotator.domain.jobs.jobs import live_workers
from annotator.local import lifeline
from annotator.management.base import MisstepCommand
from annotator.models.jobs import Queue
from learning.types import MisstepError


class Command(MisstepCommand):
    audited = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--queues", nargs="+", choices=Queue.values, default=Queue.values)
        parser.add_argument("--jobs", type=int, default=1, help="how many jobs to run at once (default: 1)")
        parser.add_argument("--check", action="store_true", help="only see whether one runs on this host")

    def handle(self, *, queues: list[str], jobs: int, check: bool, **_: Any) -> None:
        if jobs < 1:
            raise MisstepError("--jobs is 1 or more.")
        if check:
            here = live_workers().filter(name__startswith=f"{socket.gethostname()}:", queues__contains=queues)
            if not here.exists():
                raise MisstepError(f"No worker on this host serves {', '.join(queues)}.")
            return

        from annotator.celery import app

        lifeline.end_with_parent(signal.SIGTERM)
        connections.close_all()
        # Celery warns root of pickled messages. Ours are JSON, and hold a job's id alone.
        warnings.simplefilter("ignore", SecurityWarning)
        # Threads are enough, since each job is a child program.
        options = ["--pool=threads", f"--concurrency={jobs}", f"--queues={','.join(queues)}"]
        app.worker_main(
            ["--quiet", "worker", *options, "--without-gossip", "--without-mingle", "--without-heartbeat"]
        )
