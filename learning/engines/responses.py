"""Reading what OpenAI-compatible servers answer, in each of their dialects."""

import json
import math
import re

import msgspec
from msgspec import Struct

from learning.types import Completion

_NO_ROOM = re.compile(r"context[ _](length|size|window)|max_model_len|maximum model length", re.IGNORECASE)
_TOO_MANY_CHOICES = re.compile(
    r"\bn_cmpl\b|(?<!\\)\bn\b\W{0,3}(must|cannot|>|is not supported)", re.IGNORECASE
)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class _Message(Struct):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None

    @property
    def text(self) -> str:
        reasoning = self.reasoning or self.reasoning_content
        text = (f"<think>{reasoning}</think>" if reasoning else "") + (self.content or "")
        return _UNSTORABLE.sub("\ufffd", text)


class _Choice(Struct):
    message: _Message
    index: int = 0
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int = 0
    completion_tokens: int | None = None


class ChatResponse(Struct):
    choices: list[_Choice]
    model: str = ""
    usage: _Usage | None = None
    timings: dict | None = None

    @classmethod
    def read(cls, body: str) -> "ChatResponse":
        # The standard parser, since msgspec's refuses the lone surrogate that a cut-off output can end in.
        return msgspec.convert(json.loads(body), cls)

    @property
    def prompt_tokens(self) -> int:
        return self.usage.prompt_tokens if self.usage else 0

    def completions(self, max_tokens: int) -> list[Completion]:
        """The choices in index order, less any that the server aborted. Only `stop` is a whole output."""
        choices = sorted(self.choices, key=lambda choice: choice.index)
        choices = [choice for choice in choices if choice.finish_reason not in ("abort", "error")]
        if not choices:
            return []
        return [
            Completion(choice.message.text, "stop" if choice.finish_reason == "stop" else "truncated", tokens)
            for choice, tokens in zip(choices, self._tokens(choices, max_tokens), strict=True)
        ]

    def _tokens(self, choices: list[_Choice], max_tokens: int) -> list[int]:
        """Servers count a whole response, so the count is shared out by length."""
        lengths = [len(choice.message.text) + 1 for choice in choices]
        total = self.usage.completion_tokens if self.usage else None
        if total is None:
            return [min(math.ceil(length / 4), max_tokens) for length in lengths]
        if self.timings is not None:
            # llama-server, known by its timings, counts the first choice alone.
            scaled = [min(round(total * length / lengths[0]), max_tokens) for length in lengths]
            cut = [choice.finish_reason == "length" for choice in choices]
            return [
                total,
                *(max_tokens if is_cut else count for is_cut, count in zip(cut[1:], scaled[1:], strict=True)),
            ]
        shares = [total * length // sum(lengths) for length in lengths]
        return [share + (i < total - sum(shares)) for i, share in enumerate(shares)]


def read_refusal(message: str) -> str:
    """Name a refusal that another request can get around, or nothing."""
    return (
        "no_room"
        if _NO_ROOM.search(message)
        else "too_many_choices"
        if _TOO_MANY_CHOICES.search(message)
        else ""
    )
