"""The data that training may see. Each set is built afresh from current labels and splits."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial
from typing import Any

import msgspec
from django.db.models import F, QuerySet

from annotator.domain.jobs.runs import Run
from annotator.domain.verifiers.engines import open_model, open_verifier
from annotator.domain.verifiers.verifiers import find_model
from annotator.models.corpus import Problem, Solution, Split
from annotator.models.labeling import Label
from annotator.models.people import Project
from annotator.models.verifiers import KeptSample, Verifier
from learning.records import make_storable
from learning.training.rft import Acceptance, Labelled, Source, gather_samples
from learning.training.settings import Rft


def trainable_solutions(project: Project) -> QuerySet[Solution]:
    return project.solutions.filter(problem__split=Split.TRAIN, problem__contaminated=False, retired=False)


def trainable_labels(project: Project) -> QuerySet[Label]:
    return project.labels.filter(current=True, solution__in=trainable_solutions(project))


def mark_trained_on(problems: Collection[int] | QuerySet[Any]) -> None:
    """No marked problem can be held out. Read the rows to train on after this, and only marked ones."""
    unmarked = Problem.objects.filter(split=Split.TRAIN, contaminated=False, trained_on=False)
    unmarked.filter(pk__in=problems).update(trained_on=True)


def claim_problems(run: Run, problems: Collection[int] | QuerySet[Any]) -> None:
    with run.writing():
        mark_trained_on(problems)


def claim_labels(run: Run) -> list[Labelled]:
    """Labels that arrive after a job's first attempt wait for the next job, so that checkpoints stay valid."""
    labels = trainable_labels(run.project)
    if "last_label" not in run.job.checkpoint and (last := labels.order_by("pk").last()):
        run.save(last_label=last.pk)
    labels = labels.filter(pk__lte=run.job.checkpoint.get("last_label", 0))
    claim_problems(run, labels.values("solution__problem"))
    rows = labels.filter(solution__problem__trained_on=True).select_related("solution__problem")
    return [
        Labelled(
            label.solution_id, label.solution.spec(), label.first_error, label.explanation, label.ambiguous
        )
        for label in rows.defer("solution__trace").order_by("solution_id").iterator()
    ]


def list_samples(verifier: Verifier) -> QuerySet[KeptSample]:
    """The cumulative set for the verifier's prompt, less the samples whose label has been corrected since."""
    return KeptSample.objects.filter(
        solution__in=trainable_solutions(verifier.project),
        solution__labels__current=True,
        solution__labels__first_error=F("verdict"),
        asking=verifier.asking_key,
    ).order_by("pk")


def load_samples(verifier: Verifier, most: int) -> dict[int, list[str]]:
    kept = defaultdict(list)
    for solution_id, text in list_samples(verifier).values_list("solution", "text").iterator():
        kept[solution_id].append(text)
    return {solution_id: texts[:most] for solution_id, texts in kept.items()}


def top_up_samples(
    run: Run, verifier: Verifier, labelled: list[Labelled], settings: Rft
) -> list[dict[str, Any]]:
    """Sample for the labels that lack samples, once a job. The report has each source's acceptance."""

    def keep(row: Labelled, texts: list[str], tally: Acceptance) -> None:
        fields = {
            "solution_id": row.key,
            "asking": verifier.asking_key,
            "verdict": row.label,
            "source": tally.source,
            "hinted": tally.hinted,
        }
        with run.writing():
            KeptSample.objects.bulk_create(KeptSample(text=make_storable(text), **fields) for text in texts)

    if "acceptance" not in run.job.checkpoint:
        kept = load_samples(verifier, settings.keep)
        planned = settings.samples * sum(len(kept.get(row.key, ())) < settings.keep for row in labelled)
        teachers = [find_model(run.project, name) for name in settings.teachers]
        sources = [Source(verifier.name, partial(open_verifier, run, verifier, planned))]
        sources += [Source(model.name, partial(open_model, run, model, planned)) for model in teachers]
        report = gather_samples(
            sources,
            verifier.spec(),
            labelled,
            kept,
            settings,
            keep,
            lambda done, total: run.progress(done / total, "Sampling verifications for RFT"),
        )
        run.save(acceptance=msgspec.to_builtins(report))
    return run.job.checkpoint["acceptance"]
