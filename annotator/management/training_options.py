"""The options that choose training settings."""

import json
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress
from typing import Any

from learning.training.settings import PRESETS


def add_training_options(parser: ArgumentParser) -> None:
    parser.add_argument("--preset", choices=PRESETS, help="the training settings to start from")
    parser.add_argument(
        "--set",
        dest="changes",
        action="append",
        default=[],
        type=read_change,
        metavar="NAME=VALUE",
        help="change one setting of the preset, such as dapo.steps=0 or lora_rank=32",
    )


def nest_changes(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for name, value in pairs:
        section, _, field = name.partition(".")
        earlier = changes.get(section)
        changes[section] = (earlier if isinstance(earlier, dict) else {}) | {field: value} if field else value
    return changes


def read_change(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    with suppress(ValueError):
        return name, json.loads(value)
    return name, value
