"""Freeze the bench split's labels as a release of OPV-Bench."""

from typing import Any

from django.core.management.base import CommandParser

from annotator.domain.access import find_project
from annotator.domain.bench import releases
from annotator.management.base import MisstepCommand
from annotator.management.following import follow


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("name", help="such as v1")
        add("--project", required=True, metavar="SLUG")
        add("--include-imported", action="store_true", help="take imported labels too; the card says so")
        add("--license", default="unknown", help="an id on the Hugging Face Hub, such as cc-by-4.0")
        add("--notes", default="", help="Markdown for the card")

    def handle(self, *, name: str, project: str, **given: Any) -> None:
        options = {option: given[option] for option in ("include_imported", "license", "notes")}
        result = follow(releases.start_release(find_project(project), name, **options))
        self.stdout.write(
            f"Release {name} has {result['solutions']:,} solutions. SHA-256: {result['sha256']}"
        )
