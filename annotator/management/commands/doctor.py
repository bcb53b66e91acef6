"""Check the database, broker, workers, storage, GPU and endpoints."""

from typing import Any

import msgspec
from django.core.management.base import CommandParser

from annotator.domain.operations.doctor import examine
from annotator.management.base import MisstepCommand
from learning.types import MisstepError


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="print one JSON object a line")

    def handle(self, *, json: bool, **_: Any) -> None:
        failed = {}
        for finding in examine():
            text = f"{finding.status:<8} {finding.check:<10} {finding.detail}"
            self.stdout.write(msgspec.json.encode(finding).decode() if json else text)
            if finding.status == "failed":
                failed[finding.check] = finding
        if failed:
            raise MisstepError(f"These checks failed: {', '.join(failed)}.")
