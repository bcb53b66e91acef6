"""Launch a round, or show, close, pause, resume or cancel one."""

import argparse
import json
from collections.abc import Callable
from typing import Any

from django.core.management.base import CommandParser

from annotator.api.rounds import RoundDetailSerializer
from annotator.domain.access import find_project
from annotator.domain.errors import Refused
from annotator.domain.rounds import rounds
from annotator.domain.rounds.launching import launch_round, list_warnings, resume_with
from annotator.domain.rounds.round_settings import read_settings
from annotator.management.base import MisstepCommand
from annotator.management.following import follow
from annotator.models.corpus import Split
from annotator.models.rounds import Round

CHANGES: dict[str, Callable[[Round], None]] = {
    "close": rounds.close_round,
    "pause": rounds.pause_round,
    "cancel": rounds.cancel_round,
}


def follow_round(round: Round) -> None:
    """Wait for one job after another, until the round is over or needs people."""
    while round.job:
        follow(round.job)
        round.refresh_from_db()


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "action", nargs="?", default="launch", choices=["launch", "show", "resume", *CHANGES]
        )
        parser.add_argument("number", nargs="?", type=int, help="which round (default: the latest)")
        parser.add_argument("--project", required=True)
        parser.add_argument("--detach", action="store_true", help="do not wait for the round's jobs")
        launch = parser.add_argument_group("launch")
        launch.add_argument("--budget", type=int, help="how many solutions to queue")
        launch.add_argument("--strategy", choices=Round.Strategy.values)
        launch.add_argument("--purpose", choices=Split.values, default=Split.TRAIN)
        launch.add_argument("--train", action=argparse.BooleanOptionalAction)
        launch.add_argument(
            "--with",
            dest="overrides",
            type=json.loads,
            metavar="JSON",
            help="round settings; resume takes training and token_cap",
        )

    def handle(self, *, action: str, number: int | None, detach: bool, **options: Any) -> None:
        project = find_project(options["project"])
        if action == "launch":
            if options["budget"] is None:
                raise Refused("Say how many solutions to queue with --budget.")
            plan = {name: options[name] for name in ("budget", "strategy", "purpose", "train")}
            round = launch_round(project, **plan, settings=options["overrides"])
        else:
            round = rounds.find_round(project, number or project.rounds.count())
        if action == "resume":
            given = read_settings(options["overrides"] or {})
            resume_with(round, given.token_cap, given.training or None)
        elif action in CHANGES:
            CHANGES[action](round)
        if not detach and action in ("launch", "close", "resume"):
            follow_round(round)
        for warning in list_warnings(round):
            self.stderr.write(warning)
        self.stdout.write(json.dumps(RoundDetailSerializer(round).data, indent=2))
