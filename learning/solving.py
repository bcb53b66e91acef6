"""Asks a model to solve problems. Sampling and a solver's RL share this prompt and this grading."""

from learning.answers import grade_solution
from learning.prompts import fill_template, load_template
from learning.types import Completion, Message


def shows_problem(template: str) -> bool:
    return not template or fill_template(template, problem="") != template


def ask_for_solution(problem: str, template: str = "") -> list[Message]:
    return [{"role": "user", "content": fill_template(template or load_template("solve"), problem=problem)}]


def grade_completion(completion: Completion, reference_answer: str) -> bool | None:
    """An output that was cut off has no final answer, whatever it boxed on the way."""
    return grade_solution(completion.text, reference_answer) if completion.finish == "stop" else None


def reward_answer(completion: Completion, reference_answer: str) -> float:
    """A solver earns 1 for a final answer that is known to be right, and otherwise 0."""
    return float(grade_completion(completion, reference_answer) is True)
