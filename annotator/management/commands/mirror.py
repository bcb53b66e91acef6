"""Make a verifier of final answers from reference solutions, by Mirror-Critique."""

import json
from argparse import SUPPRESS, ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotator.api.mirror import AssessmentSerializer
from annotator.domain.access import find_project
from annotator.domain.mirror import assessments, critiques, mirror_training
from annotator.domain.verifiers.verifiers import find_verifier
from annotator.management.base import MisstepCommand
from annotator.management.commands.export import save
from annotator.management.following import follow
from annotator.management.model_jobs import add_limits, add_model, call_with_options
from annotator.models.jobs import Job


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        steps = parser.add_subparsers(dest="step", required=True)

        def step(name: str, help: str) -> ArgumentParser:
            own = steps.add_parser(name, help=help, description=help, argument_default=SUPPRESS)
            own.add_argument("--project", required=True, metavar="SLUG")
            return own

        add_training(step("solver", "train a solver by RL, and keep its rollouts"))

        synthesize = step(
            "synthesize", "have a model critique the training solutions against their references"
        )
        add_model(synthesize)
        add_limits(synthesize)
        synthesize.add_argument("--kind", choices=["mirror", "opv"], help="opv asks for the first wrong step")
        synthesize.add_argument("--limit", type=int, metavar="N", help="only N problems, drawn at random")
        synthesize.add_argument("--samples", type=int, metavar="N", help="tries a solution (2)")
        synthesize.add_argument("--prompt")
        synthesize.add_argument("--max-tokens", type=int, metavar="N")

        export = step("export", "write a set's kept critiques in TRL's format")
        export.add_argument("set", type=int)
        export.add_argument(
            "--out", type=Path, default=None, metavar="PATH", help="by default standard output"
        )

        train = step("train", "train a verifier on a set, and assess it")
        train.add_argument("set", type=int)
        add_training(train)

        assess = step("assess", "measure a verifier on right and wrong solutions, and choose its τ")
        assess.add_argument("verifier")
        add_limits(assess)
        assess.add_argument("--checks", type=int, metavar="M", help="checks a solution (16)")
        assess.add_argument("--beta", type=float)
        assess.add_argument("--limit", type=int, metavar="N", help="the most problems a split (1000)")

        step("promote", "promote the verifier of an assessment").add_argument("assessment", type=int)

    def handle(self, *, step: str, **options: Any) -> None:
        project = find_project(options["project"])
        options["settings"] = options.get("training")  # Django takes an option of that name for its own.
        if "set" in options:
            options["critiques"] = critiques.find_set(project, options["set"])
        if "verifier" in options:
            options["verifier"] = find_verifier(project, options["verifier"])
        if step == "export":
            save(critiques.export_critiques(options["critiques"]), options["out"])
            return
        if step == "promote":
            assessments.promote_assessed(found := assessments.find_assessment(project, options["assessment"]))
            result: Any = AssessmentSerializer(found).data
        elif step == "synthesize":
            result = follow(call_with_options(critiques.start_synthesis, options).job)
        else:
            result = follow(call_with_options(STARTS[step], options))
            if result.get("assessment_job"):
                result |= follow(Job.objects.get(pk=result["assessment_job"]))
        self.stdout.write(json.dumps(result, indent=2))


STARTS: dict[str, Any] = {
    "solver": mirror_training.start_solver_training,
    "train": mirror_training.start_verifier_training,
    "assess": assessments.start_assessment,
}


def add_training(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--name", required=True, help="what to register the result as")
    parser.add_argument(
        "--with", dest="training", type=json.loads, metavar="JSON", help="a preset, and what differs"
    )
    parser.add_argument("--prompt")
    parser.add_argument("--max-tokens", type=int, metavar="N")
