"""Rewrites long chains of thought as steps, and checks each rewriting before anyone is paid to read it."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from learning.answers import compare_answers, extract_answer
from learning.engines import Engine, complete
from learning.prompts import fill_template, load_template
from learning.records import find_reasoning
from learning.types import Completion, Message, Sampling
from learning.verdicts import after_reasoning

Fault = Literal[
    "unfinished", "too_long", "truncated", "too_few", "too_many", "repeated", "split", "no_answer", "changed"
]
FAULTS: dict[Fault, str] = {
    "unfinished": "The trace stops before its reasoning ends.",
    "too_long": "The trace does not fit in the model's context.",
    "truncated": "The summary ran past the length limit.",
    "too_few": "The summary was not divided into steps by lines that hold only ---.",
    "too_many": "The summary had too many steps.",
    "repeated": "The summary repeated a step.",
    "split": "A formula began in one step and ended in another.",
    "no_answer": "The last step gave no final answer in \\boxed{}.",
    "changed": "The summary's final answer was not the one that the reasoning reached.",
}
# The prompt asks for 5 to 15. A faithful summary a little outside that is not worth a second one.
FEWEST_STEPS, MOST_STEPS = 2, 30
ATTEMPTS = 3
SAMPLING = Sampling(temperature=0.3, max_tokens=4096)

SEPARATOR = re.compile(r"^[ \t]*-{3,}[ \t\r]*$", re.MULTILINE)
FENCE = re.compile(r"\A```\w*\n(.*)\n```\Z", re.DOTALL)
# A model counts from 1 and the workbench from 0, so its own numbers would mislead.
NUMBERING = re.compile(r"\A(?:#+ *)?(\*\*)?step \d+ *[:.)\n](?!\d)(?(1)(?:(\*\*)|))\s*", re.IGNORECASE)
DELIMITERS = [
    (re.compile(r"(?<!\\)\\\["), re.compile(r"(?<!\\)\\\]")),
    (re.compile(r"\\begin\{"), re.compile(r"\\end\{")),
]


class Trace(Struct, frozen=True):
    """`answer` is None for a proof. `complaint` is what a reader found wrong with an earlier summary."""

    problem: str
    reasoning: str
    answer: str | None
    finished: bool = True
    complaint: str = ""


class Summary(Struct, frozen=True):
    """Steps, or else the last attempt's fault. `text` is that attempt as it was written."""

    steps: tuple[str, ...]
    fault: Fault | None
    text: str = ""
    attempts: int = 0


def read_trace(problem: str, response: str, final_answer: str = "", complaint: str = "") -> Trace:
    """The response's closing words give its answer, but leave gaps, so only its reasoning is summarized."""
    found = find_reasoning(response)
    answer = extract_answer(found.closing) or final_answer or extract_answer(found.reasoning)
    return Trace(problem, found.reasoning or found.closing, answer, found.finished, complaint)


def summarize(
    engine: Engine,
    traces: Iterable[tuple[int, Trace]],
    sampling: Sampling = SAMPLING,
    attempts: int = ATTEMPTS,
    first: int = 0,
) -> Iterator[tuple[int, Summary]]:
    """Yield each keyed trace's summary once it passes, or once it has used its attempts.

    A retry is told the fault but never the answer, which a model would append to any steps at all.
    """
    waiting: list[tuple[int, Trace, Fault | None]] = []
    for key, trace in traces:
        if trace.finished:
            waiting.append((key, trace, None))
        else:
            yield key, Summary((), "unfinished")
    for attempt in range(1, attempts + 1):
        prompts = (((key, trace), ask_for_summary(trace, fault)) for key, trace, fault in waiting)
        failed: list[tuple[int, Trace, Fault | None]] = []
        for (key, trace), [completion] in complete(engine, prompts, sampling, first=first + attempt - 1):
            steps = read_steps(completion.text)
            fault = find_fault(completion, steps, trace.answer)
            if fault in (None, "too_long") or attempt == attempts:
                yield key, Summary(() if fault else steps, fault, completion.text, attempt)
            else:
                failed.append((key, trace, fault))
        waiting = failed


def ask_for_summary(trace: Trace, fault: Fault | None = None) -> list[Message]:
    faults = " ".join(filter(None, [trace.complaint, fault and FAULTS[fault]]))
    advice = faults and f"\n\nAn earlier summary was rejected: {faults}"
    prompt = fill_template(
        load_template("summary"), problem=trace.problem, reasoning=trace.reasoning, advice=advice
    )
    return [{"role": "user", "content": prompt}]


def read_steps(text: str) -> tuple[str, ...]:
    parts = SEPARATOR.split(FENCE.sub(r"\1", after_reasoning(text).strip()))
    return tuple(filter(None, (drop_numbering(part.strip()) for part in parts)))


def drop_numbering(step: str) -> str:
    # "**Step 1: Factor**" keeps the bold that its title still closes.
    return NUMBERING.sub(lambda found: "**" if found[1] and not found[2] else "", step)


def find_fault(completion: Completion, steps: tuple[str, ...], answer: str | None) -> Fault | None:
    if completion.finish != "stop":
        return completion.finish
    if not FEWEST_STEPS <= len(steps) <= MOST_STEPS:
        return "too_few" if len(steps) < FEWEST_STEPS else "too_many"
    if len(set(steps)) < len(steps):
        return "repeated"
    if any(map(has_open_formula, steps)):
        return "split"
    if answer is None:
        return None
    if (kept := extract_answer(steps[-1])) is None:
        return "no_answer"
    return None if compare_answers(kept, answer) == "equal" else "changed"


def has_open_formula(step: str) -> bool:
    unpaired = any(
        len(opening.findall(step)) != len(closing.findall(step)) for opening, closing in DELIMITERS
    )
    return unpaired or step.count("$$") % 2 == 1
