"""Perform the attempt at a job that standard input names. Workers start this themselves."""

import gc
import os
import signal
import sys
from importlib import import_module
from typing import Any

from annotator.domain.jobs.runs import perform
from annotator.local import lifeline
from annotator.management.base import MisstepCommand
from annotator.models.jobs import Job

COMMON_HANDLERS = ("corpus.imports", "rounds.stages", "bench.releases")


class Command(MisstepCommand):
    audited = False

    def handle(self, **_: Any) -> None:
        for name in COMMON_HANDLERS:
            import_module(f"annotator.domain.{name}")
        gc.freeze()
        # The pipe closes with no line if the worker ends first.
        if line := sys.stdin.readline():
            job, attempt = line.split()
            lifeline.end_with_parent(signal.SIGKILL)
            # Checkpoints and training sets are for no other user's eyes.
            os.umask(0o077)
            perform(Job.objects.select_related("project").get(pk=job, attempt=attempt))
