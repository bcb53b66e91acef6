"""Draw solutions to a project's problems from a registered model, and grade them."""

import json
from typing import Any

from django.core.management.base import CommandParser

from annotator.domain.corpus.rollouts import start_sampling
from annotator.management.base import MisstepCommand
from annotator.management.following import follow
from annotator.management.model_jobs import add_model_arguments, call_with_options
from annotator.models.corpus import Split


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        add_model_arguments(parser)
        parser.add_argument("--samples", type=int, metavar="N", help="solutions a problem (8)")
        parser.add_argument("--limit", type=int, metavar="N", help="only N problems, drawn at random")
        parser.add_argument("--split", choices=Split.values)
        parser.add_argument("--subset")
        parser.add_argument("--prompt", help="a text that holds {{problem}}")
        parser.add_argument("--temperature", type=float, help="(0.8)")
        parser.add_argument("--max-tokens", type=int, metavar="N", help="the longest solution (16384)")

    def handle(self, **options: Any) -> None:
        self.stdout.write(json.dumps(follow(call_with_options(start_sampling, options)), indent=2))
