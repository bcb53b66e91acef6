"""What goes into a training run and what comes out of it. All of it can be stored as JSON."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from learning.training.settings import Settings
from learning.types import Message, MisstepError, Model, Sampling


class NoSignal(MisstepError):
    """The rows hold nothing to learn from."""


class Example(Struct, frozen=True):
    messages: list[Message]
    completion: str


class Question(Struct, frozen=True):
    """A prompt, and the keyword arguments that the reward needs to judge an answer to it."""

    messages: list[Message]
    target: dict[str, Any]


class SupervisedRun(Struct, frozen=True, tag=True):
    model: Model
    examples: list[Example]
    folder: str
    settings: Settings


class ReinforcedRun(Struct, frozen=True, tag=True):
    """`reward` is "package.module:function", called as `function(completion, **target)`.

    With `keep_rollouts`, every sample goes to rollouts.jsonl in the folder, with its question's position.
    """

    model: Model
    questions: list[Question]
    reward: str
    sampling: Sampling
    folder: str
    settings: Settings
    keep_rollouts: bool = False


TrainingRun = SupervisedRun | ReinforcedRun


class Event(Struct, frozen=True):
    """`tokens` counts what was sampled since the last event."""

    step: int
    steps: int
    metrics: dict[str, float]
    tokens: int = 0


OnEvent = Callable[[Event], None]


class Trained(Struct, frozen=True):
    """`left_out` counts the rows that were too long. No row is ever cut."""

    model: Model
    rows: int
    left_out: int
    steps: int
    libraries: dict[str, str]
    note: str = ""


def find_result(run: TrainingRun) -> Trained | None:
    path = result_path(run)
    return msgspec.json.decode(path.read_bytes(), type=Trained) if path.exists() else None


def result_path(run: TrainingRun) -> Path:
    return Path(run.folder, "trained.json")


def join_rollouts(folder: Path) -> None:
    """Until now each generation had a file of its own, which a resumed run replaced."""
    with (folder / "rollouts.jsonl").open("wb") as file:
        for path in sorted(folder.glob("rollouts-*.json")):
            file.write(msgspec.json.Encoder().encode_lines(msgspec.json.decode(path.read_bytes())))


def write_whole(path: Path, value: Any) -> None:
    """A kill leaves the file whole or absent."""
    partial = path.with_suffix(f".{os.getpid()}.partial")
    partial.write_bytes(msgspec.json.encode(value))
    partial.replace(path)
