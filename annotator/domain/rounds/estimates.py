"""What a round will cost and give, told before it is launched."""

import math
import sys
from collections import Counter
from typing import Any

from django.db.models import Max, Min, QuerySet, Sum
from msgspec import Struct

from annotator.domain.bulk import among
from annotator.domain.labeling.staffing import staffing_warning
from annotator.domain.rounds.launching import find_candidates, plan_round
from annotator.domain.rounds.round_settings import RoundSettings, read_settings
from annotator.domain.rounds.rounds import STAGES
from annotator.domain.rounds.tallies import Tally, count_labels, measure_effort
from annotator.domain.verifiers.evaluations import list_evaluations
from annotator.domain.verifiers.scoring import count_by_consistency, estimate_scoring
from annotator.models.corpus import Solution, Split
from annotator.models.people import Project, Role
from annotator.models.rounds import Round
from annotator.models.verifiers import Verifier
from learning import evaluation, planning
from learning.agreement import SEATS
from learning.selection import SelectionSettings, count_candidates

BINS = 16
COUNTED_EXACTLY = 10_000
PROBES = 2_000
ASSUMED_ACCURACY = 0.7
ASSUMED_FAULTY_SHARE = 0.5


class Bin(Struct, frozen=True):
    """Of the latest 10,000 unqueued scores, those of at most `up_to` that are above the bin before."""

    up_to: float
    solutions: int


class Scoring(Struct, frozen=True):
    """`samples` is about what the choice takes with none stored. `cut` is where the uncertain cases end."""

    verifier: str
    candidates: int
    samples: int
    tokens: int | None
    histogram: list[Bin]
    cut: float | None
    uncertain: int
    confident: int


class Precedent(Struct, frozen=True):
    """The output tokens that an earlier round's stages took once it had its labels."""

    round: int
    training: int
    evaluating: int
    refreshing: int


class RoundEstimate(Struct, frozen=True, kw_only=True):
    """Expert time rests on `timed_answers` of this project's answers, and is unknown without any.

    The figures are for one of the chain's `rounds`. `margin` is as in `SplitShare`, for a held-out round.
    Summaries and training are not estimated. `precedent` is what the last round that trained took.
    """

    cases: int
    answers: int
    expert_seconds: float | None
    seconds_an_answer: float | None
    timed_answers: int
    scoring: Scoring | None
    training: dict[str, Any] | None
    evaluation_samples: int
    precedent: Precedent | None
    margin: float | None
    rounds: int
    warnings: list[str]


class SplitShare(Struct, frozen=True):
    """`margin` is half the width of the F1's 95% interval, in points, on all of the split's labels."""

    split: str
    labels: int
    suggested: int
    margin: float | None


class SplitAdvice(Struct, frozen=True):
    """With no `verifier` measured yet, the margins assume 70% accuracy and half of the solutions faulty."""

    shares: list[SplitShare]
    verifier: str | None


def estimate_round(project: Project, budget: int, **given: Any) -> RoundEstimate:
    """It takes what `launch_round` takes, and refuses what that would."""
    plan, training = plan_round(project, budget, **given)
    strategy, purpose, train = plan["strategy"], plan["purpose"], plan["train"]
    options = read_settings(plan["settings"])
    verifier = project.current_verifier if strategy == Round.Strategy.UNCERTAINTY else None
    pool = find_candidates(project, purpose, traces=bool(options.summarizer))
    wanted = max(options.candidates or count_candidates(budget), budget) if verifier else budget
    available = _count_roughly(project, pool, sys.maxsize if verifier and options.whole_pool else wanted)
    cases, effort, labels = min(budget, available), measure_effort(project), count_labels(project)
    answers = round(cases * _count_answers_a_case(project, strategy))
    warnings = [] if strategy == Round.Strategy.CALIBRATION else [staffing_warning(project)]
    if cases < budget:
        warnings.append(f"The {purpose} split has only {cases:,} solutions left to queue.")
    return RoundEstimate(
        cases=cases,
        answers=answers,
        expert_seconds=effort.seconds and answers * effort.seconds,
        seconds_an_answer=effort.seconds,
        timed_answers=effort.answers,
        scoring=_estimate_scoring(verifier, available, cases, options) if verifier and cases else None,
        training=training,
        evaluation_samples=_count_evaluation_samples(labels, options) if train else 0,
        precedent=_find_precedent(project) if train else None,
        margin=_predict_margins(project, labels, {purpose: cases})[0][purpose],
        rounds=math.ceil((options.chain_budget or budget) / budget),
        warnings=[warning for warning in warnings if warning],
    )


