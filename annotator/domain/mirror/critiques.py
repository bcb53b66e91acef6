"""Synthesizing critiques, and the training rows that they make."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Count, Exists, OuterRef, QuerySet

from annotator.domain.bounds import check_range
from annotator.domain.corpus.decontamination import require_checked
from annotator.domain.downloads import Download, make_etag
from annotator.domain.errors import Conflict, NotFound, Refused, parse_field
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.training.training_sets import mark_trained_on, trainable_solutions
from annotator.domain.verifiers.engines import open_model
from annotator.models.corpus import Problem, Solution, Split
from annotator.models.mirror import Critique, CritiqueSet
from annotator.models.people import Project
from annotator.models.verifiers import LanguageModel
from learning.answers import compare_answers, extract_answer
from learning.engines import Engine
from learning.mirror import synthesis
from learning.mirror.synthesis import FUNNEL, Candidate
from learning.records import MEDIA_TYPES, encode_lines, make_storable
from learning.types import Kind, Message

PROBLEMS_A_BATCH = 256


class Stage(NamedTuple):
    """A filter, with how many solutions came to it and how many of those ended there."""

    fate: str
    description: str
    entered: int
    ended: int


def read_candidate(solution: Solution) -> Candidate:
    """Where an imported grade and our own differ, the answer is unknown."""
    answer = extract_answer(solution.trace or "\n\n".join(solution.steps)) or solution.final_answer or None
    match = compare_answers(answer or "", solution.problem.reference_answer)
    grades = {None if match == "unknown" else match == "equal", solution.final_answer_correct} - {None}
    return Candidate(solution.spec(), answer, grades.pop() if len(grades) == 1 else None)


def critiquable(project: Project) -> QuerySet[Problem]:
    solutions = Solution.objects.filter(problem=OuterRef("pk"), step_count__gt=0, retired=False)
    problems = project.problems.filter(Exists(solutions), split=Split.TRAIN, contaminated=False)
    return problems.exclude(reference_answer="", reference_solution="")


@transaction.atomic
def start_synthesis(
    model: LanguageModel,
    *,
    kind: str = "mirror",
    limit: int | None = None,
    samples: int = synthesis.SAMPLES,
    prompt: str = "",
    max_tokens: int = synthesis.SAMPLING.max_tokens,
    by: User | None = None,
    **limits: Any,
) -> CritiqueSet:
    """With the kind `opv`, the critic is asked for the first wrong step in place of True or False."""
    parse_field(kind, Kind, field="kind")  # type: ignore[arg-type]
    check_range(limit, 1, 10**9, field="limit")
    check_range(samples, 1, 16, field="samples")
    check_range(max_tokens, 1, 10**6, field="max_tokens")
    if not synthesis.shows_solution(prompt):
        raise Refused(
            "The prompt must hold {{task}} or {{solution}}, or the critic sees no solution.", field="prompt"
        )
    project = model.project
    if not critiquable(project).exists():
        raise Conflict("No training problem has both a reference and a solution with steps.")
    options: dict[str, Any] = {"limit": limit, "samples": samples, "prompt": prompt, "max_tokens": max_tokens}
    job = jobs.enqueue(
        write_critiques, project, kind="critique", queue=model.queue, by=by, **options, **limits
    )
    return CritiqueSet.objects.create(project=project, job=job, critic=model, kind=kind)


def write_critiques(run: Run, limit: int | None, **options: Any) -> dict[str, Any]:
    critiques = run.job.critique_set
    problems = critiquable(run.project).order_by("digest")[:limit]
    ids = list(problems.values_list("pk", flat=True))
    solutions = Solution.objects.filter(step_count__gt=0, retired=False).select_related("problem")
    planned = solutions.filter(problem__in=problems.values("pk")).exclude(critiques__set=critiques).count()
    with open_model(run, critiques.critic, planned) as engine:
        for start in range(0, len(ids), PROBLEMS_A_BATCH):
            end = min(start + PROBLEMS_A_BATCH, len(ids))
            batch = list(solutions.filter(problem__in=ids[start:end]).order_by("problem", "pk"))
            _critique_batch(run.part(start / len(ids), end / len(ids)), engine, critiques, batch, **options)
    funnel = count_funnel(critiques)
    return {
        "set": critiques.pk,
        "solutions": funnel[0].entered,
        **{stage.fate: stage.ended for stage in funnel},
    }


def _critique_batch(
    run: Run,
    engine: Engine,
    critiques: CritiqueSet,
    batch: Sequence[Solution],
    samples: int,
    prompt: str,
    max_tokens: int,
) -> None:
    done = set(critiques.critiques.filter(solution__in=batch).values_list("solution", flat=True))
    fallen, waiting = [], []
    for _, group in groupby(batch, lambda solution: solution.problem_id):
        candidates = {solution.pk: read_candidate(solution) for solution in group}
        for pk, fate in zip(candidates, synthesis.deduplicate(list(candidates.values())), strict=True):
            if pk not in done and fate:
                fallen.append(Critique(set=critiques, solution_id=pk, fate=fate))
            elif pk not in done:
                waiting.append((pk, candidates[pk]))
    with run.writing():
        Critique.objects.bulk_create(fallen)
    sampling = msgspec.structs.replace(synthesis.SAMPLING, max_tokens=max_tokens)
    written = synthesis.synthesize(engine, waiting, critiques.verifier_kind, prompt, sampling, samples)
    for count, (pk, drafts) in enumerate(written, 1):
        best = synthesis.furthest(drafts)
        with run.writing():
            critiques.critiques.create(
                solution_id=pk,
                fate=best.fate,
                text=make_storable(best.text),
                verdict=best.verdict,
                leak=best.leak,
            )
        run.progress(count / len(waiting), "Writing critiques")


def count_funnel(critiques: CritiqueSet) -> list[Stage]:
    ended = dict(critiques.critiques.values_list("fate").annotate(Count("pk")))
    stages, left = [], sum(ended.values())
    for fate, description in FUNNEL.items():
        stages.append(Stage(fate, description, left, ended.get(fate, 0)))
        left -= stages[-1].ended
    return stages


def find_set(project: Project, set_id: int) -> CritiqueSet:
    if found := project.critique_sets.select_related("critic", "job").filter(pk=set_id).first():
        return found
    raise NotFound(f"{project} has no critique set {set_id}.")


def list_critiques(critiques: CritiqueSet, fate: str = "") -> QuerySet[Critique]:
    if fate and fate not in FUNNEL:
        raise Refused(f"The fate is one of {', '.join(FUNNEL)}.", field="fate")
    rows = critiques.critiques.select_related("solution__problem").defer("solution__trace")
    return rows.filter(fate=fate) if fate else rows


def trainable_critiques(critiques: CritiqueSet) -> QuerySet[Critique]:
    """By the splits and matches as they are now, less any critique that an expert found unsound."""
    kept = list_critiques(critiques, "kept").exclude(sound=False).order_by("pk")
    return kept.filter(solution__in=trainable_solutions(critiques.project))


def list_examples(critiques: CritiqueSet, prompt: str = "") -> Iterator[tuple[list[Message], str]]:
    """Each critique under the student's prompt, which has no reference. Its problem can never be held out again."""
    rows = trainable_critiques(critiques)
    mark_trained_on(rows.values("solution__problem"))
    for critique in rows.filter(solution__problem__trained_on=True).iterator(500):
        yield synthesis.ask_student(critique.solution.spec(), critiques.verifier_kind, prompt), critique.text


def export_critiques(critiques: CritiqueSet) -> Download:
    """TRL's conversational prompt and completion, as JSON Lines."""
    require_checked(critiques.project)
    rows = (
        {"prompt": prompt, "completion": [{"role": "assistant", "content": text}]}
        for prompt, text in list_examples(critiques)
    )
    etag = make_etag(critiques.pk, *trainable_critiques(critiques).values_list("pk", flat=True))
    return Download(f"critiques-{critiques.pk}.jsonl", MEDIA_TYPES["jsonl"], etag, lambda: encode_lines(rows))
