"""Measuring a verifier on a split's labels."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet

from annotator.domain.errors import Refused
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.labeling.records import read_labelled, standing_labels
from annotator.domain.verifiers.engines import keep_loaded, open_verifier
from annotator.domain.verifiers.verifications import vary_reference
from annotator.models.jobs import Job
from annotator.models.labeling import Label
from annotator.models.people import Project
from annotator.models.verifications import Evaluation
from annotator.models.verifiers import Verifier
from learning import evaluation
from learning.metrics import Judged
from learning.prompts import check_template

REFERENCES: dict[str, list[bool | None]] = {
    "": [None],
    "without": [False],
    "with": [True],
    "both": [False, True],
}
"""Whether each pass shows the reference. The first leaves it as the verifier was registered."""


def start_evaluation(
    verifier: Verifier,
    by: User | None,
    *,
    split: str = "bench",
    reference: str = "",
    samples: int = evaluation.SAMPLES,
    exhaustive: bool = False,
    **limits: Any,
) -> Job:
    """`limits` are the job's `token_cap` and `pilot`."""
    if verifier.kind != Verifier.Kind.OPV:
        raise Refused(f"{verifier} names no step, so first-error labels cannot measure it.", field="verifier")
    if not measuring_labels(verifier.project, split).exists():
        raise Refused(
            f"The {split} split has no labels yet. Import some, or run a round on it.", field="split"
        )
    check_template(verifier.prompt, with_reference=True in REFERENCES[reference])
    params: dict[str, Any] = {
        "split": split,
        "reference": reference,
        "samples": samples,
        "exhaustive": exhaustive,
    }
    return jobs.enqueue(
        perform_evaluation,
        verifier.project,
        kind="evaluate",
        queue=verifier.model.queue,
        by=by,
        verifier_id=verifier.pk,
        **params,
        **limits,
    )


def perform_evaluation(
    run: Run, verifier_id: int, split: str, reference: str, **options: Any
) -> dict[str, Any]:
    verifier = Verifier.objects.select_related("model").get(pk=verifier_id)
    passes = REFERENCES[reference]
    with keep_loaded(verifier.model):
        for i, shown in enumerate(passes):
            evaluate_verifier(
                run.part(i / len(passes), (i + 1) / len(passes)), verifier, split, shown, **options
            )
    reports = list(run.job.evaluations.order_by("with_reference").values_list("report", flat=True))
    if not reports:
        raise Refused(f"The {split} split has no labels left.")
    both = {"with_reference": reports[1]} if len(reports) > 1 else {}
    return {"verifier": verifier.name, "split": split, **reports[0], **both}


def evaluate_verifier(
    run: Run,
    verifier: Verifier,
    split: str,
    with_reference: bool | None = None,
    samples: int = evaluation.SAMPLES,
    exhaustive: bool = False,
) -> list[Judged]:
    """Store the verifier's scores on the split's current labels, and return its rows in a fixed order."""
    labelled = {row.solution_id: row.record for row in read_labelled(measuring_labels(run.project, split))}
    if not labelled:
        return []
    spec, stage = vary_reference(verifier, with_reference), f"Evaluating {verifier} on {split}"
    with open_verifier(run, verifier, samples * len(labelled)) as engine:
        result = evaluation.evaluate(
            engine,
            spec,
            list(labelled.values()),
            samples=samples,
            exhaustive=exhaustive,
            progress=lambda done, total: run.progress(done / total, stage),
        )
    with run.writing():
        run.job.evaluations.update_or_create(
            verifier=verifier,
            split=split,
            with_reference=spec.with_reference,
            defaults={
                "report": result.summarize(),
                "solution_ids": list(labelled),
                "labels": [row.label for row in result.rows],
                "predictions": [row.prediction for row in result.rows],
            },
        )
    return result.rows


def measuring_labels(project: Project, split: str) -> QuerySet[Label]:
    """A held-out twin of a problem that was trained on would flatter the verifier, so it does not count."""
    return standing_labels(project, split=split).filter(solution__problem__contaminated=False)


def list_evaluations(project: Project) -> QuerySet[Evaluation]:
    """Newest first, without the rows behind each report."""
    evaluations = Evaluation.objects.filter(verifier__project=project).select_related("verifier")
    return evaluations.defer("solution_ids", "labels", "predictions").order_by("-pk")
