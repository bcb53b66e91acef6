"""Mirror-Critique's training: a solver by RL, and a verifier on critiques and then by balanced RL."""

import random
from itertools import groupby
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Max, QuerySet

from annotator.domain.bounds import check_range
from annotator.domain.corpus.decontamination import require_checked
from annotator.domain.corpus.rollouts import (
    check_solving_prompt,
    count_rollouts,
    keep_rollouts,
)
from annotator.domain.errors import Conflict, Refused
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.mirror import assessments
from annotator.domain.mirror.critiques import list_examples, read_candidate, trainable_critiques
from annotator.domain.people.people import lock_project
from annotator.domain.training.training_plans import check_model, resolve_settings
from annotator.domain.training.training_runs import clear_work, name_folder, store_weights, train_in_job
from annotator.domain.training.training_sets import claim_problems, trainable_solutions
from annotator.domain.verifiers.verifiers import check_free_name, find_free_name, register_verifier
from annotator.domain.verifiers.votings import DRAWS
from annotator.models.corpus import Problem, Split
from annotator.models.jobs import Job, Queue
from annotator.models.mirror import CritiqueSet
from annotator.models.people import Project
from annotator.models.verifiers import LanguageModel, Verifier
from learning.mirror.balance import pick_hard_pair
from learning.mirror.synthesis import ask_student
from learning.prompts import check_template
from learning.solving import ask_for_solution
from learning.training.runs import (
    Example,
    NoSignal,
    Question,
    ReinforcedRun,
    SupervisedRun,
    Trained,
)
from learning.training.settings import Settings
from learning.types import CORRECT, Completion, MisstepError, Sampling

MAX_TOKENS = 2048
ROLLOUT_BYTES_A_WRITE = 2**20
ANSWER_REWARD = "learning.solving:reward_answer"
VERDICT_REWARD = "learning.mirror.balance:reward_verdict"
COLD_START = {"epochs": 3}
PAPER_COLD_START = COLD_START | {"learning_rate": 1e-6}


@transaction.atomic
def start_solver_training(
    model: LanguageModel,
    *,
    name: str,
    settings: dict[str, Any] | None = None,
    prompt: str = "",
    max_tokens: int = MAX_TOKENS,
    by: User | None = None,
) -> Job:
    """`settings` holds a training preset and what differs from it."""
    check_solving_prompt(prompt)
    if not _solvable(model.project).exists():
        raise Conflict("No training problem has a reference answer to reward.")
    job = _start(train_solver, "train-solver", model, name, settings, max_tokens, by, prompt=prompt)
    if not resolve_settings(job.params["settings"])[1].dapo.steps:
        raise Refused("A solver is trained by RL alone, so dapo.steps cannot be 0.", field="settings")
    return job


@transaction.atomic
def start_verifier_training(
    model: LanguageModel,
    *,
    critiques: CritiqueSet,
    name: str,
    settings: dict[str, Any] | None = None,
    prompt: str = "",
    max_tokens: int = MAX_TOKENS,
    by: User | None = None,
) -> Job:
    """An OPV set gets no RL, since no first wrong step is known to reward."""
    try:
        check_template(prompt, critiques.verifier_kind)
    except MisstepError as error:
        raise Refused(str(error), field="prompt") from None
    if critiques.job.live:
        raise Conflict(f"{critiques} is still being written.")
    sides = trainable_critiques(critiques).order_by().values_list("verdict", flat=True)
    if not (sides.filter(verdict=CORRECT).exists() and sides.exclude(verdict=CORRECT).exists()):
        raise Conflict(
            f"{critiques} needs kept critiques of both right and wrong solutions, or it teaches one verdict."
        )
    return _start(
        train_on_critiques,
        "train-mirror",
        model,
        name,
        settings,
        max_tokens,
        by,
        prompt=prompt,
        set_id=critiques.pk,
    )


def _start(
    handler: Any,
    kind: str,
    model: LanguageModel,
    name: str,
    settings: dict[str, Any] | None,
    max_tokens: int,
    by: User | None,
    **params: Any,
) -> Job:
    check_range(max_tokens, 1, 10**6, field="max_tokens")
    check_free_name(model.project, name)
    if not isinstance(settings := settings or {}, dict):
        raise Refused("The settings are a JSON object.", field="settings")
    plan = check_model(model.project, model, settings)
    params |= {"model_id": model.pk, "name": name, "settings": settings | {"preset": plan["preset"]}}
    job = jobs.enqueue(
        handler, model.project, kind=kind, queue=Queue.TRAINING, by=by, max_tokens=max_tokens, **params
    )
    jobs.append_log(job, [f"Preset: {plan['preset']}. {plan['serving']}", *plan["notes"]])
    return job


def _solvable(project: Project) -> QuerySet[Problem]:
    return project.problems.filter(split=Split.TRAIN, contaminated=False).exclude(reference_answer="")


