"""Train a verifier on the labels so far, or rehearse training to prove the hardware."""

import json
import sys
from typing import Any

from django.core.management.base import CommandParser

from annotator.domain.access import find_project
from annotator.domain.training.training import start_training
from annotator.domain.verifiers.verifiers import find_model, find_verifier
from annotator.management.base import MisstepCommand
from annotator.management.following import follow
from annotator.management.model_jobs import add_limits
from annotator.management.training_options import add_training_options, nest_changes
from annotator.models.verifiers import Verifier
from learning.training.settings import merge_changes


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--project", required=True, metavar="SLUG")
        parser.add_argument("--verifier", metavar="NAME", help="the one to start from (the current one)")
        parser.add_argument("--model", metavar="NAME", help="a registered model to start from instead")
        parser.add_argument("--name", default="", help="the result's name")
        parser.add_argument("--rehearse", action="store_true", help="take a few steps and keep nothing")
        add_training_options(parser)
        add_limits(parser)

    def handle(self, **options: Any) -> None:
        project = find_project(options["project"])
        start = (
            {"preset": options["preset"]} if options["preset"] else project.round_settings.get("training", {})
        )
        job = start_training(
            project,
            verifier=options["verifier"] and find_verifier(project, options["verifier"]),
            model=options["model"] and find_model(project, options["model"]),
            settings=merge_changes(start, nest_changes(options["changes"])),
            **{name: options[name] for name in ("name", "rehearse", "pilot", "token_cap")},
        )
        result = follow(job)
        self.stdout.write(json.dumps(result, indent=2))
        name = result["verifier"]
        if options["rehearse"]:
            closing = f"This machine can score and train {name} with the preset {result['preset']}."
        else:
            closing = f"Registered {name}. {_measure(job.verifier)} Make it current with:\n"
            closing += f"  misstep verifier promote {name} --project {project.slug}"
        print(closing, file=sys.stderr)


def _measure(trained: Verifier) -> str:
    """Wait for the job that scores it, which would never run where no worker is up."""
    evaluation = trained.project.jobs.filter(kind="evaluate", params__verifier_id=trained.pk).first()
    f1 = follow(evaluation)["processbench_f1"] if evaluation else None
    if f1 is None:
        return "The validation split has too few labels to score it."
    return f"Its ProcessBench F1 on validation is {f1:.1f}."
