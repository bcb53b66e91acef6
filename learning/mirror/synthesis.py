"""Has a critic that sees the reference write critiques for a student that will not."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from learning.answers import group_answers
from learning.engines import Engine, complete
from learning.mirror.leaks import find_leak
from learning.prompts import fill_template, load_template, render_prompt
from learning.types import (
    CORRECT,
    Completion,
    Kind,
    Message,
    Model,
    Sampling,
    Solution,
    Verifier,
)
from learning.verdicts import after_reasoning, read_verification

Fate = Literal[
    "ungraded", "duplicate", "too_long", "truncated", "unparsed", "wrong_verdict", "bare", "leak", "kept"
]
FUNNEL: dict[Fate, str] = {
    "ungraded": "Its final answer could not be graded",
    "duplicate": "Another solution has the same answer",
    "too_long": "The prompt did not fit in the critic's context",
    "truncated": "The critique was cut off",
    "unparsed": "The critique gave no verdict",
    "wrong_verdict": "The verdict was wrong",
    "bare": "The verdict came with no reasoning",
    "leak": "The critique mentioned the reference",
    "kept": "Kept",
}
"""The filters in order. A solution falls at the last one that any of its critiques reached."""

SAMPLES = 2
SAMPLING = Sampling(temperature=0.3, max_tokens=4096)
FEWEST_WORDS = 5


class Candidate(Struct, frozen=True):
    """`correct` is about the final answer alone, and is None when that is unknown."""

    solution: Solution
    answer: str | None
    correct: bool | None


class Critique(Struct, frozen=True):
    """With the critic's thinking removed, since that is free to use the reference."""

    fate: Fate
    text: str = ""
    verdict: int | None = None
    leak: str = ""


def deduplicate(candidates: Sequence[Candidate]) -> list[Fate | None]:
    """Of one problem's solutions, the first right one and the first of each wrong answer get None."""
    groups = group_answers([one.answer if one.correct is False else None for one in candidates])
    first_right = next((index for index, one in enumerate(candidates) if one.correct), None)
    return [
        "ungraded"
        if one.correct is None or (not one.correct and group is None)
        else None
        if index in (first_right, group)
        else "duplicate"
        for index, (one, group) in enumerate(zip(candidates, groups, strict=True))
    ]


def synthesize(
    engine: Engine,
    candidates: Iterable[tuple[int, Candidate]],
    kind: Kind = "mirror",
    prompt: str = "",
    sampling: Sampling = SAMPLING,
    samples: int = SAMPLES,
) -> Iterator[tuple[int, list[Critique]]]:
    """Yield each keyed candidate's critiques. Only the first good one is kept, so none is drawn after it."""
    waiting: list[tuple[int, Candidate, list[Critique]]] = [(key, one, []) for key, one in candidates]
    for sample in range(samples):
        prompts = ((entry, ask_for_critique(entry[1].solution, kind, prompt)) for entry in waiting)
        rejected = []
        for (key, candidate, critiques), [completion] in complete(engine, prompts, sampling, first=sample):
            critiques.append(judge_critique(completion, candidate, kind))
            if critiques[-1].fate in ("kept", "too_long") or len(critiques) == samples:
                yield key, critiques
            else:
                rejected.append((key, candidate, critiques))
        waiting = rejected


def shows_solution(template: str) -> bool:
    return not template or fill_template(template, task="", solution="") != template


def ask_for_critique(solution: Solution, kind: Kind = "mirror", template: str = "") -> list[Message]:
    answer = solution.reference_answer and f"Final answer: {solution.reference_answer}"
    prompt = fill_template(
        template or load_template("critique"),
        reference="\n\n".join(filter(None, [solution.reference_solution, answer])),
        task=ask_student(solution, kind)[0]["content"],
        problem=solution.problem,
        solution="\n\n".join(solution.steps),
    )
    return [{"role": "user", "content": prompt}]


def ask_student(solution: Solution, kind: Kind = "mirror", prompt: str = "") -> list[Message]:
    """The prompt that a critique is trained under: the verifier's own, with no reference."""
    return render_prompt(Verifier(Model(""), kind, prompt), solution)


def judge_critique(completion: Completion, candidate: Candidate, kind: Kind = "mirror") -> Critique:
    """Only the final answer's truth is known, so a named step is checked no further than "there is one"."""
    solution = candidate.solution
    reading = read_verification(completion, 0, len(solution.steps), kind)
    if reading.outcome != "parsed":
        return Critique(reading.outcome, completion.text)
    text = after_reasoning(completion.text).strip()
    if (reading.verdict == CORRECT) != candidate.correct:
        return Critique("wrong_verdict", text, reading.verdict)
    if len(text.split()) < FEWEST_WORDS:
        return Critique("bare", text, reading.verdict)
    leak = find_leak(text, " ".join([solution.problem, *solution.steps]))
    return Critique("leak" if leak else "kept", text, reading.verdict, leak)


def furthest(critiques: Iterable[Critique]) -> Critique:
    return max(critiques, key=lambda critique: list(FUNNEL).index(critique.fate))
