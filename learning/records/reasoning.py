"""Finding the chain of thought in a model's raw response."""

import re

from msgspec import Struct

_OPENING = re.compile(r"<think(?:ing)?>|<\|begin_of_thought\|>|\[THINK\]")
_CLOSING = re.compile(r"</think(?:ing)?>|<\|end_of_thought\|>|\[/THINK\]")
_WRAPPER = re.compile(r"</?answer>|<\|(?:begin|end)_of_solution\|>")
_ANSWER = re.compile(r"\\boxed|####|answer(?: is|\W{0,3}:)", re.IGNORECASE)
_ENDING_LENGTH = 600


class Trace(Struct, frozen=True):
    """A response in two parts: the reasoning, and the closing summary that follows it.

    With no tags at all, the whole response is the reasoning.
    """

    reasoning: str
    closing: str
    finished: bool
    tagged: bool


def find_reasoning(response: str) -> Trace:
    # A chat template may write the opening tag itself, so the closing one alone is enough.
    *thoughts, closing = _CLOSING.split(response)
    if thoughts and not _OPENING.search(closing):
        reasoning = _OPENING.sub("", "\n".join(thoughts))
        return Trace(reasoning.strip(), _WRAPPER.sub("", closing).strip(), finished=True, tagged=True)
    if _OPENING.search(response):
        reasoning = _OPENING.sub("", "\n".join([*thoughts, closing]))
        return Trace(reasoning.strip(), "", finished=False, tagged=True)
    text = response.strip()
    finished = text.endswith((".", "!", "$", "\\]")) or bool(_ANSWER.search(text[-_ENDING_LENGTH:]))
    return Trace(text, "", finished, tagged=False)


def join_reasoning(thinking: str, answer: str) -> str:
    """Put thinking that came in a field of its own back inline. With no answer it stays unfinished."""
    if not thinking.strip() or _CLOSING.search(answer):
        return answer
    thinking = _CLOSING.sub("", _OPENING.sub("", thinking)).strip()
    return f"<think>\n{thinking}\n</think>\n\n{answer}" if answer.strip() else f"<think>\n{thinking}"
