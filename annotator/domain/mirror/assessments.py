"""Measuring a verifier on final answers, choosing its τ, and promoting it."""

from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from annotator.domain.bounds import check_range
from annotator.domain.errors import Conflict, NotFound
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.verifiers.engines import open_verifier
from annotator.domain.verifiers.verifications import vary_reference
from annotator.domain.verifiers.verifiers import promote_verifier
from annotator.domain.verifiers.votings import read_problems
from annotator.models.corpus import Split
from annotator.models.jobs import Job
from annotator.models.mirror import Assessment
from annotator.models.people import Project
from annotator.models.verifiers import Verifier
from learning import answering
from learning.mirror.abstention import Poll, choose_tau, compare_votings
from learning.mirror.balance import measure_sides
from learning.sampling import MOST_SAMPLES
from learning.voting import BETA, Election

PROBLEMS = 1000
NOTHING_TO_ASSESS = "No validation problem has several graded solutions. Sample some for the held-out splits."


def can_assess(project: Project) -> bool:
    return read_problems(project, Split.VALIDATION, 1)[0] > 0


def start_assessment(
    verifier: Verifier,
    *,
    checks: int = answering.SAMPLES,
    beta: float | None = None,
    limit: int = PROBLEMS,
    by: User | None = None,
    **limits: Any,
) -> Job:
    """`limit` is the most problems to take from each of the validation and bench splits."""
    check_range(checks, 1, MOST_SAMPLES, field="checks")
    check_range(beta, 0, 10, field="beta")
    check_range(limit, 1, 20_000, field="limit")
    if not can_assess(verifier.project):
        raise Conflict(NOTHING_TO_ASSESS)
    options: dict[str, Any] = {
        "checks": checks,
        "beta": BETA[verifier.kind] if beta is None else beta,
        "limit": limit,
    }
    return jobs.enqueue(
        assess_verifier,
        verifier.project,
        kind="assess",
        queue=verifier.model.queue,
        by=by,
        verifier_id=verifier.pk,
        **options,
        **limits,
    )


def assess_verifier(run: Run, verifier_id: int, checks: int, beta: float, limit: int) -> dict[str, Any]:
    """Validation problems decide τ and promotion. Bench problems only report."""
    verifier = Verifier.objects.select_related("model").get(pk=verifier_id)
    splits = {split: read_problems(run.project, split, limit) for split in (Split.VALIDATION, Split.BENCH)}
    total, done = sum(problems for problems, _, _ in splits.values()), 0
    polls: dict[str, list[Poll]] = {split: [] for split in splits}
    verdicts: list[tuple[bool, int | None]] = []
    with open_verifier(
        run, verifier, checks * sum(solutions for _, solutions, _ in splits.values())
    ) as engine:
        for split, (_, _, problems) in splits.items():
            gradable = filter(answering.is_gradable, problems)
            for vote in answering.vote(
                engine, vary_reference(verifier, False), gradable, samples=checks, exhaustive=True
            ):
                right = vote.right or frozenset()
                polls[split].append(Poll(vote.ballots(), right))
                if split == Split.VALIDATION:
                    answered = [pair for pair in zip(vote.answers, vote.verdicts, strict=True) if pair[0]]
                    verdicts += [(answer in right, verdict) for answer, own in answered for verdict in own]
                run.progress((done := done + 1) / total, f"Checking {split} solutions")
    validation, bench = polls[Split.VALIDATION], polls[Split.BENCH]
    if not validation:
        raise Conflict(NOTHING_TO_ASSESS)
    found = {
        "verifier": verifier,
        "sides": msgspec.to_builtins(measure_sides(verdicts)),
        "beta": beta,
        "tau": choose_tau(Election("verifier", beta), validation),
        "comparison": msgspec.to_builtins(compare_votings(validation, bench, beta)) if bench else None,
    }
    with run.writing():
        assessment, _ = Assessment.objects.update_or_create(job=run.job, defaults=found)
        if not assessment.objection and not _has_current(verifier):
            promote_assessed(assessment)
    sides = assessment.accuracy
    return {
        "assessment": assessment.pk,
        "verifier": verifier.name,
        "on_right": sides.on_right,
        "on_wrong": sides.on_wrong,
        "objection": assessment.objection,
        "tau": assessment.tau,
        "promoted": assessment.promoted_at is not None,
    }


def _has_current(verifier: Verifier) -> bool:
    if verifier.kind == Verifier.Kind.OPV:
        return Project.objects.filter(pk=verifier.project_id, current_verifier__isnull=False).exists()
    return promoted(verifier.project) is not None


def promote_assessed(assessment: Assessment) -> None:
    if assessment.objection:
        raise Conflict(f"{assessment.verifier} cannot be promoted. {assessment.objection}")
    if assessment.verifier.kind == Verifier.Kind.OPV:
        promote_verifier(assessment.verifier)
    assessment.promoted_at = timezone.now()
    assessment.save(update_fields=["promoted_at"])


def promoted(project: Project) -> Assessment | None:
    """The project's Mirror verifier, with the β and τ to vote with."""
    mirrors = list_assessments(project).filter(verifier__kind=Verifier.Kind.MIRROR)
    return mirrors.exclude(promoted_at=None).order_by("promoted_at").last()


def list_assessments(project: Project) -> QuerySet[Assessment]:
    return Assessment.objects.filter(verifier__project=project).select_related("verifier")


def find_assessment(project: Project, assessment_id: int) -> Assessment:
    if found := list_assessments(project).filter(pk=assessment_id).first():
        return found
    raise NotFound(f"{project} has no assessment {assessment_id}.")


def is_current(assessment: Assessment) -> bool:
    verifier = assessment.verifier
    if verifier.kind == Verifier.Kind.OPV:
        return verifier.project.current_verifier_id == verifier.pk
    return assessment == promoted(verifier.project)
