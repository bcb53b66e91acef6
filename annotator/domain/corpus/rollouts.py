"""Sampling solutions into the pool."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Count, Q, QuerySet, Sum
from django.db.models.functions import Coalesce

from annotator.domain.bounds import check_range
from annotator.domain.corpus.corpus import add_records
from annotator.domain.errors import Conflict, Refused
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.people.people import lock_project
from annotator.domain.verifiers.engines import open_model
from annotator.models.corpus import Problem, Solution
from annotator.models.jobs import Job
from annotator.models.people import Project
from annotator.models.traces import Rollout
from annotator.models.verifiers import LanguageModel
from learning.answers import extract_answer
from learning.engines import complete
from learning.records import Record, hash_solution, make_storable, split_response
from learning.sampling import MOST_SAMPLES
from learning.solving import ask_for_solution, grade_completion, shows_problem
from learning.types import Completion, Sampling

SAMPLES = 8
SAMPLING = Sampling(max_tokens=16384)
PROBLEMS_A_WRITE = 64

Drawn = tuple[Problem, Sequence[Completion]]


@transaction.atomic
def start_sampling(
    model: LanguageModel,
    *,
    samples: int = SAMPLES,
    limit: int | None = None,
    split: str = "",
    subset: str = "",
    prompt: str = "",
    temperature: float = SAMPLING.temperature,
    max_tokens: int = SAMPLING.max_tokens,
    by: User | None = None,
    **limits: Any,
) -> Job:
    check_range(samples, 1, MOST_SAMPLES, field="samples")
    check_range(limit, 1, 10**9, field="limit")
    check_range(temperature, 0, 2, field="temperature")
    check_range(max_tokens, 1, 10**6, field="max_tokens")
    check_solving_prompt(prompt)
    if samples > 1 and not temperature:
        raise Refused("At temperature 0 every sample would be the same.", field="temperature")
    project = lock_project(model.project)
    if not _wanted(project, split, subset).exists():
        raise Conflict("There is no such problem to solve. Import problems, or widen the split and subset.")
    # Draws are seeded by their number, so a later job goes on from where the earlier ones ended.
    earlier = project.jobs.filter(kind="sample", params__model_id=model.pk).values_list(
        "params__samples", flat=True
    )
    return jobs.enqueue(
        sample_solutions,
        project,
        kind="sample",
        queue=model.queue,
        by=by,
        **limits,
        model_id=model.pk,
        samples=samples,
        first=sum(earlier),
        limit=limit,
        split=split,
        subset=subset,
        prompt=prompt,
        sampling={"temperature": temperature, "max_tokens": max_tokens},
    )


def check_solving_prompt(prompt: str) -> None:
    if not shows_problem(prompt):
        raise Refused("The prompt must hold {{problem}}, or the model sees no problem.", field="prompt")


def _wanted(project: Project, split: str, subset: str) -> QuerySet[Problem]:
    filters = {name: value for name, value in [("split", split), ("subset", subset)] if value}
    return project.problems.filter(contaminated=False, **filters)


def sample_solutions(
    run: Run,
    model_id: int,
    samples: int,
    first: int,
    limit: int | None,
    split: str,
    subset: str,
    prompt: str,
    sampling: dict[str, Any],
) -> dict[str, Any]:
    model = LanguageModel.objects.get(pk=model_id)
    done = run.job.rollouts.values("problem").distinct().count()
    # A hash's order is a random one that stays the same when the job resumes.
    left = _wanted(run.project, split, subset).exclude(rollouts__job=run.job).order_by("digest")
    ids = list(left.values_list("pk", flat=True)[: limit and max(limit - done, 0)])
    prompts = ((problem, ask_for_solution(problem.statement, prompt)) for problem in _load(ids))
    unsaved: list[Drawn] = []

    def save() -> None:
        with run.writing():
            keep_rollouts(run.job, model, unsaved)
        unsaved.clear()

    with open_model(run, model, len(ids) * samples) as engine:
        try:
            for count, drawn in enumerate(
                complete(engine, prompts, Sampling(**sampling), samples, first), done + 1
            ):
                unsaved.append(drawn)
                run.progress(count / (done + len(ids)), "Sampling solutions")
                if len(unsaved) == PROBLEMS_A_WRITE:
                    save()
        finally:
            # What was paid for is kept at a token cap or a server's failure too.
            save()
    return {"model": model.name, **count_rollouts(run.job)}


def _load(ids: list[int]) -> Iterable[Problem]:
    stream = iter(ids)
    while batch := list(islice(stream, 1000)):
        yield from Problem.objects.filter(pk__in=batch).defer("reference_solution")


def keep_rollouts(job: Job, model: LanguageModel, drawn: Iterable[Drawn]) -> None:
    """Add finished outputs to the pool, graded, and count every draw."""
    records: dict[UUID, Record] = {}
    copies: Counter[tuple[int, UUID | None]] = Counter()
    for problem, completions in drawn:
        for completion in completions:
            digest = None
            if completion.finish == "stop" and (text := make_storable(completion.text).strip()):
                steps = split_response(text)
                digest = UUID(bytes=hash_solution(problem.statement, steps, text))
                correct = grade_completion(completion, problem.reference_answer)
                records[digest] = Record(
                    problem=problem.statement,
                    steps=steps,
                    response=text,
                    generator=model.name,
                    final_answer=extract_answer(text) or "",
                    final_answer_correct=correct,
                )
            copies[problem.pk, digest] += 1
    add_records(job.project, records.values(), source=f"Sampled from {model.name}")
    solutions = Solution.objects.filter(problem__in={problem for problem, _ in copies}, digest__in=records)
    ids: dict[UUID | None, int] = dict(solutions.values_list("digest", "pk"))
    counts = Counter(
        {(problem, ids[digest] if digest else None): n for (problem, digest), n in copies.items()}
    )
    # RL comes back to a problem in later steps.
    earlier = job.rollouts.filter(problem__in={problem for problem, _ in copies})
    counts.update(
        {
            (problem, solution): n
            for problem, solution, n in earlier.values_list("problem", "solution", "copies")
        }
    )
    earlier.delete()
    Rollout.objects.bulk_create(
        Rollout(job=job, problem_id=problem, solution_id=solution, copies=n)
        for (problem, solution), n in counts.items()
    )


def count_rollouts(job: Job) -> dict[str, int]:
    def draws(**condition: Any) -> Coalesce:
        return Coalesce(Sum("copies", filter=Q(**condition)), 0)

    return job.rollouts.aggregate(
        problems=Count("problem", distinct=True),
        drawn=draws(),
        distinct=Count("solution"),
        right=draws(solution__final_answer_correct=True),
        wrong=draws(solution__final_answer_correct=False),
        ungraded=draws(solution__isnull=False, solution__final_answer_correct__isnull=True),
        unfinished=draws(solution__isnull=True),
    )
