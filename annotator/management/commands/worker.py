"""Run a Celery worker."""

import signal
from typing import Any

from django.core.management.base import CommandParser
from django.db import connections

from annotator.local import lifeline
from annotator.management.base import MisstepCommand
from annotator.models.jobs import Queue


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--queues", nargs="+", choices=Queue.values, default=Queue.values)
        parser.add_argument("--jobs", type=int, default=1, help="how many jobs to run at once (default: 1)")

    def handle(self, *, queues: list[str], jobs: int, **_: Any) -> None:
        from annotator.celery import app

        lifeline.end_with_parent(signal.SIGTERM)
        connections.close_all()
        # Threads are enough, since each job is a child program.
        options = ["--pool=threads", f"--concurrency={jobs}", f"--queues={','.join(queues)}"]
        app.worker_main(
            ["--quiet", "worker", *options, "--without-gossip", "--without-mingle", "--without-heartbeat"]
        )
