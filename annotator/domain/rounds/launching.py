"""Launching a round. All that can be checked is checked now, before any expert or GPU works."""

from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from annotator.domain.corpus.quotas import parse_quotas
from annotator.domain.corpus.summaries import raw_traces
from annotator.domain.errors import Refused
from annotator.domain.jobs import jobs
from annotator.domain.labeling import cases
from annotator.domain.labeling.staffing import staffing_warning
from annotator.domain.people.people import lock_project
from annotator.domain.rounds import rounds
from annotator.domain.rounds.round_settings import RoundSettings, read_settings
from annotator.domain.training.training_plans import check_training
from annotator.domain.verifiers.verifiers import find_model
from annotator.models.corpus import Solution, Split
from annotator.models.people import Project
from annotator.models.rounds import Round

MAX_BUDGET = 1_000_000
Strategy = Round.Strategy


@transaction.atomic
def launch_round(project: Project, budget: int, *, by: User | None = None, **given: Any) -> Round:
    project = lock_project(project)
    plan, _ = plan_round(project, budget, **given)
    return rounds.add_round(project, **plan, created_by=by)


def plan_round(
    project: Project,
    budget: int,
    *,
    strategy: str | None = None,
    purpose: str = Split.TRAIN,
    train: bool | None = None,
    settings: dict[str, Any] | None = None,
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """A round's checked fields, and how it will train.

    What is left out follows from the purpose and the project's round settings.
    """
    held_out = purpose != Split.TRAIN
    strategy = strategy or (Strategy.RANDOM if held_out else Strategy.UNCERTAINTY)
    asked_to_train = train
    if train is None:
        train = not held_out and strategy != Strategy.CALIBRATION and project.current_verifier is not None
    usual = dict(project.round_settings)
    if strategy == Strategy.UNCERTAINTY:
        usual.pop("quotas", None)
    settings = usual | (settings or {})
    if not 1 <= budget <= MAX_BUDGET:
        raise Refused(f"A round queues from 1 to {MAX_BUDGET:,} solutions.", field="budget")
    options = read_settings(settings)
    _check_plan(project, strategy, purpose, train, options)
    plan = {"budget": budget, "strategy": strategy, "purpose": purpose, "train": train, "settings": settings}
    if not train:
        return plan, None
    if project.current_verifier is None:
        raise Refused("There is no verifier to train. Register one first.", field="train")
    try:
        return plan, check_training(project, project.current_verifier, options.training)
    except Refused as refusal:
        if asked_to_train or refusal.field != "train":
            raise
        # An endpoint alone can still choose the cases, and its labels serve a later verifier.
        note = f"This round will not train, since {project.current_verifier} is only an endpoint."
        return plan | {"train": False, "report": {"launch": {"note": note}}}, None


def _check_plan(project: Project, strategy: str, purpose: str, train: bool, settings: RoundSettings) -> None:
    verifier = project.current_verifier
    if purpose != Split.TRAIN and strategy == Strategy.UNCERTAINTY:
        raise Refused(f"A {purpose} round is drawn at random, never by a verifier's votes.", field="strategy")
    if purpose != Split.TRAIN and train:
        raise Refused(f"A {purpose} round never trains.", field="train")
    if verifier is None and strategy == Strategy.UNCERTAINTY:
        raise Refused("Register a verifier first, or launch a random round.", field="strategy")
    if settings.quotas:
        if strategy == Strategy.UNCERTAINTY:
            raise Refused("Quotas are for rounds that are drawn at random.", field="settings")
        parse_quotas(settings.quotas, project)
    if settings.summarizer:
        find_model(project, settings.summarizer)
    if not find_candidates(project, purpose, traces=bool(settings.summarizer)).exists():
        if find_candidates(project, purpose, traces=True).exists():
            raise Refused("Only raw traces are left. Name a model to summarize them.", field="summarizer")
        raise Refused(
            f"The {purpose} split has no solution left that is neither labelled nor queued. Import more.",
            field="purpose",
        )


@transaction.atomic
def resume_with(round: Round, token_cap: int | None = None, training: dict[str, Any] | None = None) -> None:
    """Resume a round. One whose training has stopped may get other training settings, such as a smaller batch."""
    rounds.lock_round(round)
    if training is not None and training != round.settings.get("training", {}):
        if round.state != Round.State.TRAINING or not round.project.current_verifier:
            raise Refused(f"{round} is {round.state}, so its training settings stay.", field="training")
        check_training(round.project, round.project.current_verifier, training)
        round.settings["training"] = training
        round.save()
    rounds.resume_round(round, token_cap)


def find_candidates(project: Project, split: str, *, traces: bool) -> QuerySet[Solution]:
    """What a round may queue and, with `traces`, what it may queue once that is summarized."""
    pool = project.solutions.filter(problem__split=split, problem__contaminated=False, retired=False)
    ready = cases.queueable(pool)
    return ready | raw_traces(pool) if traces else ready


def list_warnings(round: Round) -> list[str]:
    """What will keep a round from ending, or from training, unless someone acts."""
    warnings = [] if round.over else [round.report.get("launch", {}).get("note")]
    if (
        round.state in (Round.State.SCORING, Round.State.ANNOTATING)
        and round.strategy != Strategy.CALIBRATION
    ):
        warnings.append(staffing_warning(round.project))
    if round.job and jobs.lacks_worker(round.job):
        warnings.append(f"No worker is running for the {round.job.queue} queue. The round waits for one.")
    return [warning for warning in warnings if warning]
