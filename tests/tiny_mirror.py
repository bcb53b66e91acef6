"""Mirror-Critique on the practice task: a tiny, weak solver, and a rule that stands in for the critic."""

import shutil
import tempfile
from pathlib import Path

from learning.practice.task import DIGITS, generate
from learning.practice.tiny import new_model
from learning.records import choose_split
from learning.solving import ask_for_solution
from learning.training.runs import Example, SupervisedRun
from learning.training.settings import read_settings
from learning.training.trainers import train
from learning.types import Model

STEPS = 150
MAX_TOKENS = 24
AGREES, DISAGREES = " As written.\n", " Not as written.\n"
VERDICTS = [f"\\boxed{{{verdict}}}" for verdict in (True, False)]
FACTS = {str(fact): fact for facts in DIGITS.facts.values() for fact in facts}


def train_solver(folder: Path, seed: int = 0, steps: int = STEPS, words: tuple[str, ...] = ()) -> Model:
    """A model that has seen few worked solutions, all of training problems. It can also spell critiques."""
    worked = [
        one.solution
        for one in generate(DIGITS, 32 * steps, seed)
        if choose_split(one.solution.problem) == "train"
    ]
    examples = [
        Example(ask_for_solution(one.problem, "{{problem}}"), one.reference_solution) for one in worked
    ]
    schedule = {"steps": steps, "learning_rate": 5e-3, "warmup": 0.05}
    with tempfile.TemporaryDirectory() as scratch:
        start = new_model(Path(scratch, "start"), DIGITS, [AGREES, DISAGREES, *VERDICTS, *words], seed)
        settings = read_settings("practice", {"seed": seed, "supervised": schedule})
        shutil.copytree(train(SupervisedRun(start, examples, scratch, settings)).model.name, folder)
    return Model(str(folder))


def write_critique(solution, seed=None):
    """Work each step out again, up to the first wrong one. It never reads the problem, so it can be wrong."""
    critique = ""
    for step in solution.split("\n\n"):
        if (fact := FACTS.get(step.partition(" ends in")[0])) is None:
            return "These steps cannot be read."
        line = f"{fact}{DIGITS.result.format(DIGITS.compute(fact))}."
        if not step.startswith(line):
            return f"{critique}{line}{DISAGREES}\\boxed{{False}}"
        critique += line + AGREES
    return f"{critique}\\boxed{{True}}"
