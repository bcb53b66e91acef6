"""One strategy under one seed, round by round. Each finished round is saved, so a rerun goes on from it."""

import random
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from learning.engines import open_engine
from learning.evaluation import evaluate
from learning.records import Record
from learning.selection import SelectionSettings, select_cases
from learning.simulation.experts import label_case
from learning.training.rewards import FIRST_ERROR
from learning.training.rft import Labelled, Source, build_examples, build_questions, gather_samples
from learning.training.runs import NoSignal, ReinforcedRun, SupervisedRun, Trained, TrainingRun, write_whole
from learning.training.settings import Settings
from learning.types import Model, Verifier


class Strategy(Struct, frozen=True):
    """How a round chooses its cases and trains on them."""

    choice: Literal["uncertainty", "random"]
    selection: SelectionSettings
    training: Settings


@dataclass(frozen=True)
class Experiment:
    """What all strategies share. With `samples` 0, F1 is measured on one greedy output a solution."""

    start: Verifier
    pool: list[Record]
    held_out: list[Record]
    budget: int
    candidates: int
    error_rate: float
    samples: int
    train: Callable[[TrainingRun], Trained]


class Point(Struct, frozen=True):
    """`rft_f1` is the F1 between RFT and DAPO, in a round that has both."""

    labels: int
    f1: float
    rft_f1: float | None = None


class State(Struct):
    model: Model
    points: list[Point]
    labelled: list[int] = []
    kept: dict[int, list[str]] = {}


def run_rounds(
    experiment: Experiment, strategy: Strategy, seed: int, rounds: int, folder: Path
) -> Iterator[Point]:
    """Yield the starting point and each round's. Every trained verifier is used, with no promotion rule."""
    path = folder / "state.json"
    if path.exists():
        state = msgspec.json.decode(path.read_bytes(), type=State)
    else:
        state = State(experiment.start.model, [Point(0, _measure(experiment, experiment.start.model))])
    yield from state.points[: rounds + 1]
    for number in range(len(state.points), rounds + 1):
        work = folder / f"round-{number}"
        # Sampling on a GPU may not repeat exactly, and a checkpoint fits only the rows that made it.
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        verifier = replace(experiment.start, model=state.model)
        state.labelled += _choose(
            experiment, strategy, verifier, _label(experiment, state, seed), seed * 10_000 + number
        )
        labelled = _label(experiment, state, seed)
        settings = replace(strategy.training, seed=seed * 10_000 + number)
        state.points.append(_learn(experiment, state, labelled, settings, work))
        write_whole(path, state)
        for old in folder.glob("round-*"):
            if not Path(state.model.adapter or state.model.name).is_relative_to(old):
                shutil.rmtree(old)
        yield state.points[-1]


def _label(experiment: Experiment, state: State, seed: int) -> list[Labelled]:
    return [label_case(key, experiment.pool[key], experiment.error_rate, seed) for key in state.labelled]


def _choose(
    experiment: Experiment, strategy: Strategy, verifier: Verifier, labelled: list[Labelled], seed: int
) -> list[int]:
    order = random.Random(f"pool {seed}").sample(range(len(experiment.pool)), len(experiment.pool))
    done = {row.key for row in labelled}
    unlabelled = [key for key in order if key not in done]
    if strategy.choice == "random":
        return unlabelled[: experiment.budget]
    candidates = [experiment.pool[key].to_solution() for key in unlabelled[: experiment.candidates]]
    judged = [(row.solution.steps, row.label) for row in labelled]
    with open_engine(verifier.model) as engine:
        selection = select_cases(
            engine, verifier, candidates, experiment.budget, strategy.selection, seed=seed, judged=judged
        )
    return [unlabelled[pick.key] for pick in selection.picks]


def _learn(
    experiment: Experiment, state: State, labelled: list[Labelled], settings: Settings, work: Path
) -> Point:
    """RFT and then DAPO on all labels so far. The state is left holding the new model."""
    verifier = replace(experiment.start, model=state.model)
    models = [state.model, *map(Model, settings.rft.teachers)]
    sources = [Source(model.name, partial(open_engine, model)) for model in models]
    gather_samples(sources, verifier, labelled, state.kept, settings.rft)
    examples = build_examples(verifier, labelled, state.kept)
    if not examples:
        raise NoSignal(
            f"No sample matched any of {len(labelled):,} labels. Try a stronger model or a teacher."
        )
    state.model = experiment.train(SupervisedRun(state.model, examples, str(work / "rft"), settings)).model
    f1 = _measure(experiment, state.model)
    if not settings.dapo.steps:
        return Point(len(labelled), f1)
    with open_engine(state.model) as engine:
        questions = build_questions(engine, verifier, labelled, settings.dapo).questions
    run = ReinforcedRun(state.model, questions, FIRST_ERROR, verifier.sampling, str(work / "dapo"), settings)
    with suppress(NoSignal):
        state.model = experiment.train(run).model
    return Point(len(labelled), _measure(experiment, state.model), rft_f1=f1)


def _measure(experiment: Experiment, model: Model) -> float:
    verifier = experiment.start
    if not experiment.samples:
        verifier = replace(verifier, sampling=replace(verifier.sampling, temperature=0))
    with open_engine(model) as engine:
        result = evaluate(engine, verifier, experiment.held_out, samples=experiment.samples or 1)
    return result.report.processbench_f1 or 0.0
