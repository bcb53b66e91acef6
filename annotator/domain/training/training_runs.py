"""Training runs inside a job: their GPUs, folders, curves and stored weights."""

import shutil
from contextlib import AbstractContextManager
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec
from django.conf import settings as site
from django.db.models import F

from annotator.domain.jobs.runs import Paused, Run
from annotator.domain.verifiers.engines import count_allowance, open_model
from annotator.models.jobs import Job
from annotator.models.verifiers import LanguageModel
from annotator.storage import keep_folder
from learning.engines import Engine
from learning.training.machine import reserve_gpus
from learning.training.program import run_program
from learning.training.runs import Event, Trained, TrainingRun
from learning.training.settings import Settings
from learning.types import Model


def hold_gpus(run: Run, settings: Settings) -> AbstractContextManager[None]:
    """Enter it before the job loads any model, since CUDA reads its list of devices once."""
    return reserve_gpus(settings.hardware, site.WORK / "gpus", lambda why: run.progress(0, why))


def work_folder(run: Run) -> Path:
    return site.WORK / f"job-{run.job.pk}"


def train_in_job(run: Run, plan: TrainingRun, phase: str, title: str = "") -> Trained:
    """Run the training program. The plan's own folder is ignored, and `phase` names the job's curves.

    The folder is named for what is trained, so a later attempt resumes only from its own checkpoints.
    """
    plan = msgspec.structs.replace(plan, folder=str(name_folder(run, plan, phase)))
    title = title or phase.upper()

    def report(event: Event) -> None:
        run.progress(event.step / event.steps, f"{title}: training")
        run.measure(phase=phase, step=event.step, **event.metrics)
        if event.tokens:
            with run.writing():
                Job.objects.filter(pk=run.job.pk).update(tokens=F("tokens") + event.tokens)
            if count_allowance(run.job) == 0 and event.step < event.steps:
                raise Paused(f"{title} reached the token cap. Raise it to go on from the last checkpoint.")

    with hold_gpus(run, plan.settings):
        run.progress(0, f"{title}: loading the model")
        trained = run_program(plan, report)
    left_out = f" {trained.left_out:,} rows were too long, and were left out." if trained.left_out else ""
    run.log(
        f"{title} took {trained.steps:,} steps on {trained.rows:,} rows.{left_out} {trained.note}".strip()
    )
    return trained


def name_folder(run: Run, plan: TrainingRun, phase: str) -> Path:
    digest = blake2b(msgspec.json.encode(msgspec.structs.replace(plan, folder="")), digest_size=8)
    return work_folder(run) / f"{phase}-{digest.hexdigest()}"


class _Unregistered:
    def __init__(self, model: Model) -> None:
        self.pk, self.spec = model, lambda: model

    def __str__(self) -> str:
        return "The model in training"


def open_unregistered(run: Run, model: Model) -> AbstractContextManager[Engine]:
    """As `open_model`, for weights that are still in the job's folder."""
    unregistered: Any = _Unregistered(model)
    return open_model(run, unregistered)


def store_weights(run: Run, parent: LanguageModel, trained: Model, tag: str = "model") -> LanguageModel:
    """Copy trained weights to storage. The caller names the row that it gets, and saves it in `run.writing`.

    An adapter keeps its parent's server. Full weights do not, since that server holds the old ones.
    """
    run.progress(1, "Storing the weights")
    # By attempt, so that a superseded one cannot overwrite what its successor has registered.
    stored = f"models/job-{run.job.pk}-{run.job.attempt}-{tag}"
    keep_folder(Path(trained.adapter or trained.name), stored)
    if not trained.adapter:
        return LanguageModel(project=parent.project, source=parent.base or parent.source, weights=stored)
    inherited = ("project", "source", "base", "weights", "endpoints", "api_key")
    return LanguageModel(adapter=stored, **{name: getattr(parent, name) for name in inherited})


def clear_work(run: Run) -> None:
    shutil.rmtree(work_folder(run), ignore_errors=True)
