"""Training a verifier on a project's labels: RFT, then DAPO, then one entry in the registry."""

from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.db import transaction

from annotator.domain.corpus.decontamination import require_checked
from annotator.domain.errors import Refused
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.labeling.records import read_labelled
from annotator.domain.people.people import lock_project
from annotator.domain.training import training_sets
from annotator.domain.training.rehearsals import rehearse_training
from annotator.domain.training.training_plans import check_model, resolve_settings
from annotator.domain.training.training_runs import (
    clear_work,
    hold_gpus,
    open_unregistered,
    store_weights,
    train_in_job,
)
from annotator.domain.verifiers.evaluations import measuring_labels, start_evaluation
from annotator.domain.verifiers.verifiers import check_free_name, find_free_name, register_verifier
from annotator.models.corpus import Split
from annotator.models.jobs import Job, Queue
from annotator.models.people import Project
from annotator.models.verifiers import LanguageModel, Verifier
from learning.evaluation import evaluate
from learning.sampling import silent
from learning.training.rewards import FIRST_ERROR
from learning.training.rft import Filtered, Labelled, build_examples, build_questions
from learning.training.runs import NoSignal, ReinforcedRun, SupervisedRun, Trained, write_whole
from learning.training.settings import Settings
from learning.types import Model

LISTED = 200


@transaction.atomic
def start_training(
    project: Project,
    by: User | None = None,
    *,
    name: str = "",
    verifier: Verifier | None = None,
    model: LanguageModel | None = None,
    settings: dict[str, Any] | None = None,
    rehearse: bool = False,
    **limits: Any,
) -> Job:
    """Train outside a round, from a verifier (the current one by default) or from any registered model."""
    verifier = verifier or project.current_verifier
    if not (model := model or (verifier.model if verifier else None)):
        raise Refused("There is nothing to start from. Register a verifier or a model.", field="verifier")
    if verifier and verifier.kind != Verifier.Kind.OPV:
        raise Refused(f"{verifier} judges final answers, so labels cannot train it.", field="verifier")
    settings = settings or project.round_settings.get("training", {})
    plan = check_model(project, model, settings)
    if name:
        check_free_name(project, name)
    if not (rehearse or training_sets.trainable_labels(project).exists()):
        raise Refused("The train split has no labels yet. A rehearsal needs none.")
    job = jobs.enqueue(
        rehearse_training if rehearse else perform_training,
        project,
        kind="rehearse" if rehearse else "train",
        queue=Queue.TRAINING,
        by=by,
        verifier_id=_ask_like(model, verifier).pk,
        settings=settings,
        **(limits if rehearse else limits | {"name": name}),
    )
    jobs.append_log(job, [f"Preset: {plan['preset']}. {plan['serving']}", *plan["notes"]])
    return job


def _ask_like(model: LanguageModel, verifier: Verifier | None) -> Verifier:
    """The model as a verifier, with another's prompt and sampling, so that the lineage starts at it."""
    if verifier and verifier.model_id == model.pk:
        return verifier
    asking = _asking(verifier) if verifier else {}
    found = model.verifiers.filter(kind=Verifier.Kind.OPV, **asking).first()
    name = find_free_name(model.project, f"{model.name[:80]}-base")
    return found or register_verifier(model, name, promote=False, **asking)


def _asking(verifier: Verifier) -> dict[str, Any]:
    return {name: getattr(verifier, name) for name in ("prompt", "sampling", "with_reference")}


def perform_training(run: Run, verifier_id: int, settings: dict[str, Any], name: str) -> None:
    def finish(trained: Verifier) -> None:
        if measuring_labels(run.project, Split.VALIDATION).exists():
            start_evaluation(trained, run.job.created_by, split=Split.VALIDATION)
        run.succeed({"verifier": trained.name} | trained.provenance)

    train_verifier(
        run, Verifier.objects.get(pk=verifier_id), settings, name or f"trained-{run.job.pk}", finish
    )


def train_verifier(
    run: Run,
    parent: Verifier,
    settings: dict[str, Any],
    name: str,
    finish: Callable[[Verifier], None] = silent,
) -> Verifier:
    """Registering is the last write, and `finish` shares its transaction. Another attempt resumes or finds it."""
    if trained := Verifier.objects.filter(job=run.job).first():
        return trained
    preset, chosen = resolve_settings(settings)
    with hold_gpus(run, chosen):
        weights, provenance = _train(run.part(0, 0.97), parent, chosen)
    model = store_weights(run.part(0.97, 0.99), parent.model, weights)
    provenance |= {"preset": preset, "settings": msgspec.to_builtins(chosen)}
    with run.writing():
        model.name = find_free_name(lock_project(run.project), name)
        model.save()
        lineage: dict[str, Any] = {"parent": parent, "job": run.job, "provenance": provenance}
        finish(trained := register_verifier(model, model.name, promote=False, **_asking(parent), **lineage))
    clear_work(run)
    return trained


