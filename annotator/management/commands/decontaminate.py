"""Keep copies of benchmark problems, and twins across splits, out of training and releases."""

import json
from argparse import FileType
from typing import IO, Any

from django.core.files import File
from django.core.management.base import CommandParser
from django.db import transaction

from annotator.domain.access import find_project
from annotator.domain.corpus.decontamination import add_benchmark, start_check
from annotator.management.base import MisstepCommand
from annotator.management.following import follow
from learning.decontamination import THRESHOLD


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "files", nargs="*", type=FileType("rb"), metavar="FILE", help="benchmarks to add first"
        )
        parser.add_argument("--project", required=True, metavar="SLUG")
        parser.add_argument("--column", default="", help="the problems' field, where it has an unusual name")
        parser.add_argument(
            "--threshold", type=float, default=THRESHOLD, help="lower flags more (%(default)s)"
        )
        parser.add_argument("--exact-only", action="store_true", help="use no embedding model")

    def handle(self, *, files: list[IO[bytes]], project: str, column: str, **options: Any) -> None:
        pool = find_project(project)
        with transaction.atomic():
            for file in files:
                with file:
                    add_benchmark(pool, File(file), column)
            job = start_check(pool, threshold=options["threshold"], exact_only=options["exact_only"])
        self.stdout.write(json.dumps(follow(job), indent=2))
