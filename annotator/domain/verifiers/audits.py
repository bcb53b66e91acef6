"""Auditing the training split with a verifier, and having experts check a sample of what it flags."""

import random
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any
from uuid import uuid4

import msgspec
from django.contrib.auth.models import User
from django.db.models import Exists, F, Max, OuterRef, QuerySet, Subquery

from annotator.domain.corpus.decontamination import require_checked
from annotator.domain.downloads import Download
from annotator.domain.errors import NotFound, Refused
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.labeling.cases import queueable
from annotator.domain.labeling.records import name_solution, to_record
from annotator.domain.rounds import rounds
from annotator.domain.verifiers.engines import open_verifier
from annotator.domain.verifiers.scoring import load_solutions
from annotator.models.corpus import Solution, Split
from annotator.models.jobs import Job
from annotator.models.labeling import Label
from annotator.models.people import Project
from annotator.models.verifications import Finding
from annotator.models.verifiers import Verifier
from learning import auditing, types
from learning.records import MEDIA_TYPES, Record, encode_lines

BATCH = 200
EXPERT_SAMPLE = 50


def start_audit(
    verifier: Verifier,
    by: User | None,
    *,
    subset: str = "",
    generator: str = "",
    expert_sample: int = EXPERT_SAMPLE,
    samples: int = auditing.SAMPLES,
    exhaustive: bool = False,
    **limits: Any,
) -> Job:
    """`limits` are the job's `token_cap` and `pilot`."""
    last = _narrow(verifier.project, subset, generator).filter(retired=False).aggregate(id=Max("pk"))["id"]
    if last is None:
        raise Refused("The training split has no solution with steps that matches.")
    return jobs.enqueue(
        perform_audit,
        verifier.project,
        kind="audit",
        queue=verifier.model.queue,
        by=by,
        verifier_id=verifier.pk,
        scope={"subset": subset, "generator": generator, "last": last},
        expert_sample=expert_sample,
        samples=samples,
        exhaustive=exhaustive,
        **limits,
    )


def perform_audit(
    run: Run, verifier_id: int, scope: dict[str, Any], expert_sample: int, samples: int, exhaustive: bool
) -> None:
    verifier = Verifier.objects.select_related("model").get(pk=verifier_id)
    done, after = run.job.checkpoint.get("done", 0), run.job.checkpoint.get("after", 0)
    left = _list_audited(run.job).filter(pk__gt=after)
    total = done + left.count()
    with open_verifier(run, verifier, samples * (total - done)) as engine:
        findings = auditing.audit(
            engine, verifier.spec(), _stream(left), samples=samples, exhaustive=exhaustive, resumed=done > 0
        )
        while batch := list(islice(findings, BATCH)):
            done += len(batch)
            with run.writing():
                Finding.objects.bulk_create(
                    Finding(
                        job=run.job, solution_id=pk, flagged=one.flagged, step=one.step, reason=one.reason
                    )
                    for pk, one in batch
                    if one.status != "passed"
                )
                run.save(done=done, after=batch[-1][0])
            run.progress(done / total, "Auditing")
    flagged = list(run.job.findings.filter(flagged=True).order_by("pk").values_list("solution_id", flat=True))
    sample = random.Random(run.job.pk).sample(flagged, min(expert_sample, len(flagged)))
    with run.writing():
        run.job.findings.filter(solution_id__in=sample).update(checked=True)
        unlabelled = queueable(Solution.objects.filter(pk__in=sample)).exists()
        round = rounds.launch_chosen(run.project, sample, run.job.created_by) if unlabelled else None
        run.succeed(
            {
                "verifier": verifier.name,
                "solutions": done,
                "flagged": len(flagged),
                "unverified": run.job.findings.filter(flagged=False).count(),
                "expert_sample": len(sample),
                "round": round.number if round else None,
            }
        )


def report_audit(job: Job) -> dict[str, Any]:
    """The result, with the error rate by the labels that the sample has so far."""
    result = jobs.require_result(job)
    labels = list_findings(job).filter(checked=True).values_list("label", flat=True)
    checked = [label for label in labels if label is not None]
    confirmed = sum(label != types.CORRECT for label in checked)
    rate = auditing.estimate_error_rate(result["solutions"], result["flagged"], len(checked), confirmed)
    return result | {
        "flagged_share": 100 * result["flagged"] / max(1, result["solutions"]),
        "checked": len(checked),
        "confirmed": confirmed,
        "error_rate": msgspec.to_builtins(rate),
    }


def list_findings(job: Job) -> QuerySet[Any]:
    label = Label.objects.filter(solution=OuterRef("solution"), current=True).values("first_error")
    findings = job.findings.annotate(label=Subquery(label), external_id=F("solution__external_id"))
    return findings.order_by("solution_id")


def export_audit(job: Job, name: str) -> Download:
    """`findings` or `cleaned`."""
    exports: dict[str, Callable[[Job], Iterator[Any]]] = {
        "findings": _export_findings,
        "cleaned": _export_cleaned,
    }
    if name not in exports:
        raise NotFound(f"An audit has findings.jsonl and cleaned.jsonl, and no {name}.jsonl.")
    jobs.require_result(job)
    if name == "cleaned":
        require_checked(job.project)
    # Labels and references may change after the audit, so no two downloads are taken to be the same.
    return Download(
        f"audit-{job.pk}-{name}.jsonl",
        MEDIA_TYPES["jsonl"],
        uuid4().hex,
        lambda: encode_lines(exports[name](job)),
    )


def _export_findings(job: Job) -> Iterator[dict[str, Any]]:
    rows = list_findings(job).values_list("external_id", "solution_id", "flagged", "step", "reason", "label")
    return (
        {"id": name or name_solution(pk), "flagged": flagged, "step": step, "reason": reason, "label": label}
        for name, pk, flagged, step, reason, label in rows.iterator()
    )


def _export_cleaned(job: Job) -> Iterator[Record]:
    """The audited solutions that were not flagged."""
    flagged = job.findings.filter(solution=OuterRef("pk"), flagged=True)
    kept = _list_audited(job).filter(~Exists(flagged)).select_related("problem").order_by("pk")
    return map(to_record, kept.iterator(chunk_size=BATCH))


def _narrow(project: Project, subset: str, generator: str) -> QuerySet[Solution]:
    given = {"problem__subset": subset, "generator": generator}
    filters = {name: value for name, value in given.items() if value}
    return project.solutions.filter(
        problem__split=Split.TRAIN, problem__contaminated=False, step_count__gt=0, **filters
    )


def _list_audited(job: Job) -> QuerySet[Solution]:
    scope = job.params["scope"]
    return _narrow(job.project, scope["subset"], scope["generator"]).filter(
        pk__lte=scope["last"], retired=False
    )


def _stream(solutions: QuerySet[Solution]) -> Iterator[tuple[int, types.Solution]]:
    ids = [0]
    while ids := list(solutions.filter(pk__gt=ids[-1]).order_by("pk").values_list("pk", flat=True)[:BATCH]):
        yield from sorted(load_solutions(ids).items())
