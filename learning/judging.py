"""Verifying one solution, as an RL pipeline or a curious person asks for it."""

from msgspec import Struct

from learning.engines import Engine
from learning.sampling import Subject, Trial, keep_in_memory, plurality, plurality_rule, run_trials
from learning.types import CORRECT, Solution, Verification, Verifier


class Judgement(Struct, frozen=True):
    """`correct` is None when no output held a verdict. Mirror names no step, so it has no `first_error`."""

    correct: bool | None
    first_error: int | None
    pass_share: float | None
    verifications: list[Verification]


def judge_solution(
    engine: Engine, verifier: Verifier, solution: Solution, samples: int = 8, exhaustive: bool = False
) -> Judgement:
    """The plurality of `samples` verifications."""
    subject = Subject(0, solution)
    list(
        run_trials(engine, verifier, [Trial([subject], plurality_rule(samples, exhaustive))], keep_in_memory)
    )
    verdict, parsed = plurality(subject.verdicts), len(subject.verdicts) - subject.verdicts.count(None)
    if verdict is None:
        return Judgement(None, None, None, subject.drawn)
    first_error = verdict if verifier.kind == "opv" else None
    return Judgement(verdict == CORRECT, first_error, subject.verdicts.count(CORRECT) / parsed, subject.drawn)
