"""Write the database and the stored files to one file, while the site runs."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.template.defaultfilters import filesizeformat
from django.utils import timezone

from annotator.domain.operations.backups import back_up
from annotator.management.base import MisstepCommand


class Command(MisstepCommand):
    audited = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "file", type=Path, nargs="?", default=Path(), help="a new file, or a folder for a dated one"
        )

    def handle(self, *, file: Path, **_: Any) -> None:
        if file.is_dir():
            file /= f"misstep-{timezone.now():%Y%m%dT%H%M%SZ}.zip"
        contents = back_up(file, partial(print, "Copying", file=sys.stderr))
        projects = ", ".join(contents.projects) or "no project"
        self.stderr.write(f"Backed up {projects} in {filesizeformat(file.stat().st_size)}.", str)
        self.stdout.write(str(file))
