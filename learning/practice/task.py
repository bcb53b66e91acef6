"""Synthetic problems: a start value and a chain of operations, of which a few are common and most are rare."""

import operator
import random
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, product
from typing import Any, NamedTuple

from learning.types import CORRECT, MisstepError, Solution

OPERATIONS = {"+": operator.add, "-": operator.sub, "\\times": operator.mul}
_STEP = re.compile(r"\$(\d+) (\+|-|\\times) (\d+)\$\D*(\d+)")


class Fact(NamedTuple):
    left: int
    sign: str
    right: int

    def __str__(self) -> str:
        return f"${self.left} {self.sign} {self.right}$"


@dataclass(frozen=True, eq=False)
class Task:
    """Arithmetic that wraps around `values`. From each value, the moves have Zipf weights."""

    name: str
    values: range
    operands: range
    lengths: range
    exponent: float
    opening: str
    moves: dict[str, str]
    question: str
    result: str

    def compute(self, fact: Fact) -> int:
        return self.values[(OPERATIONS[fact.sign](fact.left, fact.right) - self.values[0]) % len(self.values)]

    @cached_property
    def facts(self) -> dict[int, list[Fact]]:
        """The facts that start from each value, the commonest first."""
        draw, moves = random.Random(self.name), list(product(self.moves, self.operands))
        return {left: [Fact(left, *move) for move in draw.sample(moves, len(moves))] for left in self.values}

    @cached_property
    def _weights(self) -> list[float]:
        ranks = range(1, len(self.moves) * len(self.operands) + 1)
        return list(accumulate(rank**-self.exponent for rank in ranks))

    def draw_fact(self, left: int, draw: random.Random) -> Fact:
        return draw.choices(self.facts[left], cum_weights=self._weights)[0]

    def miss(self, value: int, draw: random.Random) -> int:
        return draw.choice([other for other in self.values if other != value])

    def state_problem(self, facts: list[Fact]) -> str:
        moves = "".join(self.moves[fact.sign].format(fact.right) for fact in facts)
        return self.opening.format(facts[0].left) + moves + self.question

    def write_steps(self, facts: list[Any], results: list[int]) -> tuple[str, ...]:
        steps = [f"{fact}{self.result.format(value)}." for fact, value in zip(facts, results, strict=True)]
        return (*steps[:-1], steps[-1] + write_answer(results[-1]))

    def list_words(self) -> list[str]:
        """Pieces that spell every problem and solution of the task."""
        values, moves = self.values, list(product(self.moves, self.operands))
        return [
            *(self.opening.format(value) for value in values),
            *(self.moves[sign].format(right) for sign, right in moves),
            *(f"${value}" for value in values),
            *(f" {sign} {right}$" for sign, right in moves),
            *(f"{self.result.format(value)}." for value in values),
            *map(write_answer, values),
            self.question,
            "\n\n",
        ]


DIGITS = Task(
    name="digits",
    values=range(10),
    operands=range(2, 20),
    lengths=range(3, 5),
    exponent=1.5,
    opening="Start with {}",
    moves={"+": ", add {}", "\\times": ", multiply by {}"},
    question=". Keep only the last digit after each operation. Which digit is left?",
    result=" ends in ${}$",
)
CLOCK = Task(
    name="clock",
    values=range(1, 13),
    operands=range(2, 24),
    lengths=range(2, 6),
    exponent=1.6,
    opening="Set a twelve-hour clock to {} o'clock",
    moves={"+": ", turn it {} hours forward", "-": ", turn it {} hours back"},
    question=". Which hour does it show now?",
    result=" is ${}$ on the clock",
)
TASKS = {task.name: task for task in (DIGITS, CLOCK)}


class Worked(NamedTuple):
    """A solution, with the truth about it."""

    solution: Solution
    label: int
    explanation: str
    answer: str

    def record(self, id: str) -> dict[str, Any]:
        """The native record. Drop its label and explanation to make it part of a pool."""
        return {
            "id": id,
            "problem": self.solution.problem,
            "steps": list(self.solution.steps),
            "label": self.label,
            "explanation": self.explanation,
            "generator": "synthetic",
            "final_answer_correct": self.answer == self.solution.reference_answer,
            "reference_answer": self.solution.reference_answer,
            "reference_solution": self.solution.reference_solution,
        }


