"""Measuring a verifier, or another verifier's recorded answers, against first-error labels."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from learning.engines import Engine
from learning.metrics import Judged, Report, measure
from learning.prompts import check_template
from learning.records import Record, hash_problem
from learning.sampling import Draw, Progress, Subject, Trial, plurality, plurality_rule, run_trials, silent
from learning.types import MisstepError, Verifier

SAMPLES = 8


class Evaluation(Struct, frozen=True):
    """`rows` are in the records' order. `outcomes` counts the outputs that the predictions rest on."""

    rows: list[Judged]
    report: Report
    outcomes: dict[str, int]

    def summarize(self) -> dict[str, Any]:
        """The report as plain data, with the percentage of outputs that held no verdict."""
        total = sum(self.outcomes.values())
        unparsed = 100 * (total - self.outcomes.get("parsed", 0)) / total
        return msgspec.to_builtins(self.report) | {"unparsed": unparsed, "outcomes": self.outcomes}


def evaluate(
    engine: Engine,
    verifier: Verifier,
    records: Sequence[Record],
    *,
    samples: int = SAMPLES,
    exhaustive: bool = False,
    progress: Progress = silent,
) -> Evaluation:
    """Predict each labelled record by the plurality of `samples`, and measure the predictions."""
    check_evaluation(verifier, records)
    rule = plurality_rule(samples, exhaustive)
    outcomes: Counter[str] = Counter()

    def count(draws: list[Draw]) -> None:
        outcomes.update(verification.outcome for draw in draws for verification in draw.verifications)

    trials = (Trial([Subject(i, record.to_solution())], rule) for i, record in enumerate(records))
    predictions: list[int | None] = [None] * len(records)
    for done, trial in enumerate(run_trials(engine, verifier, trials, count), 1):
        predictions[trial.subjects[0].key] = plurality(trial.subjects[0].verdicts)
        progress(done, len(records))
    return _judge(records, predictions, outcomes)


def evaluate_recorded(records: Sequence[Record], verdicts: Sequence[Sequence[int | None]]) -> Evaluation:
    """Measure verdicts that were recorded elsewhere: one or more for each record."""
    check_labels(records)
    outcomes = Counter("unparsed" if verdict is None else "parsed" for own in verdicts for verdict in own)
    return _judge(records, [plurality(own) for own in verdicts], outcomes)


def check_evaluation(verifier: Verifier, records: Sequence[Record]) -> None:
    """Refuse, before any token is spent, an evaluation whose figures would mislead."""
    if verifier.kind != "opv":
        raise MisstepError("A Mirror verifier names no step, so first-error labels cannot measure it.")
    check_template(verifier.prompt, verifier.kind, verifier.with_reference)
    check_labels(records)
    if verifier.with_reference and not any(one.reference_answer or one.reference_solution for one in records):
        raise MisstepError("No solution has a reference_answer or reference_solution to show the verifier.")


def check_labels(records: Sequence[Record]) -> None:
    if not records:
        raise MisstepError("There are no labelled solutions to measure against.")
    for number, record in enumerate(records, 1):
        if record.label is None or not record.steps:
            name = f" ({record.id})" if record.id else ""
            lacking = "label" if record.steps else "steps"
            raise MisstepError(f"Solution {number}{name} has no {lacking}. Each needs steps and a label.")


def _judge(records: Sequence[Record], predictions: list[int | None], outcomes: Counter[str]) -> Evaluation:
    rows = [
        Judged(hash_problem(record.problem), record.label, prediction, record.subset)
        for record, prediction in zip(records, predictions, strict=True)
        if record.label is not None
    ]
    return Evaluation(rows, measure(rows), dict(outcomes))
