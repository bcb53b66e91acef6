"""The adaptive sampler: it draws verifications for as long as a stopping rule asks for more.

A rule sees only whole requests, in sample order, so short outputs gain nothing by finishing first.
While one trial waits for a slow output, others take its place in the engine.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from learning.engines import Engine, Request
from learning.prompts import render_prompt
from learning.types import MisstepError, Solution, Verification, Verifier
from learning.verdicts import read_verification

Verdicts = Sequence[int | None]
"""One solution's verdicts in sample order. None stands for an output that held no verdict."""

Rule = Callable[[Sequence[Verdicts]], Sequence[int]]
"""From the verdicts so far, how many samples each solution should have. Asking for no more stops."""

Progress = Callable[[int, int], None]
"""Told how many are done, out of how many."""

MOST_SAMPLES = 256


def silent(*news: object) -> None:
    """A `Progress` or a `Recorder` that keeps nothing."""


@dataclass(eq=False, slots=True)
class Subject:
    """A solution under verification. It may start with verdicts that were paid for earlier."""

    key: Any
    solution: Solution
    verdicts: list[int | None] = field(default_factory=list)
    drawn: list[Verification] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Trial:
    """Solutions that one rule decides together: one alone, a problem's candidates, or a block of a pool."""

    subjects: list[Subject]
    rule: Rule
    owed: int = 0


@dataclass(slots=True)
class Draw:
    """New verifications of one solution."""

    subject: Subject
    verifications: list[Verification]


Recorder = Callable[[list[Draw]], None]


def keep_in_memory(draws: list[Draw]) -> None:
    for draw in draws:
        draw.subject.drawn += draw.verifications


def run_trials(
    engine: Engine, verifier: Verifier, trials: Iterable[Trial], record: Recorder = silent
) -> Iterator[Trial]:
    """Yield each trial once its rule is content, reading trials only as the engine has room."""
    waiting, in_flight = iter(trials), 0
    while True:
        while in_flight < engine.capacity and (trial := next(waiting, None)):
            in_flight += _ask(engine, verifier, trial)
            if not trial.owed:
                yield trial
        if not in_flight:
            return
        draws, answered = [], []
        for reply in engine.collect():
            trial, subject = reply.request.tag
            verifications = [
                read_verification(completion, sample, len(subject.solution.steps), verifier.kind)
                for sample, completion in enumerate(reply.completions, reply.request.first)
            ]
            subject.verdicts += [verification.verdict for verification in verifications]
            draws.append(Draw(subject, verifications))
            in_flight -= reply.request.n
            trial.owed -= 1
            if not trial.owed:
                answered.append(trial)
        record(draws)
        in_flight += sum(_ask(engine, verifier, trial) for trial in answered)
        yield from (trial for trial in answered if not trial.owed)


def _ask(engine: Engine, verifier: Verifier, trial: Trial) -> int:
    asked = 0
    wanted = trial.rule([subject.verdicts for subject in trial.subjects])
    for subject, count in zip(trial.subjects, wanted, strict=True):
        if count > (first := len(subject.verdicts)):
            messages = render_prompt(verifier, subject.solution)
            engine.submit(Request(messages, verifier.sampling, count - first, first, (trial, subject)))
            trial.owed += 1
            asked += count - first
    return asked


def check_samples(samples: int) -> None:
    if not 1 <= samples <= MOST_SAMPLES:
        raise MisstepError(f"The number of samples must be from 1 to {MOST_SAMPLES}, not {samples}.")


def fixed_rule(samples: int) -> Rule:
    """The papers' rule: the same count for every solution."""
    check_samples(samples)
    return lambda everyone: [samples] * len(everyone)


def plurality(verdicts: Verdicts) -> int | None:
    """The most common verdict. The first seen wins a tie."""
    counts = Counter(verdict for verdict in verdicts if verdict is not None)
    return max(counts, key=counts.__getitem__, default=None)


def plurality_rule(samples: int, exhaustive: bool = False) -> Rule:
    """Stop when the lead cannot be lost. Until then, ask for the fewest samples that could settle it."""
    check_samples(samples)

    def wanted(verdicts: Verdicts) -> int:
        verdicts = verdicts[:samples]
        counts = Counter(verdict for verdict in verdicts if verdict is not None)
        leader, lead = counts.most_common(1)[0] if counts else (None, 0)
        strongest_rival, seen_earlier = 0, True
        for verdict, count in counts.items():
            if verdict == leader:
                seen_earlier = False
            else:
                strongest_rival = max(strongest_rival, count + seen_earlier)
        shortfall = strongest_rival + samples - len(verdicts) - lead
        return len(verdicts) + max(0, (shortfall + 1) // 2)

    return fixed_rule(samples) if exhaustive else lambda everyone: [wanted(own) for own in everyone]


def verify_all(
    engine: Engine, verifier: Verifier, solutions: Iterable[Solution], n: int
) -> Iterator[tuple[int, list[Verification]]]:
    """Yield each solution's position and its n verifications, as they finish."""
    rule = fixed_rule(n)
    trials = (Trial([Subject(*numbered)], rule) for numbered in enumerate(solutions))
    for trial in run_trials(engine, verifier, trials, keep_in_memory):
        yield trial.subjects[0].key, trial.subjects[0].drawn


def predict(
    engine: Engine, verifier: Verifier, solutions: Iterable[Solution], n: int = 8, exhaustive: bool = False
) -> list[int | None]:
    """Each solution's plurality of n, or None where no output held a verdict."""
    rule = plurality_rule(n, exhaustive)
    trials = (Trial([Subject(*numbered)], rule) for numbered in enumerate(solutions))
    subjects = (trial.subjects[0] for trial in run_trials(engine, verifier, trials))
    predictions = {subject.key: plurality(subject.verdicts) for subject in subjects}
    return [predictions[position] for position in range(len(predictions))]


class ParseWatch:
    """A recorder that stops the work, before it grows costly, if the verifier never gives a verdict."""

    PATIENCE = 96

    def __init__(self, record: Recorder = silent, proven: bool = False) -> None:
        """`proven` says that it gave verdicts in earlier work."""
        self.record, self.proven = record, proven
        self.outcomes: Counter[str] = Counter()
        self.example = ""

    def __call__(self, draws: list[Draw]) -> None:
        self.record(draws)
        self.note(verification for draw in draws for verification in draw.verifications)
        # Long reasoners finish last, so cut-off outputs alone are given more time than malformed ones.
        if self.outcomes["unparsed"] >= self.PATIENCE or self.outcomes["truncated"] >= 4 * self.PATIENCE:
            self.check()

    def note(self, verifications: Iterable[Verification]) -> None:
        for verification in verifications:
            self.outcomes[verification.outcome] += 1
            if verification.outcome == "unparsed":
                self.example = verification.text

    def check(self) -> None:
        if self.outcomes and not self.outcomes["parsed"] and not self.proven:
            raise MisstepError(f"None of the verifier's outputs held a verdict. {self.diagnose()}")

    def diagnose(self) -> str:
        advice = {
            "unparsed": "ended without a valid \\boxed{…} verdict (check the prompt, or teach the model the "
            f"format; one ended “{self.example[-120:].strip()}”)",
            "truncated": "were cut off at the token limit (raise max_tokens)",
            "too_long": "had a prompt that does not fit the model's context",
        }
        causes = [f"{self.outcomes[name]:,} {text}" for name, text in advice.items() if self.outcomes[name]]
        return f"Of {self.outcomes.total():,} outputs, {'; '.join(causes)}." if causes else ""