def train_solver(
    run: Run, model_id: int, name: str, settings: dict[str, Any], prompt: str, max_tokens: int
) -> None:
    require_checked(run.project)
    parent, chosen = LanguageModel.objects.get(pk=model_id), resolve_settings(settings)[1]
    # Later problems wait for the next job, so that checkpoints stay valid.
    if "last_problem" not in run.job.checkpoint:
        run.save(last_problem=run.project.problems.aggregate(last=Max("pk"))["last"])
    solvable = _solvable(run.project).filter(pk__lte=run.job.checkpoint["last_problem"])
    claim_problems(run, solvable.values("pk"))
    problems = list(solvable.filter(trained_on=True).defer("reference_solution").order_by("pk"))
    questions = [
        Question(ask_for_solution(one.statement, prompt), {"reference_answer": one.reference_answer})
        for one in problems
    ]
    sampling = Sampling(max_tokens=max_tokens)
    plan = ReinforcedRun(
        parent.local_spec(), questions, ANSWER_REWARD, sampling, "", chosen, keep_rollouts=True
    )
    trained = train_in_job(run.part(0, 0.9), plan, "solver", "The solver's RL")
    model = store_weights(run.part(0.9, 0.92), parent, trained.model)
    model.name = find_free_name(run.project, name)
    # Before the model is registered, and a batch at a time, so that no lock is held for long.
    with (name_folder(run, plan, "solver") / "rollouts.jsonl").open("rb") as file:
        file.seek(run.job.checkpoint.get("rollouts_kept", 0))
        while lines := file.readlines(ROLLOUT_BYTES_A_WRITE):
            rollouts = map(msgspec.json.decode, lines)
            drawn = [
                (problems[one["question"]], [Completion(one["text"], one["finish"], 0)]) for one in rollouts
            ]
            with run.writing():
                keep_rollouts(run.job, model, drawn)
                run.save(rollouts_kept=file.tell())
    with run.writing():
        model.name = find_free_name(lock_project(run.project), model.name)
        model.save()
        run.succeed({"model": model.name, "steps": trained.steps, **count_rollouts(run.job)})
    clear_work(run)


def train_on_critiques(
    run: Run, model_id: int, set_id: int, name: str, settings: dict[str, Any], prompt: str, max_tokens: int
) -> None:
    require_checked(run.project)
    parent, critiques = LanguageModel.objects.get(pk=model_id), CritiqueSet.objects.get(pk=set_id)
    cold_start = PAPER_COLD_START if settings["preset"] == "paper" else COLD_START
    preset, chosen = resolve_settings(settings | {"supervised": cold_start | settings.get("supervised", {})})
    sampling = Sampling(max_tokens=max_tokens)

    with run.writing():
        examples = [Example(*example) for example in list_examples(critiques, prompt)]
    trained = train_in_job(
        run.part(0, 0.5), SupervisedRun(parent.local_spec(), examples, "", chosen), "sft", "Cold start"
    )
    found = {"critique_set": set_id, "critiques": trained.rows, "pairs": 0, "rl_steps": 0}
    if critiques.kind == Verifier.Kind.MIRROR and chosen.dapo.steps:
        trained, counts = _reinforce(run.part(0.5, 0.95), trained, prompt, sampling, chosen)
        found |= counts

    model = store_weights(run.part(0.95, 1), parent, trained.model)
    provenance = found | {
        "preset": preset,
        "settings": msgspec.to_builtins(chosen),
        "libraries": trained.libraries,
    }
    with run.writing():
        model.name = find_free_name(lock_project(run.project), name)
        model.save()
        asking: dict[str, Any] = {
            "kind": critiques.kind,
            "prompt": prompt,
            "sampling": {"max_tokens": max_tokens},
        }
        verifier = register_verifier(
            model, model.name, promote=False, job=run.job, provenance=provenance, **asking
        )
        follower = assessments.can_assess(run.project) and assessments.start_assessment(
            verifier, by=run.job.created_by
        )
        run.succeed({"verifier": verifier.name, **found, "assessment_job": follower.pk if follower else None})
    clear_work(run)


def _reinforce(
    run: Run, start: Trained, prompt: str, sampling: Sampling, settings: Settings
) -> tuple[Trained, dict[str, int]]:
    # Drawn once, so that solutions that join the pool later leave checkpoints valid.
    if "pairs" not in run.job.checkpoint:
        run.save(pairs=pick_hard_pairs(run.project, settings.seed))
    questions = _ask_about_pairs(run, run.job.checkpoint["pairs"], prompt)
    try:
        if not questions:
            raise NoSignal(
                "No training problem is hard: passed by the solver, but less than 60% of the time."
            )
        trained = train_in_job(
            run, ReinforcedRun(start.model, questions, VERDICT_REWARD, sampling, "", settings), "rl"
        )
    except NoSignal as flat:
        run.log(f"{flat} The result is the model after the cold start.")
        return start, {"pairs": len(questions) // 2}
    return trained, {"pairs": len(questions) // 2, "rl_steps": trained.steps}


def pick_hard_pairs(project: Project, seed: int = 0) -> list[list[int]]:
    """For each hard problem, the ids of one right solution and one wrong one."""
    solutions = trainable_solutions(project).filter(step_count__gt=0).annotate(draws=DRAWS)
    rows = solutions.prefetch_related("problem").order_by("problem_id", "pk").iterator(2000)
    pairs, draw = [], random.Random(seed)
    for _, own in groupby(rows, lambda solution: solution.problem_id):
        drawn = [graded for one in own for graded in [(one.pk, read_candidate(one).correct)] * one.draws]
        if pair := pick_hard_pair([correct for _, correct in drawn], draw):
            pairs.append([drawn[index][0] for index in pair])
    return pairs


def _ask_about_pairs(run: Run, pairs: list[list[int]], prompt: str) -> list[Question]:
    """A pair goes whole if either solution can no longer be trained on."""
    solutions = trainable_solutions(run.project).filter(pk__in=[pk for pair in pairs for pk in pair])
    claim_problems(run, solutions.values("problem"))
    found = solutions.filter(problem__trained_on=True).select_related("problem").defer("trace").in_bulk()
    return [
        Question(ask_student(found[pk].spec(), "mirror", prompt), {"correct": correct})
        for pair in pairs
        if all(pk in found for pk in pair)
        for pk, correct in zip(pair, (True, False), strict=True)
    ]
