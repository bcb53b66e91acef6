"""Compare selection and training strategies over whole rounds, with simulated experts and no database."""

import os
from argparse import ArgumentTypeError
from pathlib import Path
from typing import Any

import msgspec
from django.core.management.base import CommandParser

from annotator.management.base import MisstepCommand, between
from annotator.management.training_options import add_training_options, nest_changes, read_change
from annotator.management.verifying import read_mapping, read_verifier, show_progress, tabulate
from learning.practice.task import TASKS
from learning.records import read_records
from learning.selection import SelectionSettings
from learning.simulation import experiments
from learning.simulation.curves import Curve, plot
from learning.simulation.rounds import Experiment, Strategy
from learning.training.checks import check_machine, choose_preset, inspect_model
from learning.training.machine import describe_machine
from learning.training.program import run_program
from learning.training.runs import Trained, TrainingRun
from learning.training.settings import read_settings
from learning.types import MisstepError

STRATEGIES = ["random", "uncertainty"]
COUNT = between(1, 10**7, int)


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("file", metavar="FILE", nargs="?", help="labelled solutions; without it, a synthetic task")
        add("--out", type=Path, required=True, metavar="FOLDER", help="for the results; a rerun resumes")
        add("--task", choices=TASKS, default="digits", help="the synthetic task (%(default)s)")
        add("--mapping", metavar="JSON", help="which column of FILE holds which field")
        add(
            "--strategy",
            dest="strategies",
            action="append",
            metavar="'CHOICE [NAME=VALUE ...]'",
            help="random or uncertainty, with its own rounds, selection.* or training settings. "
            "Repeat it. The first is the baseline.",
        )
        add("--rounds", type=between(1, 1000, int), default=8, help="(%(default)s)")
        add("--budget", type=COUNT, default=50, help="labels a round (%(default)s)")
        add(
            "--candidates",
            type=COUNT,
            help="solutions scored a round (20 times the budget; a real round takes 5,000 or more)",
        )
        add("--seeds", type=between(1, 100, int), default=3, help="(%(default)s)")
        add("--error-rate", type=between(0, 1), default=0.05, help="of each simulated expert (%(default)s)")
        add(
            "--samples",
            type=between(0, 256, int),
            default=8,
            help="F1 is of the plurality of this many outputs, or with 0 of one greedy output (%(default)s)",
        )
        add("--model", metavar="NAME", help="a hub name or a folder to start from")
        add("--prompt", metavar="FILE", type=Path, help="a template in place of the default one")
        add("--temperature", type=between(0, 2))
        add("--top-p", type=between(0.01, 1))
        add("--max-tokens", type=between(1, 10**6, int), help="the longest output")
        add_training_options(parser)

    def handle(self, *, file: str | None, out: Path, budget: int, **options: Any) -> str:
        if file and not options["model"]:
            raise MisstepError("Name the verifier to start from with --model.")
        out, task = out.resolve(), TASKS[options["task"]]
        machine = describe_machine(out)
        preset = options["preset"] or (choose_preset(machine) if options["model"] else "practice")
        strategies = {
            text: _read_strategy(text, preset, options) for text in options["strategies"] or STRATEGIES
        }
        parameters = inspect_model(options["model"]) if options["model"] else 0
        for strategy, _ in strategies.values():
            check_machine(strategy.training, machine, parameters or 0)
        records = (
            read_records(file, read_mapping(options)) if file else experiments.write_practice_records(task)
        )
        pool, held_out = experiments.split_records(records)
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise MisstepError(f"Cannot write to {out}: {error.strerror}.") from None
        if options["model"]:
            start = read_verifier(options | {"adapter": "", "endpoint": []})
        else:
            # On so small a model, threads cost more than they give.
            os.environ.setdefault("OMP_NUM_THREADS", "1")
            with show_progress("steps of the starting verifier") as progress:
                start = experiments.prepare_practice_verifier(task, out / f"start-{task.name}", progress)
        candidates = max(options["candidates"] or 20 * budget, budget)
        experiment = Experiment(
            start, pool, held_out, budget, candidates, options["error_rate"], options["samples"], _train
        )
        with show_progress("rounds") as progress:
            curves = experiments.compare(experiment, strategies, options["seeds"], out / "runs", progress)
        (out / "curves.json").write_bytes(msgspec.json.format(msgspec.json.encode(curves)))
        plot(curves, Path(file).name if file else f"The synthetic {task.name} task", out / "curves.png")
        return f"{_describe(curves)}\n\nF1 is on {len(held_out):,} held-out solutions. Plot: {out / 'curves.png'}"


def _read_strategy(text: str, preset: str, options: dict[str, Any]) -> tuple[Strategy, int]:
    choice, *words = text.split() or [""]
    try:
        changes = nest_changes([*options["changes"], *map(read_change, words)])
        rounds = between(1, 1000, int)(str(changes.pop("rounds", options["rounds"])))
        selection = msgspec.convert(changes.pop("selection", {}), SelectionSettings)
        fields = {"choice": choice, "selection": selection, "training": read_settings(preset, changes)}
        return msgspec.convert(fields, Strategy), int(rounds)
    except (ValueError, ArgumentTypeError) as error:
        raise MisstepError(f"The strategy “{text}” is not valid: {error}") from None


def _train(run: TrainingRun) -> Trained:
    """One process on a CPU trains here, where a program would spend longer loading torch than training."""
    if run.settings.hardware.device != "cpu" or run.settings.hardware.processes > 1:
        return run_program(run)
    from learning.training.trainers import train

    return train(run)


def _describe(curves: list[Curve]) -> str:
    rows = [["Strategy", "Labels", "F1 at the start", "At the end", "By seed", "Labels to match the first"]]
    for curve in curves:
        seeds = " ".join(f"{points[-1].f1:.1f}" for points in curve.seeds)
        match = f"{curve.labels_to_match:,.0f} ({curve.saving:.1f}× fewer)" if curve.saving else "-"
        start, end = f"{curve.mean_f1[0]:.1f}", f"{curve.mean_f1[-1]:.1f}"
        rows.append([curve.strategy, f"{curve.labels[-1]:,.0f}", start, end, seeds, match])
    return tabulate(rows)
