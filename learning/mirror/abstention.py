"""Chooses when to abstain on validation problems, and reports the result on others."""

from collections.abc import Sequence
from fractions import Fraction

from msgspec import Struct

from learning.voting import BETA, Answer, Ballot, Election, honesty

THRESHOLDS = [Fraction(step, 20) for step in range(21)]


class Poll(Struct, frozen=True):
    """One problem's ballots, and which of their answers are right."""

    ballots: Sequence[Ballot]
    right: frozenset[Answer]


class Point(Struct, frozen=True):
    """Shares of all problems, except `precision`: the accuracy on those that were answered."""

    tau: float
    coverage: float
    accuracy: float
    precision: float | None
    honesty: float


class Curve(Struct, frozen=True):
    """`chosen` is the point at the τ that was most honest on validation problems."""

    points: list[Point]
    chosen: Point

    @property
    def always(self) -> Point:
        return self.points[0]


class Comparison(Struct, frozen=True):
    problems: int
    beta: float
    weighted: Curve
    majority: Curve


def compare_votings(
    validation: Sequence[Poll], test: Sequence[Poll], beta: float = BETA["mirror"]
) -> Comparison:
    """Majority voting gets the same chance to abstain, on a low share of the votes."""

    def tune(election: Election) -> Curve:
        points = trace_curve(election, test)
        tau = choose_tau(election, validation)
        return Curve(points, next(point for point in points if point.tau == tau))

    return Comparison(len(test), beta, tune(Election("verifier", beta)), tune(Election("majority")))


def choose_tau(election: Election, polls: Sequence[Poll]) -> float:
    """The most honest τ. Among equals the lowest wins, since it answers most."""
    return max(trace_curve(election, polls), key=lambda point: point.honesty).tau


def trace_curve(election: Election, polls: Sequence[Poll]) -> list[Point]:
    winners = [(*election.winner(poll.ballots), poll) for poll in polls]
    results = [(support, answer in poll.right) for answer, support, poll in winners if answer is not None]

    def point(tau: Fraction) -> Point:
        answered = [right for support, right in results if support >= tau]
        right, total = sum(answered), len(polls)
        precision = right / len(answered) if answered else None
        score = honesty(right, len(answered) - right, total)
        return Point(float(tau), len(answered) / total, right / total, precision, score)

    return [point(tau) for tau in THRESHOLDS]
