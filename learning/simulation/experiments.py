"""Setting up an experiment's data, and running its strategies over paired seeds."""

from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path

import msgspec

from learning.practice.task import Task, generate
from learning.records import Record, choose_split, hash_problem
from learning.sampling import Progress, silent
from learning.simulation.curves import Curve, summarize
from learning.simulation.rounds import Experiment, Point, Strategy, run_rounds
from learning.types import CORRECT, MisstepError, Model, Verifier

PRACTICE_SOLUTIONS = 12_000


def write_practice_records(task: Task) -> list[Record]:
    worked = generate(task, PRACTICE_SOLUTIONS, seed=0)
    return [msgspec.convert(one.record(str(number)), Record) for number, one in enumerate(worked)]


def prepare_practice_verifier(task: Task, folder: Path, progress: Progress = silent) -> Verifier:
    from learning.practice.tiny import as_verifier, train_verifier

    if not folder.exists():
        train_verifier(partial := folder.with_suffix(".partial"), task=task, progress=progress)
        partial.rename(folder)
    return as_verifier(Model(str(folder)))


def split_records(records: Iterable[Record]) -> tuple[list[Record], list[Record]]:
    """The pool and the held-out solutions. A problem that any row holds out is held out for all its rows."""
    usable = [record for record in records if record.steps and record.label is not None]
    if not usable:
        raise MisstepError("The file holds no labelled solution. Simulated experts replay known labels.")
    keys = [hash_problem(record.problem) for record in usable]
    splits = (record.split or choose_split(record.problem) for record in usable)
    held = {key for key, split in zip(keys, splits, strict=True) if split != "train"}
    pool = [record for key, record in zip(keys, usable, strict=True) if key not in held]
    held_out = [record for key, record in zip(keys, usable, strict=True) if key in held]
    if len({record.label == CORRECT for record in held_out}) < 2:
        raise MisstepError(
            f"F1 needs both correct and faulty solutions among the held-out ones, which number {len(held_out)}. "
            "Bring more rows, or give some the split bench."
        )
    return pool, held_out


def compare(
    experiment: Experiment,
    strategies: dict[str, tuple[Strategy, int]],
    seeds: int,
    folder: Path,
    progress: Progress = silent,
) -> list[Curve]:
    """Run each strategy for its number of rounds. A run's folder is named for all that decides its course."""
    longest = max(rounds for _, rounds in strategies.values())
    if longest * experiment.budget > len(experiment.pool):
        raise MisstepError(
            f"{longest} rounds of {experiment.budget:,} labels need more than the {len(experiment.pool):,} "
            "solutions in the pool. Lower the rounds or the budget."
        )
    shared = msgspec.json.encode({name: value for name, value in vars(experiment).items() if name != "train"})
    runs: dict[str, list[list[Point]]] = {name: [] for name in strategies}
    done, total = 0, seeds * sum(rounds + 1 for _, rounds in strategies.values())
    for seed in range(seeds):
        for name, (strategy, rounds) in strategies.items():
            digest = blake2b(shared + msgspec.json.encode(strategy), digest_size=6).hexdigest()
            runs[name].append([])
            for point in run_rounds(
                experiment, strategy, seed, rounds, folder / f"{strategy.choice}-{digest}-{seed}"
            ):
                runs[name][-1].append(point)
                progress(done := done + 1, total)
    return summarize(runs)
