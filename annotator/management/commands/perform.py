"""Perform one attempt at a job. Workers start this themselves."""

import os
import signal
from typing import Any

from django.core.management.base import CommandParser

from annotator.domain.jobs.runs import perform
from annotator.local import lifeline
from annotator.management.base import MisstepCommand
from annotator.models.jobs import Job


class Command(MisstepCommand):
    audited = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("job", type=int)
        parser.add_argument("attempt", type=int)

    def handle(self, *, job: int, attempt: int, **_: Any) -> None:
        lifeline.end_with_parent(signal.SIGKILL)
        # Checkpoints and training sets are for no other user's eyes.
        os.umask(0o077)
        perform(Job.objects.select_related("project").get(pk=job, attempt=attempt))
