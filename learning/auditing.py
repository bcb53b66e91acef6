"""Checking a training set: an entry is flagged when at least 6 of 8 verifications report an error."""

import math
from collections.abc import Iterable, Iterator
from typing import Literal, TypeVar

from msgspec import Struct

from learning.engines import Engine
from learning.metrics import Interval, wilson_interval
from learning.sampling import (
    ParseWatch,
    Rule,
    Subject,
    Trial,
    Verdicts,
    check_samples,
    fixed_rule,
    keep_in_memory,
    plurality,
    run_trials,
)
from learning.types import CORRECT, Solution, Verifier
from learning.verdicts import after_reasoning

SAMPLES = 8
FLAG_SHARE = 6 / 8
LONGEST_REASON = 2000

Key = TypeVar("Key")


class Finding(Struct, frozen=True):
    """`unverified` means neither flagged nor passed even once. `step` is the plurality of those drawn."""

    status: Literal["passed", "flagged", "unverified"]
    step: int | None = None
    reason: str = ""
    errors: int = 0
    samples: int = 0

    @property
    def flagged(self) -> bool:
        return self.status == "flagged"


class ErrorRate(Struct, frozen=True):
    """Flagged share × confirmed share, in percent. A lower bound, since errors that passed are not in it."""

    value: float
    interval: Interval


def audit(
    engine: Engine,
    verifier: Verifier,
    entries: Iterable[tuple[Key, Solution]],
    *,
    samples: int = SAMPLES,
    exhaustive: bool = False,
    resumed: bool = False,
) -> Iterator[tuple[Key, Finding]]:
    """Yield each keyed solution's finding, in the order given, reading entries only as there is room."""
    rule, watch = (
        fixed_rule(samples) if exhaustive else audit_rule(samples),
        ParseWatch(keep_in_memory, resumed),
    )
    trials = (
        Trial([Subject((position, key), solution)], rule if solution.steps else lambda _: [0])
        for position, (key, solution) in enumerate(entries)
    )
    early: dict[int, tuple[Key, Finding]] = {}
    due = 0
    for trial in run_trials(engine, verifier, trials, watch):
        position, key = trial.subjects[0].key
        early[position] = key, _conclude(trial.subjects[0], verifier, samples)
        while due in early:
            yield early.pop(due)
            due += 1
    watch.check()


def audit_rule(samples: int = SAMPLES) -> Rule:
    """Stop at the sixth error or the third other outcome, asking each time for the fewest that could do."""
    check_samples(samples)
    needed = errors_to_flag(samples)

    def wanted(verdicts: Verdicts) -> int:
        errors = _count_errors(verdicts)
        more = min(needed - errors, samples - needed + 1 - (len(verdicts) - errors))
        if more <= 0 and errors < needed and CORRECT not in verdicts:
            return samples
        return len(verdicts) + max(more, 0)

    return lambda everyone: [wanted(own) for own in everyone]


def errors_to_flag(samples: int) -> int:
    return math.ceil(FLAG_SHARE * samples)


def judge(verdicts: Verdicts, samples: int = SAMPLES) -> Literal["passed", "flagged", "unverified"]:
    if _count_errors(verdicts) >= errors_to_flag(samples):
        return "flagged"
    return "passed" if CORRECT in verdicts else "unverified"


def estimate_error_rate(total: int, flagged: int, checked: int, confirmed: int) -> ErrorRate | None:
    """From experts' check of a random sample of the flagged. The interval is for this set's own rate."""
    if not flagged or not checked:
        return None
    low, high = wilson_interval(confirmed, checked)
    # Only the flagged that nobody checked are in doubt.
    least, most = max(confirmed, low * flagged), min(flagged - checked + confirmed, high * flagged)
    return ErrorRate(100 * flagged * confirmed / checked / total, (100 * least / total, 100 * most / total))


def _count_errors(verdicts: Verdicts) -> int:
    return len(verdicts) - verdicts.count(CORRECT) - verdicts.count(None)


def _conclude(subject: Subject, verifier: Verifier, samples: int) -> Finding:
    verdicts = subject.verdicts
    status, step, reason = judge(verdicts, samples), None, ""
    if not subject.solution.steps:
        reason = (
            "It has no steps. A long chain of thought needs a summary, and this one has none that passed."
        )
    elif status == "unverified":
        watch = ParseWatch()
        watch.note(subject.drawn)
        reason = watch.diagnose()
    elif status == "flagged":
        step = plurality([verdict for verdict in verdicts if verdict != CORRECT])
        text = next(one.text for one in subject.drawn if one.verdict == step)
        closing = after_reasoning(text).strip()
        # Where only the box follows the thinking, the reason is at the end of the thinking.
        reason = closing if len(closing) > 40 else text.strip()
        reason = reason if len(reason) <= LONGEST_REASON else "…" + reason[-LONGEST_REASON:]
    return Finding(
        status, step if verifier.kind == "opv" else None, reason, _count_errors(verdicts), len(verdicts)
    )
