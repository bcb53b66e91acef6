"""Turn a project's raw traces into steps with a registered model."""

import json
from typing import Any

from django.core.management.base import CommandParser

from annotator.domain.corpus.summaries import start_summaries
from annotator.management.base import MisstepCommand
from annotator.management.following import follow
from annotator.management.model_jobs import add_model_arguments, call_with_options
from annotator.models.corpus import Split


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        add_model_arguments(parser)
        parser.add_argument("--limit", type=int, metavar="N", help="only N traces, drawn at random")
        parser.add_argument("--split", choices=Split.values)
        parser.add_argument("--retry", action="store_true", help="try the traces that were set aside")
        parser.add_argument("--attempts", type=int, metavar="N", help="tries a trace (3)")
        parser.add_argument("--max-tokens", type=int, metavar="N", help="the longest summary (4096)")

    def handle(self, **options: Any) -> None:
        self.stdout.write(json.dumps(follow(call_with_options(start_summaries, options)), indent=2))
