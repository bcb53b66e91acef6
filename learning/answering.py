"""Answering problems from candidate solutions with a verifier's votes, and measuring the answers."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, get_args

from learning.answers import compare_answers, extract_answer, group_answers
from learning.engines import Engine
from learning.records import Record, find_reasoning, hash_problem, split_steps
from learning.sampling import ParseWatch, Subject, Trial, Verdicts, fixed_rule, run_trials
from learning.types import MisstepError, Solution, Verifier
from learning.voting import BETA, Ballot, Election, Method, honesty

SAMPLES = 16
METHODS: tuple[Method, ...] = get_args(Method)
LINES = {
    "verifier": "Verifier voting",
    "best_of_n": "Best of N",
    "majority": "Majority",
    "pass_at_n": "pass@N",
}
AXES = {"solutions": "Solutions a problem (N)", "checks": "Checks a solution (M)"}
SUBSETS = 16
"""A point of the curve against N is the mean over this many random subsets of each problem's solutions."""


@dataclass(frozen=True)
class Vote:
    """One problem. Equal answers are all written as the first of them. `right` is None with no reference."""

    position: int
    problem: str
    answers: list[str | None]
    right: frozenset[str] | None
    verdicts: list[Verdicts]
    samples: int

    def ballots(self, checks: int | None = None) -> list[Ballot]:
        pairs = zip(self.answers, self.verdicts, strict=True)
        return [Ballot.count(answer, verdicts[:checks]) for answer, verdicts in pairs]

    def settles(self, election: Election) -> bool:
        """Whether the checks drawn so far fix this election's result as all of them would."""
        return list(election.rule(self.answers, self.samples)(self.verdicts)) == list(map(len, self.verdicts))


def group_candidates(records: Iterable[Record]) -> list[list[Record]]:
    """Each problem's solutions, in order of first appearance."""
    groups: dict[bytes, list[Record]] = {}
    for record in records:
        if record.steps or record.response:
            groups.setdefault(hash_problem(record.problem), []).append(record)
    if not groups:
        raise MisstepError("There is no solution to vote on. Each row needs steps or a response.")
    return list(groups.values())


def is_gradable(candidates: Sequence[Record]) -> bool:
    graded = all(record.final_answer_correct is not None for record in candidates)
    return graded or any(record.reference_answer for record in candidates)


def vote(
    engine: Engine,
    verifier: Verifier,
    problems: Iterable[Sequence[Record]],
    election: Election | None = None,
    *,
    samples: int = SAMPLES,
    exhaustive: bool = False,
) -> Iterator[Vote]:
    """Check each problem's candidates until the election is settled, and yield problems as they finish."""
    election = election or Election(beta=BETA[verifier.kind])
    watch = ParseWatch()

    def trials() -> Iterator[Trial]:
        for position, candidates in enumerate(problems):
            answers = _read_answers(candidates)
            blank = Vote(position, candidates[0].problem, answers, _grade(candidates, answers), [], samples)
            rule = fixed_rule(samples) if exhaustive else election.rule(answers, samples)
            yield Trial([Subject(blank, _to_check(record)) for record in candidates], rule)

    for trial in run_trials(engine, verifier, trials(), watch):
        yield replace(trial.subjects[0].key, verdicts=[subject.verdicts for subject in trial.subjects])
    watch.check()


def describe_vote(vote: Vote, election: Election) -> dict[str, Any]:
    """An output row. Beside `answer` stands each method's, with no abstention, where the checks settle it."""
    ballots = vote.ballots()
    answer = election.decide(ballots)
    others = [Election(method, election.beta) for method in METHODS]
    return {
        "problem": vote.problem,
        "answer": answer,
        "correct": None if vote.right is None or answer is None else answer in vote.right,
        "solutions": len(ballots),
        "samples": sum(map(len, vote.verdicts)),
        "methods": {other.method: other.decide(ballots) for other in others if vote.settles(other)},
    }


