"""Prompts are plain text with {{placeholders}}, so that a user can edit one and LaTeX needs no escaping."""

import re
from collections.abc import Callable, Collection
from functools import cache
from importlib.resources import files

from learning.types import Kind, Message, MisstepError, Solution, Verifier

_PLACEHOLDER = re.compile(r"\{\{\s*([a-z_]{2,})\s*\}\}")


@cache
def load_template(name: str) -> str:
    """The template that ships as NAME.txt in this package."""
    return files(__name__).joinpath(f"{name}.txt").read_text(encoding="utf-8").strip()


def fill_template(template: str, **values: str) -> str:
    """Substitute in one pass, so that a placeholder inside a value stays text."""
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


def render_prompt(verifier: Verifier, solution: Solution) -> list[Message]:
    """The messages that scoring, RFT and DAPO all send for this solution."""
    template = verifier.prompt or load_template(verifier.kind)
    if not verifier.with_reference:
        solution = Solution(solution.problem, solution.steps)
    values = {name: render(solution) for name, render in _FIELDS.items() if name in template}
    return [{"role": "user", "content": fill_template(template, **values)}]


def check_template(template: str, kind: Kind = "opv", with_reference: bool = False) -> None:
    """Refuse a verifier's template that would leave out what it has to judge."""
    names = set(_PLACEHOLDER.findall(template or load_template(kind)))
    if unknown := names - _FIELDS.keys():
        raise MisstepError(f"The prompt has no use for {_braced(unknown)}. It can hold {_braced(_FIELDS)}.")
    if not names & {"steps", "solution"}:
        raise MisstepError("The prompt must hold {{steps}} or {{solution}}, or the verifier sees no steps.")
    if with_reference and "reference" not in names:
        raise MisstepError("The prompt must hold {{reference}} for the verifier to see the reference.")


def _braced(names: Collection[str]) -> str:
    return ", ".join("{{" + name + "}}" for name in sorted(names))


def _numbered_steps(solution: Solution) -> str:
    return "\n\n".join(f"<step {i}>\n{step}\n</step {i}>" for i, step in enumerate(solution.steps))


def _reference_section(solution: Solution) -> str:
    answer = solution.reference_answer and f"Answer: {solution.reference_answer}"
    reference = "\n\n".join(filter(None, [solution.reference_solution, answer]))
    return reference and f"# Reference (it may itself be wrong)\n\n{reference}\n\n"


_FIELDS: dict[str, Callable[[Solution], str]] = {
    "problem": lambda solution: solution.problem,
    "steps": _numbered_steps,
    "solution": lambda solution: "\n\n".join(solution.steps),
    "reference": _reference_section,
}
