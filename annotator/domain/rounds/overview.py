"""Where a project stands: its first steps, what is in its way, and the one thing to do next."""

from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone
from msgspec import Struct

from annotator.domain.jobs.workers import check_queues
from annotator.domain.labeling.staffing import labellers, stuck_cases
from annotator.domain.rounds.advice import Advice, advise
from annotator.domain.rounds.launching import find_candidates
from annotator.domain.rounds.rounds import STAGES
from annotator.domain.rounds.tallies import Tally, count_labels
from annotator.domain.verifiers.endpoints import find_unreachable
from annotator.models.corpus import Split
from annotator.models.jobs import Job
from annotator.models.labeling import Case
from annotator.models.people import Project
from annotator.models.rounds import Round
from learning.agreement import SEATS
from learning.promotion import MIN_OF_EACH_KIND

State = Round.State
LABELLING = (State.SCORING, State.ANNOTATING)
SPLITS_OF_STEPS = {"validate": Split.VALIDATION, "train": Split.TRAIN, "bench": Split.BENCH}
NEWS = timedelta(days=1)


class Overview(Struct, frozen=True):
    next_action: Advice
    blockers: list[Advice]
    first_steps: list[Advice]
    labels: dict[str, int]
    open_rounds: list[int]


def list_open_rounds(project: Project) -> list[Round]:
    rounds = project.rounds.exclude(state__in=[State.DONE, State.CANCELLED])
    return list(rounds.select_related("job").order_by("number"))


def survey_project(project: Project, rounds: list[Round]) -> Overview:
    """`rounds` are its open ones."""
    labels, experts = count_labels(project), labellers(project).count()
    steps = _list_first_steps(project, labels, experts)
    blockers = [
        *_find_stopped_work(project, rounds),
        *_find_missing_workers(project),
        *_find_missing_people(project, rounds, experts),
        *_find_missing_validation(project, rounds, labels[Split.VALIDATION]),
    ]
    halting = next((blocker for blocker in blockers if blocker.halts), None)
    return Overview(
        halting or _choose_next(project, rounds, steps, labels),
        blockers,
        steps,
        {split: tally.total for split, tally in labels.items()},
        [round.number for round in rounds],
    )


def _can_promote(labels: dict[str, Tally]) -> bool:
    return min(labels[Split.VALIDATION]) >= MIN_OF_EACH_KIND


def _list_first_steps(project: Project, labels: dict[str, Tally], experts: int) -> list[Advice]:
    finished = project.rounds.filter(purpose=Split.TRAIN, state=State.DONE)
    done = {
        "import": project.solutions.exists(),
        "invite": experts >= SEATS,
        "register": project.current_verifier_id is not None,
        "validate": _can_promote(labels),
        "train": finished.exclude(strategy=Round.Strategy.CALIBRATION).exists(),
        "bench": labels[Split.BENCH].total > 0,
        "release": project.releases.exists(),
    }
    return [advise(project, code, done=is_done, experts=experts) for code, is_done in done.items()]


def _choose_next(
    project: Project, rounds: list[Round], steps: list[Advice], labels: dict[str, Tally]
) -> Advice:
    if job := project.jobs.filter(kind="import", state__in=[Job.State.QUEUED, Job.State.RUNNING]).first():
        return advise(project, "importing", job)
    if busy := next((round for round in rounds if round.state in LABELLING), None):
        return advise(project, busy.state, busy)
    if not _can_promote(labels) and (round := _find_undecided_round(project)):
        return advise(project, "promote", round, reason=round.report[State.EVALUATING]["reason"])

    def can_queue(split: str) -> bool:
        return find_candidates(project, split, traces=True).exists()

    # A step that would be refused, or that is under way, is no next action.
    skipped = {"train": bool(rounds), "release": not labels[Split.BENCH].total}
    for step in steps:
        split = SPLITS_OF_STEPS.get(step.code)
        if not (step.done or skipped.get(step.code)) and (split is None or can_queue(split)):
            return step
    return advise(project, "launch" if can_queue(Split.TRAIN) else "import_more")


def _find_undecided_round(project: Project) -> Round | None:
    """The last one launched, if the verifier that it trained has not taken its parent's place."""
    last = project.rounds.select_related("trained").order_by("number").last()
    if not (last and last.trained and State.EVALUATING in last.report):
        return None
    return last if project.current_verifier_id == last.trained.parent_id else None


def _find_stopped_work(project: Project, rounds: list[Round]) -> Iterator[Advice]:
    for round in rounds:
        if round.job and round.job.state == Job.State.FAILED:
            yield advise(project, "failed", round, halts=True)
        elif round.paused or (round.job and round.job.resumable):
            reason = (round.job and round.job.error) or "It waits until an admin resumes it."
            yield advise(project, "paused", round, halts=True, reason=reason)
    # A later job of the same kind means that someone has dealt with it.
    recent = project.jobs.filter(parent=None, heartbeat__gt=timezone.now() - NEWS).exclude(
        handler__in=STAGES.values()
    )
    for job in recent.order_by("kind", "-pk").distinct("kind").defer("params", "checkpoint", "result"):
        if job.error and job.state in (Job.State.FAILED, Job.State.PAUSED):
            yield advise(project, "job_stopped", job)


def _find_missing_workers(project: Project) -> Iterator[Advice]:
    queues = check_queues(project)
    unserved = [own.queue for own in queues if own.queued and not own.workers]
    if not any(own.workers for own in queues):
        yield advise(project, "no_worker", halts=bool(unserved), lack="is running")
    elif unserved:
        yield advise(project, "no_worker", halts=True, lack=f"serves the {' or '.join(unserved)} queue")


def _find_missing_people(project: Project, rounds: list[Round], experts: int) -> Iterator[Advice]:
    labelling = any(own.state in LABELLING and own.strategy != Round.Strategy.CALIBRATION for own in rounds)
    if labelling and experts < SEATS:
        yield advise(project, "few_experts", halts=True, experts=experts)
    elif labelling and (stuck := stuck_cases(project).count()):
        yield advise(project, "stuck", cases=_count(stuck))
    if waiting := project.cases.filter(Q(state__in=Case.IN_REVIEW) | Q(reported=True)).count():
        yield advise(project, "disputes", cases=_count(waiting))


def _count(cases: int) -> str:
    return "1 case is" if cases == 1 else f"{cases:,} cases are"


def _find_missing_validation(project: Project, rounds: list[Round], labels: Tally) -> Iterator[Advice]:
    coming = any(round.purpose == Split.VALIDATION for round in rounds)
    if min(labels) < MIN_OF_EACH_KIND and not coming and project.rounds.filter(train=True).exists():
        yield advise(project, "no_validation", labels=labels)


def find_dead_endpoints(project: Project) -> list[Advice]:
    """Of the models that the next round would call. It asks each server, and so may take seconds."""
    summarizer = project.round_settings.get("summarizer", "")
    in_use = project.language_models.filter(
        Q(verifiers=project.current_verifier_id or 0) | Q(name=summarizer)
    )
    return [
        advise(project, "endpoint_down", model=model, reason=reason)
        for model in in_use.distinct()
        for reason in find_unreachable(model)
    ]