def summarize_votes(votes: Sequence[Vote], election: Election) -> dict[str, Any]:
    """Counts and, over the problems with a reference, percentages. An unsettled method's accuracy is None."""
    rows = [describe_vote(vote, election) for vote in votes]
    summary: dict[str, Any] = {
        "method": election.method,
        "problems": len(rows),
        "abstained": sum(row["answer"] is None for row in rows),
        "solutions": sum(row["solutions"] for row in rows),
        "unanswered_solutions": sum(vote.answers.count(None) for vote in votes),
        "samples": sum(row["samples"] for row in rows),
        "exhaustive_samples": sum(len(vote.answers) * vote.samples for vote in votes),
    }
    graded = [
        (vote, vote.right, row) for vote, row in zip(votes, rows, strict=True) if vote.right is not None
    ]
    if not graded:
        return summary

    def accuracy(method: str) -> float | None:
        if any(method not in row["methods"] for *_, row in graded):
            return None
        return 100 * fmean(row["methods"][method] in right for _, right, row in graded)

    outcomes = [row["correct"] for *_, row in graded]
    return summary | {
        "graded": len(graded),
        "accuracy": 100 * outcomes.count(True) / len(graded),
        "honesty": 100 * honesty(outcomes.count(True), outcomes.count(False), len(graded)),
        "pass_at_1": 100 * fmean(fmean(one in right for one in vote.answers) for vote, right, _ in graded),
        "pass_at_n": 100 * fmean(bool(right) for _, right, _ in graded),
        "methods": {method: accuracy(method) for method in METHODS},
    }


def trace_accuracy(votes: Sequence[Vote], beta: float) -> dict[str, list[dict[str, float]]]:
    """Each method's accuracy against N solutions and against M checks. It needs exhaustive votes."""
    graded = [(vote, vote.right) for vote in votes if vote.right is not None]
    if not graded:
        raise MisstepError("A plot of accuracy needs reference answers.")
    draw = random.Random(0)

    def point(count: int, polls: list[tuple[list[Ballot], frozenset[str]]]) -> dict[str, float]:
        hits: dict[str, list[bool]] = {
            method: [Election(method, beta).decide(ballots) in right for ballots, right in polls]
            for method in METHODS
        }
        hits["pass_at_n"] = [any(one.answer in right for one in ballots) for ballots, right in polls]
        return {"count": count} | {name: 100 * fmean(own) for name, own in hits.items()}

    def subsets(n: int) -> list[tuple[list[Ballot], frozenset[str]]]:
        polls = [(vote.ballots(), right) for vote, right in graded]
        if all(len(ballots) <= n for ballots, _ in polls):
            return polls
        # Windows round one shuffle use every solution alike, where separate draws would add noise.
        rings = [(draw.sample(own, len(own)) * 2, len(own), right) for own, right in polls]
        return [
            (ring[i % size :][: min(n, size)], right) for ring, size, right in rings for i in range(SUBSETS)
        ]

    most = max(len(vote.answers) for vote, _ in graded)
    return {
        "solutions": [point(n, subsets(n)) for n in _doubling(most)],
        "checks": [
            point(m, [(vote.ballots(m), right) for vote, right in graded])
            for m in _doubling(votes[0].samples)
        ],
    }


def _doubling(most: int) -> list[int]:
    return [2**power for power in range(most.bit_length()) if 2**power < most] + [most]


def _to_check(record: Record) -> Solution:
    """At test time the verifier reads a reasoner's own closing summary, and never the reference."""
    trace = find_reasoning(record.response)
    return Solution(record.problem, record.steps or tuple(split_steps(trace.closing or trace.reasoning)))


def _read_answers(candidates: Sequence[Record]) -> list[str | None]:
    answers = [
        one.final_answer or extract_answer(one.response or "\n\n".join(one.steps)) for one in candidates
    ]
    return [None if first is None else answers[first] for first in group_answers(answers)]


def _grade(candidates: Sequence[Record], answers: list[str | None]) -> frozenset[str] | None:
    reference = next((record.reference_answer for record in candidates if record.reference_answer), "")
    if not is_gradable(candidates):
        return None
    if reference:
        return frozenset(one for one in set(answers) if one and compare_answers(one, reference) == "equal")
    pairs = zip(answers, candidates, strict=True)
    return frozenset(answer for answer, record in pairs if answer and record.final_answer_correct)
