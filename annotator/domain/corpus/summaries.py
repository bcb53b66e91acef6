"""Turning raw traces into steps, and redoing a summary as a new version."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any
from uuid import UUID

import msgspec
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Count, Q, QuerySet

from annotator.domain.bounds import check_range
from annotator.domain.corpus.quotas import draw_solutions
from annotator.domain.errors import Conflict, NotFound, Refused
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.labeling import cases
from annotator.domain.verifiers.engines import open_model
from annotator.models.corpus import Solution
from annotator.models.jobs import Job
from annotator.models.labeling import Assignment, Case
from annotator.models.people import Project
from annotator.models.rounds import Round
from annotator.models.traces import Summary
from annotator.models.verifiers import LanguageModel
from learning import summaries
from learning.records import hash_solution, make_storable
from learning.types import MisstepError, Sampling

# The first batch is small, so that a model that cannot summarize is found out before it costs much.
FIRST_BATCH, BATCH = 32, 1024
FAULTS: dict[str, str] = {
    **{str(fault): text for fault, text in summaries.FAULTS.items()},
    "withdrawn": "Its summary was withdrawn, and no new one is written yet.",
    "unchanged": "The new summary was the same as an earlier one.",
}
STATES = {
    "passed": Q(fault=""),
    "set_aside": ~Q(fault=""),
    "faithful": Q(faithful=True),
    "unfaithful": Q(faithful=False),
}


def raw_traces(solutions: QuerySet[Solution]) -> QuerySet[Solution]:
    return solutions.filter(step_count=0, retired=False, problem__contaminated=False)


def set_aside(project: Project) -> QuerySet[Summary]:
    return project.summaries.exclude(fault="")


def list_summaries(project: Project, state: str = "") -> QuerySet[Summary]:
    if state and state not in STATES:
        raise Refused(f"The state is one of {', '.join(STATES)}.", field="state")
    rows = project.summaries.filter(STATES.get(state, Q())).select_related("solution__problem", "model")
    return rows.defer("solution__trace", "solution__problem__reference_solution")


def count_traces(project: Project) -> dict[str, int]:
    counts = project.summaries.aggregate(
        summarized=Count("pk", filter=Q(fault="", version=1)), set_aside=Count("pk", filter=~Q(fault=""))
    )
    return {"waiting": raw_traces(project.solutions.all()).count(), **counts}


def start_summaries(
    model: LanguageModel,
    *,
    limit: int | None = None,
    split: str = "",
    retry: bool = False,
    attempts: int = summaries.ATTEMPTS,
    max_tokens: int = summaries.SAMPLING.max_tokens,
    by: User | None = None,
    **limits: Any,
) -> Job:
    """Summarize the waiting traces or, with `retry`, those that were set aside.

    `limit` draws that many at random. `limits` are the job's `token_cap` and `pilot`.
    """
    check_range(attempts, 1, 10, field="attempts")
    check_range(max_tokens, 1, 10**6, field="max_tokens")
    check_range(limit, 1, 10**9, field="limit")
    if not _wanted(model.project, split, retry).exists():
        place = f" in the {split} split" if split else ""
        raise Conflict(f"No trace{place} {'was set aside' if retry else 'is waiting for a summary'}.")
    options: dict[str, Any] = {
        "limit": limit,
        "split": split,
        "retry": retry,
        "attempts": attempts,
        "max_tokens": max_tokens,
    }
    return jobs.enqueue(
        summarize_pool,
        model.project,
        kind="summarize",
        queue=model.queue,
        by=by,
        **limits,
        model_id=model.pk,
        **options,
    )


def _wanted(project: Project, split: str, retry: bool) -> QuerySet[Solution]:
    solutions = project.solutions.filter(problem__split=split) if split else project.solutions.all()
    return solutions.filter(pk__in=set_aside(project).values("solution")) if retry else raw_traces(solutions)


def summarize_pool(
    run: Run, model_id: int, limit: int | None, split: str, retry: bool, attempts: int, max_tokens: int
) -> dict[str, Any]:
    done = run.job.summaries.count()
    left = _wanted(run.project, split, retry).exclude(summaries__job=run.job)
    ids = (
        draw_solutions(left, max(limit - done, 0), run.job.pk)
        if limit
        else list(left.values_list("pk", flat=True))
    )
    sampling = msgspec.structs.replace(summaries.SAMPLING, max_tokens=max_tokens)
    model = LanguageModel.objects.get(pk=model_id)
    _write_summaries(run.part(done / max(done + len(ids), 1), 1), ids, model, sampling, attempts)
    faults = Counter(dict(run.job.summaries.values_list("fault").annotate(Count("pk"))))
    passed = faults.pop("", 0)
    reasons = {FAULTS[fault]: count for fault, count in faults.most_common()}
    return {"model": model.name, "summarized": passed, "set_aside": faults.total(), "faults": reasons}


def summarize_candidates(run: Run, solution_ids: Sequence[int], model: LanguageModel) -> list[int]:
    """Summarize those of a round's candidates that need it. Returns the ones that have steps, in order."""
    candidates = run.project.solutions.filter(pk__in=solution_ids)
    _write_summaries(run, list(raw_traces(candidates).values_list("pk", flat=True)), model)
    ready = set(candidates.filter(step_count__gt=0, retired=False).values_list("pk", flat=True))
    return [solution_id for solution_id in solution_ids if solution_id in ready]


