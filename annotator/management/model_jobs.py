"""What the commands that start a model's job share. An option that is left out takes the domain's default."""

from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable
from inspect import signature
from typing import Any

from annotator.domain.access import find_project
from annotator.domain.verifiers.verifiers import find_model
from annotator.management.base import between


def add_model_arguments(parser: ArgumentParser) -> None:
    parser.argument_default = SUPPRESS
    parser.add_argument("--project", required=True, metavar="SLUG")
    add_model(parser)
    add_limits(parser)


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, metavar="NAME", help="a registered model")


def add_limits(parser: ArgumentParser) -> None:
    parser.add_argument("--pilot", action="store_true", help="pause after a few prompts, with an estimate")
    parser.add_argument(
        "--token-cap", type=between(1, 1e15, int), metavar="N", help="pause at this many output tokens"
    )


def call_with_options(start: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Call a domain function with those of the options that it takes, and the model for its name."""
    if "model" in options:
        options = options | {"model": find_model(find_project(options["project"]), options["model"])}
    names = [*signature(start).parameters, "pilot", "token_cap"]
    return start(**{name: options[name] for name in names if name in options})