def _count_roughly(project: Project, pool: QuerySet[Solution], most: int) -> int:
    """Exact up to a point. Past it, one id in so many stands for the rest, since the form asks at every key."""
    counted = pool.values("pk")[: min(most, COUNTED_EXACTLY)].count()
    if counted < COUNTED_EXACTLY or counted == most:
        return counted
    first, last = project.solutions.aggregate(Min("pk"), Max("pk")).values()
    probed = range(first, last + 1, max(1, (last - first) // PROBES))
    return min(most, max(counted, probed.step * pool.filter(pk__in=among(list(probed))).count()))


def _count_answers_a_case(project: Project, strategy: str) -> float:
    """At most: a skipped third expert gives fewer. Hidden gold adds to them, where there is any."""
    if strategy == Round.Strategy.CALIBRATION:
        return project.members.filter(role=Role.EXPERT, active=True, paused=False).count()
    has_gold = project.labels.filter(current=True, gold=True).exists()
    return SEATS / (1 - min(project.gold_rate, 0.9) * has_gold)


def _count_evaluation_samples(labels: dict[str, Tally], options: RoundSettings) -> int:
    measured = labels[Split.VALIDATION].total + labels[Split.BENCH].total * options.evaluate_bench
    return 2 * evaluation.SAMPLES * measured


def _find_precedent(project: Project) -> Precedent | None:
    """Training's tokens depend on how many samples are rejected, so they are reported and not predicted."""
    last = project.rounds.filter(state=Round.State.DONE).exclude(trained=None).order_by("number").last()
    if last is None:
        return None
    jobs = project.jobs.filter(handler__in=STAGES.values(), params__number=last.number)
    tokens = Counter(dict(jobs.values_list("kind").annotate(Sum("tokens"))))
    return Precedent(last.number, tokens["training"], tokens["evaluating"], tokens["refreshing"])


def _estimate_scoring(verifier: Verifier, candidates: int, cases: int, options: RoundSettings) -> Scoring:
    cost = estimate_scoring(verifier, candidates, cases, options.selection)
    uncertain = math.ceil(round(SelectionSettings(**options.selection).uncertain_share * cases, 6))
    scores = count_by_consistency(verifier)
    bins: Counter[int] = Counter()
    for value, count in scores.items():
        bins[math.ceil(round(value * BINS, 6))] += count
    return Scoring(
        verifier.name,
        candidates,
        cost["samples"] or 0,
        cost["tokens"],
        [Bin(place / BINS, bins[place]) for place in range(1, BINS + 1)] if scores else [],
        planning.find_cut(scores, uncertain / candidates),
        uncertain,
        cases - uncertain,
    )


def advise_splits(project: Project, budget: int) -> SplitAdvice:
    """How to share `budget` more labels among the splits."""
    labels = count_labels(project)
    suggested = planning.share_budget(budget, {split: tally.total for split, tally in labels.items()})
    margins, verifier = _predict_margins(project, labels, suggested)
    shares = [
        SplitShare(split, labels[split].total, suggested[split], margins[split]) for split in Split.values
    ]
    return SplitAdvice(shares, verifier)


def _predict_margins(
    project: Project, labels: dict[str, Tally], added: dict[str, int]
) -> tuple[dict[str, float | None], str | None]:
    """For each split once it has so many more labels, and the verifier whose accuracy they assume."""
    measured = list_evaluations(project).filter(verifier=project.current_verifier_id)
    report = measured.exclude(report__processbench_f1=None).values_list("report", flat=True).first()
    names = ("accuracy_on_faulty", "accuracy_on_correct")
    on_faulty, on_correct = (report[name] / 100 if report else ASSUMED_ACCURACY for name in names)
    # Training labels are chosen by uncertainty, and so tell nothing of the pool's share of faulty solutions.
    random = Tally(*(sum(kind) for kind in zip(labels[Split.VALIDATION], labels[Split.BENCH], strict=True)))
    faulty_share = random.faulty / random.total if min(random) else ASSUMED_FAULTY_SHARE
    margins = {
        split: planning.predict_margin(labels[split].total + more, on_faulty, on_correct, faulty_share)
        for split, more in added.items()
    }
    return margins | {Split.TRAIN: None}, report and str(project.current_verifier)
