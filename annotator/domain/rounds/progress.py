"""How far a round has come, how long it has to go, and what its labels say of the verifier that chose them."""

from datetime import timedelta
from typing import Any

from django.db.models import Count, Min, OuterRef, QuerySet, Subquery
from django.db.models.functions import Left
from django.utils import timezone
from msgspec import Struct

from annotator.domain.labeling.cases import count_answers, count_cases
from annotator.domain.labeling.staffing import labellers
from annotator.domain.rounds.rounds import list_cases
from annotator.domain.rounds.tallies import measure_effort
from annotator.models.jobs import Job
from annotator.models.labeling import Assignment, Case, Label
from annotator.models.people import Role
from annotator.models.rounds import Round
from annotator.models.verifications import PoolScore
from learning.agreement import SEATS
from learning.metrics import wilson_interval
from learning.sampling import plurality

State = Round.State
RECENT = timedelta(days=7)
FEWEST_FOR_A_PACE = 5
LATEST_CASES = 1_000


class Progress(Struct, frozen=True):
    """`seconds_left` is by the clock, at the pace of the last week. `expert_seconds_left` is working time."""

    counts: dict[str, int]
    answers_left: int
    seconds_left: float | None
    expert_seconds_left: float | None

    @property
    def answers_in_all(self) -> int:
        return self.counts["answers"] + self.answers_left


class Misses(Struct, frozen=True):
    """How often the verifier's plurality differed from the label, on the latest labelled cases of a reason."""

    reason: str
    wrong: int
    labelled: int
    share: float
    low: float
    high: float


class Stage(Struct, frozen=True):
    state: str
    status: str  # done, current, failed or ahead


def list_stages(round: Round) -> list[Stage]:
    """The states that this round passes through."""
    trains = round.train and not (round.state == State.DONE and round.trained_id is None)
    path = list(State)[: 5 if trains else 2]
    if round.state == State.CANCELLED:
        return []
    here = len(path) if round.state == State.DONE else path.index(State(round.state))
    now = "failed" if round.job and round.job.state == Job.State.FAILED else "current"
    return [
        Stage(state.value, "done" if i < here else now if i == here else "ahead")
        for i, state in enumerate(path)
    ]


def measure_progress(round: Round) -> Progress:
    counts = count_cases(round)
    if round.state != State.ANNOTATING:
        return Progress(counts, 0, estimate_job(round.job) if round.job else None, None)
    seats = SEATS
    if round.strategy == Round.Strategy.CALIBRATION:
        seats = labellers(round.project).filter(role=Role.EXPERT).count()
    answered = Assignment.objects.filter(case__round=round, state=Assignment.State.ANSWERED)
    on_open_cases = count_answers(round.cases.filter(state=Case.State.OPEN))
    left = max(seats * counts[Case.State.OPEN] - on_open_cases, 0)
    now, seconds = timezone.now(), measure_effort(round.project).seconds
    # Answers that were carried over from an earlier round say nothing of this one's pace.
    recent = answered.filter(answered_at__gt=max(now - RECENT, round.created_at))
    given, since = recent.aggregate(Count("pk"), Min("held_at")).values()
    known = given >= FEWEST_FOR_A_PACE and not round.paused
    return Progress(
        counts,
        left,
        left * (now - since).total_seconds() / given if known else None,
        seconds and left * seconds,
    )


def estimate_job(job: Job) -> float | None:
    """Seconds left at the job's pace so far. After a pause or a retry, the clock no longer tells the pace."""
    if job.state != Job.State.RUNNING or job.attempt > 1 or job.progress < 0.03 or not job.started_at:
        return None
    return (timezone.now() - job.started_at).total_seconds() * (1 - job.progress) / job.progress


def count_misses(round: Round) -> list[Misses]:
    if round.verifier_id is None:
        return []
    found = []
    for reason in (Case.Reason.UNCERTAIN, Case.Reason.CONFIDENT):
        settled = round.cases.filter(reason=reason, state__in=[Case.State.AGREED, Case.State.ADJUDICATED])
        rows = _with_verdicts(settled, round).order_by("-pk").values_list("label", "verdicts")[:LATEST_CASES]
        wrong = [plurality(verdicts) != label for label, verdicts in rows if label is not None and verdicts]
        if wrong:
            misses, total = sum(wrong), len(wrong)
            found.append(Misses(reason.value, misses, total, misses / total, *wilson_interval(misses, total)))
    return found


def filter_cases(round: Round, state: str = "", reason: str = "") -> QuerySet[Case]:
    wanted = {name: value for name, value in {"state": state, "reason": reason}.items() if value}
    return list_cases(round).filter(**wanted)


def describe_cases(round: Round, ids: list[int]) -> list[Case]:
    """A page of cases, each with the `start` of its problem, its `label` and the verifier's `verdict`."""
    page = list_cases(round).filter(pk__in=ids)
    rows = list(_with_verdicts(page, round).annotate(start=Left("solution__problem__statement", 300)))
    for case in rows:
        case.verdict = plurality(case.verdicts or [])
    return rows


def _with_verdicts(cases: QuerySet[Case], round: Round) -> QuerySet[Any]:
    label = Label.objects.filter(solution=OuterRef("solution"), current=True)
    score = PoolScore.objects.filter(verifier=round.verifier_id or 0, solution=OuterRef("solution"))
    return cases.annotate(
        label=Subquery(label.values("first_error")), verdicts=Subquery(score.values("verdicts"))
    )