def is_summary(solution: Solution) -> bool:
    return solution.summaries.filter(fault="").exists()


def find_summary(project: Project, solution_id: int) -> Summary:
    """A solution's summary or, where none has passed, the record of its failure."""
    rows = project.summaries.filter(solution_id=solution_id).select_related("solution__problem", "model")
    if summary := rows.order_by("fault").first():
        return summary
    raise NotFound(f"Solution {solution_id} has not been summarized.")


@transaction.atomic
def redo_summary(solution: Solution, reason: str, by: User | None = None) -> Job:
    """Retire a summary now, and have a new version written. Its answers and label stay with the old steps."""
    summary = solution.summaries.filter(fault="").select_related("model").first()
    if summary is None:
        raise Conflict(f"Solution {solution.pk} has no summary to redo.")
    if not reason.strip():
        raise Refused("Say what is wrong with the summary. The model is told.", field="reason")
    reason = make_storable(reason.strip())
    cases.exclude_solution(solution, f"Its summary is being redone: {reason}")
    # Conditional, so that two reviewers at once start one job.
    if not Solution.objects.filter(pk=solution.pk, retired=False).update(retired=True):
        raise Conflict("This summary has already been withdrawn.")
    model = summary.model
    job = jobs.enqueue(
        write_again,
        solution.project,
        kind="summarize",
        queue=model.queue,
        by=by,
        model_id=model.pk,
        solution_id=solution.pk,
    )
    # On record as set aside until the job ends, so that one that fails leaves the trace there to retry.
    Summary.objects.create(
        project=solution.project,
        solution=solution,
        model=model,
        job=job,
        version=summary.version + 1,
        attempts=0,
        complaint=reason,
        fault="withdrawn",
    )
    return job


def redo_flagged_summary(case: Case) -> Job | None:
    """Experts' reports redo a first version at once. A later one waits for a reviewer: it may be the problem."""
    if case.solution.retired or not case.solution.summaries.filter(fault="", version=1).exists():
        return None
    notes = case.assignments.filter(state=Assignment.State.BROKEN).values_list("note", flat=True)
    return redo_summary(case.solution, " ".join(notes).strip() or "Experts reported it as broken.")


def write_again(run: Run, model_id: int, solution_id: int) -> dict[str, Any]:
    _write_summaries(run, [solution_id], LanguageModel.objects.get(pk=model_id))
    if failure := set_aside(run.project).filter(solution_id=solution_id).first():
        raise MisstepError(f"The trace is set aside. {FAULTS[failure.fault]}")
    return {"summarized": 1, "set_aside": 0, "solution": Solution.objects.get(replaces=solution_id).pk}


