"""Rejection sampling: keep the verifications whose index equals the label."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from msgspec import Struct

from learning.engines import Engine, complete
from learning.prompts import render_prompt
from learning.sampling import Progress, silent, verify_all
from learning.training.hints import add_hint, mentions_hint
from learning.training.runs import Example, Question
from learning.training.settings import Dapo, Rft
from learning.types import Message, Solution, Verifier
from learning.verdicts import read_verification


class Labelled(Struct, frozen=True):
    key: Any
    solution: Solution
    label: int
    explanation: str = ""
    ambiguous: bool = False


class Source(NamedTuple):
    """The verifier's own model or a teacher. It is opened only if some label still needs it."""

    name: str
    open: Callable[[], AbstractContextManager[Engine]]


class Acceptance(Struct):
    """What one source gave, with or without hints."""

    source: str
    hinted: bool
    labels: int
    drawn: int = 0
    matched: int = 0
    mentioned_hint: int = 0
    kept: int = 0


OnKeep = Callable[[Labelled, list[str], Acceptance], None]


def gather_samples(
    sources: Sequence[Source],
    verifier: Verifier,
    labelled: Sequence[Labelled],
    kept: dict[Any, list[str]],
    settings: Rft,
    on_keep: OnKeep = silent,
    progress: Progress = silent,
) -> list[Acceptance]:
    """Top up `kept`, the cumulative set by key. Sources are asked in order, all with the verifier's prompt."""
    passes = [(source, hinted) for hinted in (False, True) for source in sources]
    report = []
    for number, (source, hinted) in enumerate(passes):
        wanted = [row for row in labelled if _wants(row, len(kept.get(row.key, ())), hinted, settings)]
        if not wanted:
            continue
        report.append(tally := Acceptance(source.name, hinted, len(wanted)))
        prompts = ((row, _ask(verifier, row, hinted)) for row in wanted)
        with source.open() as engine:
            replies = complete(engine, prompts, verifier.sampling, settings.samples)
            for done, (row, completions) in enumerate(replies, 1):
                read = [read_verification(one, 0, len(row.solution.steps)) for one in completions]
                matched = [one.text for one in read if one.verdict == row.label]
                own_text = "\n".join([row.solution.problem, *row.solution.steps])
                clean = [text for text in matched if not (hinted and mentions_hint(text, own_text))]
                if new := _choose(clean, kept.get(row.key, []), settings.keep):
                    on_keep(row, new, tally)
                    kept.setdefault(row.key, []).extend(new)
                tally.drawn += len(completions)
                tally.matched += len(matched)
                tally.mentioned_hint += len(matched) - len(clean)
                tally.kept += len(new)
                progress(number * len(wanted) + done, len(passes) * len(wanted))
    return report


def _wants(row: Labelled, held: int, hinted: bool, settings: Rft) -> bool:
    if hinted:
        return not held and settings.hints != "never"
    return held < settings.keep and settings.hints != "first"


def _ask(verifier: Verifier, row: Labelled, hinted: bool) -> list[Message]:
    messages = render_prompt(verifier, row.solution)
    return add_hint(messages, row.label, row.explanation) if hinted else messages


def _choose(texts: list[str], held: list[str], most: int) -> list[str]:
    """Distinct texts, the commonest first: a rare one may have reached the label by a slip."""
    return [text for text, _ in Counter(texts).most_common() if text not in held][: most - len(held)]


def build_examples(
    verifier: Verifier, labelled: Iterable[Labelled], kept: Mapping[Any, list[str]]
) -> list[Example]:
    """No prompt holds a hint."""
    return [
        Example(render_prompt(verifier, row.solution), text)
        for row in labelled
        for text in kept.get(row.key, ())
    ]


class Filtered(Struct, frozen=True):
    questions: list[Question]
    ambiguous: int
    trivial: int


def build_questions(
    engine: Engine,
    verifier: Verifier,
    labelled: Sequence[Labelled],
    settings: Dapo,
    progress: Progress = silent,
) -> Filtered:
    """DAPO's prompts: the labels that the experts agreed on, and that the verifier does not always hit."""
    clear = [row for row in labelled if not row.ambiguous]
    trivial = set()
    replies = verify_all(engine, verifier, (row.solution for row in clear), settings.samples)
    for done, (position, verifications) in enumerate(replies, 1):
        if all(one.verdict == clear[position].label for one in verifications):
            trivial.add(position)
        progress(done, len(clear))
    questions = [
        Question(
            render_prompt(verifier, row.solution),
            {"label": row.label, "steps": len(row.solution.steps), "decay": settings.decay},
        )
        for position, row in enumerate(clear)
        if position not in trivial
    ]
    return Filtered(questions, len(labelled) - len(clear), len(trivial))
