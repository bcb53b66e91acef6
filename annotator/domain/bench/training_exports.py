"""The train split's labels in TRL's dataset formats, for training elsewhere."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.db.models import Max, QuerySet

from annotator.domain.bench.exports import check_format, fingerprint_labels
from annotator.domain.corpus import decontamination
from annotator.domain.downloads import Download, make_etag
from annotator.domain.labeling.records import read_labelled
from annotator.domain.training.training_sets import list_samples, mark_trained_on, trainable_labels
from annotator.models.labeling import Label
from annotator.models.people import Project
from annotator.models.verifiers import KeptSample, Verifier
from learning import types
from learning.prompts import render_prompt
from learning.records import MEDIA_TYPES, Record, encode_lines
from learning.records.writers import batch

SHAPES = ("prompt-completion", "stepwise")


def export_training_set(project: Project, shape: str, subset: str = "") -> Download:
    """Reading it marks its problems as trained on, so none of them can be held out later."""
    check_format(shape, SHAPES)
    decontamination.require_checked(project)
    labels = trainable_labels(project)
    labels = labels.filter(solution__problem__subset=subset) if subset else labels
    last_sample = KeptSample.objects.filter(solution__project=project).aggregate(last=Max("pk"))["last"]
    return Download(
        f"{project.slug}-{shape}.jsonl",
        MEDIA_TYPES["jsonl"],
        make_etag(shape, project.current_verifier_id, last_sample, *fingerprint_labels(project, labels)),
        lambda: encode_lines(_write_rows(project, labels, shape)),
    )


def _write_rows(project: Project, labels: QuerySet[Label], shape: str) -> Iterator[dict[str, Any]]:
    mark_trained_on(labels.values("solution__problem"))
    labelled = read_labelled(labels.filter(solution__problem__trained_on=True))
    if shape == "stepwise":
        yield from (_supervise_steps(each.record) for each in labelled)
        return
    current = project.current_verifier
    asked = {"prompt": current.prompt, "with_reference": current.with_reference} if current else {}
    verifier = types.Verifier(types.Model(""), **asked)  # type: ignore[arg-type]
    for chunk in batch(labelled):
        samples = _read_samples(current, [each.solution_id for each in chunk])
        for each in chunk:
            prompt = render_prompt(verifier, each.record.to_solution())
            for source, text in samples.get(each.solution_id) or [("label", _state_label(each.record))]:
                completion = [{"role": "assistant", "content": text}]
                yield {"id": each.record.id, "prompt": prompt, "completion": completion, "source": source}


def _supervise_steps(record: Record) -> dict[str, Any]:
    """Nobody judged the steps after the first wrong one, so they are left out."""
    steps = record.steps if record.label in (None, types.CORRECT) else record.steps[: (record.label or 0) + 1]
    labels = [place != record.label for place in range(len(steps))]
    return {"id": record.id, "prompt": record.problem, "completions": steps, "labels": labels}


def _state_label(record: Record) -> str:
    return f"{record.explanation}\n\n\\boxed{{{record.label}}}".lstrip()


def _read_samples(verifier: Verifier | None, solution_ids: list[int]) -> dict[int, list[tuple[str, str]]]:
    kept = list_samples(verifier).filter(solution__in=solution_ids) if verifier else KeptSample.objects.none()
    samples = defaultdict(list)
    for solution, text in kept.values_list("solution", "text"):
        samples[solution].append(("verification", text))
    return samples
