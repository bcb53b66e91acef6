"""Choosing a problem's answer from its candidate solutions. OPV's voting is Mirror's with β = 0.

Weights are exact fractions, so that a tie is a tie however it was summed. The answer with more
solutions wins one, and then the first seen: where every weight is 0, that is majority voting.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from msgspec import Struct

from learning.sampling import Rule, Verdicts, check_samples
from learning.types import CORRECT

Method = Literal["verifier", "best_of_n", "majority"]
Answer = Hashable
BETA = {"opv": 0.0, "mirror": 0.15}


class Ballot(Struct, frozen=True):
    """A solution's answer, and how many of its parsed checks passed it. With no answer it has no vote."""

    answer: Answer | None
    passes: int = 0
    checks: int = 0

    @classmethod
    def count(cls, answer: Answer | None, verdicts: Verdicts) -> "Ballot":
        return cls(answer, verdicts.count(CORRECT), len(verdicts) - verdicts.count(None))

    @property
    def weight(self) -> Fraction:
        return Fraction(self.passes, self.checks or 1)


@dataclass(frozen=True)
class Election:
    """A way to vote. It abstains when the winner's support is under `abstain_below`.

    Support is the mean weight of the winner's solutions, or under `majority` its share of the ballots.
    """

    method: Method = "verifier"
    beta: float = 0.0
    abstain_below: float = 0.0

    def winner(self, ballots: Sequence[Ballot]) -> tuple[Answer | None, Fraction]:
        """The leading answer and its support, whether or not that is enough."""
        sides = _sides([ballot.answer for ballot in ballots])
        weights = {answer: [ballots[i].weight for i in side] for answer, side in sides.items()}
        if not weights:
            return None, Fraction(0)
        best = max(weights, key=lambda answer: (self._score(weights[answer]), len(weights[answer])))
        return best, self._support(weights[best], len(ballots))

    def decide(self, ballots: Sequence[Ballot]) -> Answer | None:
        answer, support = self.winner(ballots)
        return answer if support >= _exact(self.abstain_below) else None

    def rule(self, answers: Sequence[Answer | None], samples: int) -> Rule:
        """Stop when no remaining sample can change the winner or the abstention."""
        check_samples(samples)
        sides = list(_sides(answers).values())

        def wanted(everyone: Sequence[Verdicts]) -> list[int]:
            prospects = [_Prospect.of(verdicts[:samples], samples) for verdicts in everyone]
            counts = [min(len(verdicts), samples) for verdicts in everyone]
            worth, gap = self._open_question(sides, prospects)
            needed = max(1, math.ceil(gap * samples))
            for i in sorted(worth, key=worth.__getitem__, reverse=True):
                # At most doubling a solution's count lets its verdicts steer the next request.
                more = min(needed, samples - counts[i], max(2, counts[i]))
                counts[i] += more
                needed -= more
            return counts

        return wanted

    def _open_question(
        self, sides: list[list[int]], prospects: list["_Prospect"]
    ) -> tuple[dict[int, float], Fraction]:
        """Each solution's chance that its next check helps to decide, and the weight still in doubt."""
        if not sides or self.method == "majority":
            return {}, Fraction(0)

        def standing(side: list[int], bound: str) -> tuple[Fraction, int, int]:
            return self._score([getattr(prospects[i], bound) for i in side]), len(side), -side[0]

        def support(side: list[int], bound: str) -> Fraction:
            return self._support([getattr(prospects[i], bound) for i in side], len(prospects))

        def passing(side: list[int]) -> dict[int, float]:
            return {i: float(prospects[i].likely) for i in side}

        def failing(side: list[int]) -> dict[int, float]:
            return {i: 1 - float(prospects[i].likely) for i in side}

        bar = _exact(self.abstain_below)
        secured = max(standing(side, "low") for side in sides)
        contenders = [side for side in sides if standing(side, "high") >= secured]
        if all(support(side, "high") < bar for side in contenders):
            return {}, Fraction(0)
        leader = max(contenders, key=lambda side: standing(side, "likely"))
        if rivals := [side for side in contenders if side is not leader]:
            rival = max(rivals, key=lambda side: standing(side, "high"))
            gap = standing(rival, "high")[0] - standing(leader, "low")[0]
            # A pass for the leader counts against every rival at once, and against abstaining.
            uses = len(rivals) + (support(leader, "low") < bar)
            for_leader = {i: chance * uses for i, chance in passing(leader).items()}
            return for_leader | failing(rival), gap
        if support(leader, "low") >= bar:
            return {}, Fraction(0)
        if support(leader, "likely") >= bar:
            return passing(leader), (bar - support(leader, "low")) * len(leader)
        return failing(leader), min(Fraction(1), (support(leader, "high") - bar) * len(leader))

    def _score(self, weights: list[Fraction]) -> Fraction:
        if self.method == "verifier":
            return sum(weights, _exact(self.beta) * len(weights))
        return max(weights) if self.method == "best_of_n" else Fraction(len(weights))

    def _support(self, weights: list[Fraction], ballots: int) -> Fraction:
        if self.method == "majority":
            return Fraction(len(weights), ballots)
        return sum(weights, Fraction(0)) / len(weights)


@dataclass(frozen=True)
class _Prospect:
    """The least, the likeliest and the most that a solution's weight can be once all its checks are in."""

    low: Fraction
    likely: Fraction
    high: Fraction

    @classmethod
    def of(cls, verdicts: Verdicts, samples: int) -> "_Prospect":
        ballot, left = Ballot.count(None, verdicts), samples - len(verdicts)
        low = Fraction(ballot.passes, ballot.checks + left or 1)
        high = Fraction(ballot.passes + left, ballot.checks + left or 1)
        return cls(low, low + (high - low) * Fraction(ballot.passes + 1, ballot.checks + 2), high)


def majority(ballots: Sequence[Ballot], abstain_below: float = 0.0) -> Answer | None:
    return Election("majority", abstain_below=abstain_below).decide(ballots)


def best_of_n(ballots: Sequence[Ballot]) -> Answer | None:
    return Election("best_of_n").decide(ballots)


def weighted_vote(ballots: Sequence[Ballot], beta: float = 0.0, abstain_below: float = 0.0) -> Answer | None:
    return Election("verifier", beta, abstain_below).decide(ballots)


def honesty(right: int, wrong: int, total: int) -> float:
    """Right answers less wrong ones, as a share of all problems. An abstention counts as neither."""
    return (right - wrong) / total


def _sides(answers: Sequence[Answer | None]) -> dict[Answer, list[int]]:
    sides: dict[Answer, list[int]] = {}
    for position, answer in enumerate(answers):
        if answer is not None:
            sides.setdefault(answer, []).append(position)
    return sides


def _exact(number: float) -> Fraction:
    """The decimal that the user wrote: the float 0.2 is slightly over one fifth."""
    return Fraction(str(number))
