"""A few steps of scoring, RFT and DAPO, to prove the hardware. It needs no labels and keeps no weights."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from annotator.domain.jobs.runs import Run
from annotator.domain.training.training_plans import resolve_settings
from annotator.domain.training.training_runs import clear_work, hold_gpus, open_unregistered, train_in_job
from annotator.domain.training.training_sets import trainable_solutions
from annotator.domain.verifiers.engines import open_model
from annotator.models.verifiers import Verifier
from learning.practice.task import DIGITS, generate
from learning.prompts import render_prompt
from learning.sampling import verify_all
from learning.training.rewards import AT_RANDOM
from learning.training.runs import Example, Question, ReinforcedRun, SupervisedRun
from learning.training.settings import Settings, change_settings

SOLUTIONS, SAMPLES, STEPS = 4, 2, 2


def rehearse_training(run: Run, verifier_id: int, settings: dict[str, Any]) -> dict[str, Any]:
    """The model trains on its own outputs for the solutions with the most steps, under random rewards."""
    parent = Verifier.objects.get(pk=verifier_id)
    spec, (preset, chosen) = parent.spec(), resolve_settings(settings)
    pool = trainable_solutions(run.project).filter(step_count__gt=0).select_related("problem")
    solutions = [solution.spec() for solution in pool.order_by("-step_count", "pk")[:SOLUTIONS]]
    solutions = solutions or [worked.solution for worked in generate(DIGITS, SOLUTIONS, seed=0)]
    prompts, brief = [render_prompt(spec, solution) for solution in solutions], _shorten(chosen)
    seconds: dict[str, float] = {}

    @contextmanager
    def timing(name: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        seconds[name] = round(time.monotonic() - start, 1)

    with hold_gpus(run, chosen):
        run.progress(0, "Scoring")
        with timing("scoring"), open_model(run, parent.model) as engine:
            drawn = [(i, one) for i, group in verify_all(engine, spec, solutions, SAMPLES) for one in group]
        examples = [Example(prompts[i], verification.text) for i, verification in drawn]
        with timing("rft"):
            tuned = train_in_job(
                run.part(0.2, 0.5), SupervisedRun(parent.model.local_spec(), examples, "", brief), "rft"
            )
        if chosen.dapo.steps:
            questions = [Question(messages, {}) for messages in prompts]
            with timing("dapo"):
                plan = ReinforcedRun(tuned.model, questions, AT_RANDOM, spec.sampling, "", brief)
                tuned = train_in_job(run.part(0.5, 0.9), plan, "dapo")
        run.progress(0.9, "Scoring with the trained model")
        with timing("scoring_trained"), open_unregistered(run, tuned.model) as engine:
            list(verify_all(engine, spec, solutions[:1], SAMPLES))
    clear_work(run)
    return {
        "verifier": parent.name,
        "preset": preset,
        "seconds": seconds,
        "outputs": len(drawn),
        "outputs_with_a_verdict": sum(one.outcome == "parsed" for _, one in drawn),
        "longest_output": max(one.tokens for _, one in drawn),
    }


def _shorten(settings: Settings) -> Settings:
    """The smallest batches that fill a micro-batch on each process, which is what sets the peak of memory."""
    supervised, dapo, processes = settings.supervised, settings.dapo, settings.hardware.processes
    prompts = math.lcm(dapo.micro_batch * processes, dapo.samples) // dapo.samples
    return change_settings(
        settings,
        {
            "supervised": {"steps": STEPS, "warmup": 0, "batch": supervised.micro_batch * processes},
            "dapo": {"steps": STEPS, "optimization_batch": prompts, "generation_batch": STEPS * prompts},
            "checkpoint_steps": STEPS,
        },
    )
