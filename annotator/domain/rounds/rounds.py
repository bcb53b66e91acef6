"""A round's way through its states. `launching` starts it, and `stages` holds each state's work."""

from collections.abc import Sequence
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.utils import timezone

from annotator.domain.errors import Conflict, NotFound
from annotator.domain.jobs import jobs, webhooks
from annotator.domain.labeling import cases
from annotator.domain.people.people import lock_project
from annotator.models.corpus import Solution, Split
from annotator.models.jobs import Job, Queue
from annotator.models.labeling import Case, Label
from annotator.models.people import Project
from annotator.models.rounds import Round

State = Round.State
# By name, since those functions move the round on through this module.
STAGES = {
    State.SCORING: "annotator.domain.rounds.stages.choose",
    State.TRAINING: "annotator.domain.rounds.stages.train",
    State.EVALUATING: "annotator.domain.rounds.stages.evaluate",
    State.REFRESHING: "annotator.domain.rounds.stages.refresh",
}


def find_round(project: Project, number: int) -> Round:
    round = (
        project.rounds.select_related("project", "job", "verifier", "trained").filter(number=number).first()
    )
    if round is None:
        raise NotFound(f"{project} has no round {number}.")
    return round


def list_cases(round: Round) -> QuerySet[Case]:
    """With a subquery and no join, counting them for a page reads no solution."""
    external_id = Solution.objects.filter(pk=OuterRef("solution")).values("external_id")
    return round.cases.annotate(external_id=Subquery(external_id)).order_by("pk")


def add_round(project: Project, **fields: Any) -> Round:
    """Start a round under a locked project. `launching` has checked it."""
    round = Round(project=project, number=project.rounds.count() + 1, **fields)
    if round.strategy == Round.Strategy.UNCERTAINTY:
        round.verifier = project.current_verifier
    enter(round, State.SCORING)
    return round


@transaction.atomic
def launch_chosen(project: Project, solution_ids: Sequence[int], by: User | None = None) -> Round:
    """A round over given solutions. Held-out ones are left out, since only chance may choose those."""
    project = lock_project(project)
    chosen = project.solutions.filter(pk__in=solution_ids, problem__split=Split.TRAIN)
    picks = [cases.Pick(key) for key in cases.queueable(chosen).values_list("pk", flat=True)]
    round = Round(project=project, number=project.rounds.count() + 1, budget=len(picks), created_by=by)
    round.strategy, round.train = Round.Strategy.RANDOM, False
    enter(round, State.ANNOTATING)
    cases.open_cases(round, picks)
    return round


def lock_round(round: Round) -> None:
    """Bring `round` up to date under its project's lock, which orders every change of every round's state."""
    project = lock_project(round.project)
    round.refresh_from_db()
    round.project = project


def enter(round: Round, state: Round.State, **findings: Any) -> None:
    """Move a locked round on, keeping what the state that it leaves has found."""
    if findings:
        round.report[round.state] = findings
    round.state, round.job, round.paused = state, None, False
    if round.over:
        round.finished_at = timezone.now()
    elif state in STAGES and state != State.TRAINING:
        _start_job(round)
    round.save()
    webhooks.announce_round(round)
    _start_next_training(round.project)
    if state == State.DONE:
        _chain(round)


def _chain(round: Round) -> None:
    """Launch the like of a finished round, for as long as its chain has labels left to spend."""
    left = (round.settings.get("chain_budget") or 0) - round.budget
    if left > 0 and round.cases.count() == round.budget:
        same = {name: getattr(round, name) for name in ("strategy", "purpose", "train", "created_by")}
        add_round(
            round.project,
            budget=min(round.budget, left),
            settings=round.settings | {"chain_budget": left, "pilot": False},
            **same,
        )


def _start_next_training(project: Project) -> None:
    """One round trains at a time, and only once the last promotion is decided, so it starts from the best."""
    if project.rounds.filter(state__in=[State.TRAINING, State.EVALUATING], job__isnull=False).exists():
        return
    if waiting := project.rounds.filter(state=State.TRAINING, paused=False).order_by("number").first():
        _start_job(waiting)
        waiting.save()


def _start_job(round: Round) -> None:
    round.job = jobs.enqueue(
        STAGES[State(round.state)],
        round.project,
        kind=str(round.state),
        queue=_queue_for(round),
        by=round.created_by,
        token_cap=round.settings.get("token_cap"),
        pilot=round.state == State.SCORING and round.settings.get("pilot", False),
        number=round.number,
    )


def _queue_for(round: Round) -> Queue:
    if round.state == State.TRAINING:
        return Queue.TRAINING
    verifiers = (
        [round.verifier] if round.state == State.SCORING else [round.trained, round.project.current_verifier]
    )
    models = [verifier.model for verifier in verifiers if verifier]
    models += round.project.language_models.filter(name=round.settings.get("summarizer", ""))
    return Queue.MODELS if any(model.queue == Queue.MODELS for model in models) else Queue.DEFAULT


def _end_annotation(round: Round) -> None:
    cases.close_cases(round)
    labels = Label.objects.filter(project=round.project, current=True, solution__problem__split=Split.TRAIN)
    if not round.train:
        enter(round, State.DONE)
    elif labels.exists():
        enter(round, State.TRAINING)
    else:
        enter(round, State.DONE, note="Nothing was trained, since the project has no training label yet.")


@transaction.atomic
def end_annotation_if_done(round_id: int) -> None:
    round = Round.objects.get(pk=round_id)
    lock_round(round)
    if round.state == State.ANNOTATING and not round.cases.filter(state=Case.State.OPEN).exists():
        _end_annotation(round)


def sweep() -> None:
    """Move on the rounds whose last case was settled by a request that died before it could."""
    has_open_case = Exists(Case.objects.filter(round=OuterRef("pk"), state=Case.State.OPEN))
    for round in Round.objects.filter(~has_open_case, state=State.ANNOTATING):
        end_annotation_if_done(round.pk)


@transaction.atomic
def close_round(round: Round) -> None:
    """End annotation now, and go on with the labels that there are."""
    lock_round(round)
    if round.state != State.ANNOTATING:
        raise Conflict(f"{round} is {round.state}. Only one that is annotating can be closed early.")
    _end_annotation(round)
    round.refresh_from_db()


@transaction.atomic
def cancel_round(round: Round) -> None:
    """Labels and answers stay. Unfinished cases go back to the pool."""
    _lock_open(round)
    if round.job:
        jobs.cancel_job(round.job)
    cases.close_cases(round)
    enter(round, State.CANCELLED)


def cancel_job_and_round(job: Job) -> None:
    """A round cannot go on without its job, and left standing it would keep later rounds from training."""
    if round := Round.objects.filter(job=job).first():
        cancel_round(round)
        job.refresh_from_db()
    else:
        jobs.cancel_job(job)


@transaction.atomic
def pause_round(round: Round) -> None:
    _lock_open(round)
    if round.job:
        jobs.pause_job(round.job)
    else:
        cases.pause_cases(round)
        round.paused = True
        round.save()


@transaction.atomic
def resume_round(round: Round, token_cap: int | None = None) -> None:
    """Go on after a pause, or try a failed step again."""
    _lock_open(round)
    if round.job:
        jobs.resume_job(round.job, token_cap)
    else:
        cases.resume_cases(round)
        round.paused = False
        round.save()
        _start_next_training(round.project)
        round.refresh_from_db()


def _lock_open(round: Round) -> None:
    lock_round(round)
    if round.over:
        raise Conflict(f"{round} is already {round.state}.")
