"""Fill an empty data folder or database from a backup."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotator.domain.operations.backups import restore
from annotator.management.base import MisstepCommand


class Command(MisstepCommand):
    audited = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="what `misstep backup` wrote")

    def handle(self, *, file: Path, **_: Any) -> None:
        contents = restore(file, partial(print, "Restoring", file=sys.stderr))
        self.stdout.write(
            f"Restored {', '.join(contents.projects) or 'no project'}. Everyone must sign in again."
        )
