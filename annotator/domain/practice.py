"""The demo's practice project: synthetic solutions, a tiny verifier and three simulated experts."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.db import transaction

from annotator.domain.corpus.corpus import add_records
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.labeling import annotations, assignments
from annotator.domain.people import accounts, people
from annotator.domain.verifiers import verifiers
from annotator.models.jobs import Queue
from annotator.models.people import Member, Project, Role
from annotator.storage import keep_folder
from learning.practice.task import DIGITS, check, generate
from learning.records import Record, choose_split
from learning.types import CORRECT, Solution

SLUG = "practice"
SOLUTIONS = 6000
SLIP_RATE = 0.03
GUIDELINES = """\
These solutions are **synthetic**. Each step does one operation and keeps only the last digit.

Name the **first** step whose digit is wrong, and say what it should be. A later step that goes on rightly \
from a wrong digit is no new error.
"""


@transaction.atomic
def create_practice_project(visitor: User) -> Project:
    project = people.create_project(SLUG, "Practice (synthetic)")
    project.round_settings = {"training": {"preset": "practice"}, "candidates": 3000}
    project.save()
    people.set_guidelines(project, GUIDELINES)
    people.add_member(project, visitor, Role.ADMIN)
    for number in (1, 2, 3):
        people.add_member(project, accounts.ensure_user(f"simulated-{number}"), Role.EXPERT, simulated=True)
    jobs.enqueue(prepare, project, kind="practice", queue=Queue.MODELS, by=visitor)
    return project


def prepare(run: Run) -> dict[str, Any]:
    run.progress(0, "Writing synthetic solutions")
    with run.writing():
        add_records(
            run.project, _list_records(), source="The synthetic practice task, labelled by its generator"
        )
    from learning.practice.tiny import train_verifier

    weights = f"models/{SLUG}-start"
    with tempfile.TemporaryDirectory() as folder:
        stage = "Training the starting verifier"
        spec = train_verifier(Path(folder), progress=lambda done, total: run.progress(done / total, stage))
        keep_folder(Path(folder), weights)
    result = {"solutions": SOLUTIONS, "verifier": "start"}
    with run.writing():
        model = run.project.language_models.create(name="start", source="A tiny Llama", weights=weights)
        verifiers.register_verifier(
            model, "start", prompt=spec.prompt, sampling=msgspec.to_builtins(spec.sampling)
        )
        run.succeed(result)
    return result


def _list_records() -> Iterator[Record]:
    """The generator's own labels go to the held-out splits. Those of the training split come from experts."""
    for number, worked in enumerate(generate(DIGITS, SOLUTIONS, seed=0)):
        record = msgspec.convert(worked.record(f"synthetic-{number}"), Record)
        if choose_split(record.problem) == "train":
            record.label, record.explanation = None, ""
        yield record


def list_simulated(project: Project) -> list[Member]:
    return list(project.members.filter(simulated=True, active=True).select_related("project").order_by("pk"))


def simulate_answer(member: Member) -> bool:
    """Take the member's next case and answer it, now and then wrongly. False if there is none."""
    task = assignments.claim(member)
    if task is None:
        return False
    steps = tuple(task.solution.steps)
    index, explanation = check(DIGITS, Solution(task.solution.problem, steps))
    draw = random.Random(f"{member.pseudonym} {task.solution.problem}")
    if draw.random() < SLIP_RATE:
        index, explanation = draw.randrange(CORRECT, len(steps)), "A simulated slip."
    annotations.submit(member, task.id, index, explanation)
    return True