def write_answer(value: int) -> str:
    return f" The answer is $\\boxed{{{value}}}$."


def generate(task: Task, count: int, seed: int) -> list[Worked]:
    """Solutions to distinct problems. Half have one planted error, and go on rightly from its result."""
    draw = random.Random(f"{task.name} {seed}")
    worked: dict[str, Worked] = {}
    while len(worked) < count:
        length, value = draw.choice(task.lengths), draw.choice(task.values)
        error = draw.randrange(length) if draw.random() < 0.5 else CORRECT
        facts, results = [], []
        for index in range(length):
            facts.append(task.draw_fact(value, draw))
            value = task.compute(facts[-1])
            results.append(value := task.miss(value, draw) if index == error else value)
        problem = task.state_problem(facts)
        if problem not in worked:
            worked[problem] = _describe(task, facts, results)
    # Common problems are found first, so only a shuffle makes every slice like the whole.
    return draw.sample(list(worked.values()), count)


def solve(task: Task, problem: str) -> Worked:
    """The right solution to one of the task's problems."""
    start = re.match(task.opening.format(r"(\d+)"), problem)
    moves = sorted(
        (match.start(), sign, int(match[1]))
        for sign, wording in task.moves.items()
        for match in re.finditer(wording.format(r"(\d+)"), problem)
    )
    if not (start and moves):
        raise MisstepError(f"This is no problem of the {task.name} task: {problem[:80]}")
    return _describe(task, *_work_out(task, int(start[1]), [move[1:] for move in moves]))


def check(task: Task, solution: Solution) -> tuple[int, str]:
    """The first wrong step and an explanation of it, from the text alone."""
    for index, (fact, claimed) in enumerate(read_steps(task, solution)):
        if task.compute(fact) != claimed:
            return index, explain(task, task.compute(fact), claimed)
    return CORRECT, ""


def explain(task: Task, true: int, claimed: int) -> str:
    return f"The result{task.result.format(true)}, but the step gives {claimed}."


def critique(task: Task, solution: Solution) -> str:
    """A right critique of the solution."""
    results = [task.compute(fact) for fact, _ in read_steps(task, solution)]
    return write_critique(task, results, check(task, solution)[0])


def write_critique(task: Task, results: list[int], label: int) -> str:
    """Work each step out again, up to the first wrong one."""
    shown = results if label == CORRECT else results[: label + 1]
    lines = (write_lead(index) + task.result.format(value) for index, value in enumerate(shown))
    return "".join(lines) + write_verdict(label)


def write_lead(index: int) -> str:
    return f", as written.\nStep {index}" if index else "Step 0"


def write_verdict(label: int) -> str:
    return f", {'' if label == CORRECT else 'not '}as written.\n\\boxed{{{label}}}"


def read_steps(task: Task, solution: Solution) -> list[tuple[Fact, int]]:
    matches = [match for step in solution.steps if (match := _STEP.match(step))]
    if len(matches) < len(solution.steps):
        raise MisstepError(f"This is no solution of the {task.name} task: {solution.problem[:80]}")
    return [(Fact(int(match[1]), match[2], int(match[3])), int(match[4])) for match in matches]


def _work_out(task: Task, value: int, moves: list[tuple[str, int]]) -> tuple[list[Fact], list[int]]:
    facts, results = [], []
    for move in moves:
        facts.append(Fact(value, *move))
        results.append(value := task.compute(facts[-1]))
    return facts, results


def _describe(task: Task, facts: list[Fact], results: list[int]) -> Worked:
    true_facts, true_results = _work_out(task, facts[0].left, [fact[1:] for fact in facts])
    reference = "\n\n".join(task.write_steps(true_facts, true_results))
    steps = task.write_steps(facts, results)
    solution = Solution(task.state_problem(facts), steps, str(true_results[-1]), reference)
    return Worked(solution, *check(task, solution), str(results[-1]))