def _write_summaries(
    run: Run,
    ids: Sequence[int],
    model: LanguageModel,
    sampling: Sampling = summaries.SAMPLING,
    attempts: int = summaries.ATTEMPTS,
) -> None:
    if not ids:
        return
    starts = [0, *range(FIRST_BATCH, len(ids), BATCH), len(ids)]
    outcomes: Counter[str | None] = Counter()
    with open_model(run, model, len(ids)) as engine:
        for start, end in pairwise(starts):
            batch = (
                Solution.objects.filter(replacement=None).select_related("problem").in_bulk(ids[start:end])
            )
            complaints = dict(
                set_aside(run.project).filter(solution__in=batch).values_list("solution", "complaint")
            )
            traces = ((pk, read_trace(solution, complaints.get(pk, ""))) for pk, solution in batch.items())
            # A trace that is tried again must not get the draws that failed it before.
            first = run.job.pk * attempts if complaints else 0
            for pk, summary in summaries.summarize(engine, traces, sampling, attempts, first):
                with run.writing():
                    _store(run.job, model, batch[pk], summary)
                outcomes[summary.fault] += 1
                run.progress(outcomes.total() / len(ids), "Summarizing traces")
            _stop_if_hopeless(model, outcomes, len(ids) - end)


def _stop_if_hopeless(model: LanguageModel, outcomes: Counter[str | None], left: int) -> None:
    tried = Counter({fault: count for fault, count in outcomes.items() if fault != "unfinished"})
    if left and not tried[None] and tried.total() >= FIRST_BATCH // 2:
        fault = str(tried.most_common(1)[0][0])
        raise MisstepError(
            f"None of the first {tried.total()} summaries by {model} passed the checks, so the other "
            f"{left:,} traces were left alone. Most often: {FAULTS[fault]}"
        )


def read_trace(solution: Solution, complaint: str = "") -> summaries.Trace:
    return summaries.read_trace(solution.problem.statement, solution.trace, solution.final_answer, complaint)


def _store(job: Job, model: LanguageModel, solution: Solution, summary: summaries.Summary) -> None:
    # Two jobs may summarize one trace. The lock lets the second see that the first has.
    row = Solution.objects.select_for_update(no_key=True).only("step_count").get(pk=solution.pk)
    if row.step_count != solution.step_count or Solution.objects.filter(replaces=row).exists():
        return
    record = solution.summaries.exclude(fault="").first() or Summary(project=job.project, solution=solution)
    record.model, record.job, record.attempts = model, job, summary.attempts
    steps = [make_storable(step) for step in summary.steps]
    digest = UUID(bytes=hash_solution(solution.problem.statement, steps))
    earlier = solution.step_count and (
        steps == solution.steps or solution.problem.solutions.filter(digest=digest).exists()
    )
    record.fault = summary.fault or ("unchanged" if earlier else "")
    record.rejected_text = make_storable(summary.text) if record.fault else ""
    if record.fault:
        Solution.objects.filter(pk=row.pk).update(retired=True)
    elif solution.step_count:
        record.solution = _add_version(solution, steps, digest)
    else:
        Solution.objects.filter(pk=row.pk).update(steps=steps, step_count=len(steps), retired=False)
    record.save()


def _add_version(old: Solution, steps: list[str], digest: UUID) -> Solution:
    """A copy with other steps. It takes the old one's place in a round that is still being labelled."""
    new = Solution.objects.get(pk=old.pk)
    new.pk, new._state.adding = None, True
    new.steps, new.step_count, new.digest, new.replaces, new.retired = steps, len(steps), digest, old, False
    new.save()
    old.rollouts.update(solution=new)
    rounds = Round.objects.select_for_update(no_key=True, of=["self"])
    if round := rounds.filter(state=Round.State.ANNOTATING, paused=False, cases__solution=old).first():
        cases.open_cases(round, [cases.Pick(new.pk, round.cases.get(solution=old).reason)])
    return new