def _train(run: Run, parent: Verifier, settings: Settings) -> tuple[Model, dict[str, Any]]:
    require_checked(run.project)
    if not parent.model.trainable:
        raise Refused(f"{parent} is only an endpoint, so it cannot be trained. Promote one with weights.")
    labelled = training_sets.claim_labels(run)
    last, rft = _fine_tune(run.part(0, 0.5), parent, labelled, settings)
    provenance = {"labels": len(labelled), "rft": rft, "libraries": last.libraries}
    if settings.dapo.steps:
        filtered, rft["validation_f1"] = _measure(run.part(0.5, 0.6), parent, last.model, labelled, settings)
        last, provenance["dapo"] = _reinforce(run.part(0.6, 1), parent, last, filtered, settings)
    return last.model, provenance


def _fine_tune(
    run: Run, parent: Verifier, labelled: list[Labelled], settings: Settings
) -> tuple[Trained, dict[str, Any]]:
    acceptance = training_sets.top_up_samples(run.part(0, 0.4), parent, labelled, settings.rft)
    kept = training_sets.load_samples(parent, settings.rft.keep)
    missed = [row.key for row in labelled if row.key not in kept]
    for tally in acceptance:
        line = "{source}{0}: {matched:,} of {drawn:,} samples matched their label, and {kept:,} were kept."
        run.log(line.format(" with hints" * tally["hinted"], **tally))
    run.log(f"{len(missed):,} of {len(labelled):,} labels gave no sample.")
    if not (examples := build_examples(parent.spec(), labelled, kept)):
        # A retry may come with a teacher that is reachable again, or with more labels.
        run.job.checkpoint = {key: run.job.checkpoint[key] for key in run.job.checkpoint.keys() & {"parent"}}
        run.save()
        raise NoSignal(
            f"No sample matched any of the {len(labelled):,} labels, so there is nothing to train on. "
            "Name a stronger model as a teacher, or check that the verifier's outputs hold a verdict."
        )
    plan = SupervisedRun(parent.model.local_spec(), examples, "", settings)
    trained = train_in_job(run.part(0.4, 1), plan, "rft")
    findings = {"acceptance": acceptance, "no_sample": len(missed), "no_sample_solutions": missed[:LISTED]}
    return trained, findings | _count(trained)


def _measure(
    run: Run, parent: Verifier, model: Model, labelled: list[Labelled], settings: Settings
) -> tuple[Filtered, float | None]:
    """DAPO's prompts and the F1 after RFT. A later attempt with the same labels finds them kept."""
    digest = blake2b(msgspec.json.encode([(row.key, row.label, row.ambiguous) for row in labelled]))
    path = Path(model.adapter or model.name).with_name(f"measured-{digest.hexdigest()[:16]}.json")
    if not path.exists():
        spec, held_out = parent.spec(), measuring_labels(run.project, Split.VALIDATION)
        records = [row.record for row in read_labelled(held_out)]

        def show(start: float, stage: str) -> Any:
            return lambda done, total: run.progress(start + done / total / 2, stage)

        with open_unregistered(run, model) as engine:
            scored = records and evaluate(engine, spec, records, progress=show(0, "Evaluating after RFT"))
            filtered = build_questions(
                engine, spec, labelled, settings.dapo, show(0.5, "Finding trivial cases")
            )
        write_whole(path, (filtered, scored.report.processbench_f1 if scored else None))
    return msgspec.json.decode(path.read_bytes(), type=tuple[Filtered, float | None])


def _reinforce(
    run: Run, parent: Verifier, start: Trained, filtered: Filtered, settings: Settings
) -> tuple[Trained, dict[str, Any]]:
    findings = {"ambiguous": filtered.ambiguous, "trivial": filtered.trivial}
    run.log(f"DAPO leaves out {filtered.ambiguous:,} ambiguous and {filtered.trivial:,} trivial cases.")
    plan = ReinforcedRun(start.model, filtered.questions, FIRST_ERROR, parent.spec().sampling, "", settings)
    try:
        if not filtered.questions:
            raise NoSignal("There is no learning signal: every case is ambiguous or trivial.")
        trained = train_in_job(run, plan, "dapo")
    except NoSignal as flat:
        note = f"{flat} The result is the model after RFT."
        run.log(note)
        return start, findings | {"rows": 0, "left_out": 0, "steps": 0, "note": note}
    return trained, findings | _count(trained)


def _count(trained: Trained) -> dict[str, Any]:
    return {name: getattr(trained, name) for name in ("rows", "left_out", "steps", "note")}
