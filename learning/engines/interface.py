"""What every engine offers: requests go in at any time, and replies come out as they finish."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec import Struct

from learning.types import Completion, Message, MisstepError, Sampling

Key = TypeVar("Key")


class EngineError(MisstepError):
    """The model could not be loaded or reached, or it refused the request."""


class Request(Struct, frozen=True):
    """Samples `first` to `first + n - 1` of one prompt. The tag is the caller's, and comes back untouched."""

    messages: list[Message]
    sampling: Sampling
    n: int = 1
    first: int = 0
    tag: Any = None

    @property
    def seed(self) -> int:
        """Sample i gets `seed + i`, so it is the same draw however the samples are split into requests."""
        return int.from_bytes(hash_prompt(self.messages)[:4]) // 4 + self.first


class Reply(Struct, frozen=True):
    """Exactly `request.n` completions, in sample order and never in order of finishing."""

    request: Request
    completions: list[Completion]
    prompt_tokens: int = 0


class Engine(Protocol):
    @property
    def capacity(self) -> int:
        """How many samples to keep submitted for the engine to stay full."""

    def submit(self, request: Request) -> None:
        """Queue a request, without waiting."""

    def collect(self) -> list[Reply]:
        """Wait for at least one reply. Call it only while one is owed."""


def hash_prompt(messages: list[Message]) -> bytes:
    return blake2b(msgspec.json.encode(messages), digest_size=16).digest()


def refuse_as_too_long(request: Request) -> Reply:
    return Reply(request, [Completion("", "too_long", 0)] * request.n)


def fill_greedy(completions: list[Completion], n: int) -> list[Completion]:
    """Greedy samples are all the same, so one is drawn, and the others are copies that cost nothing."""
    return completions + [msgspec.structs.replace(completions[0], tokens=0)] * (n - len(completions))


def complete(
    engine: Engine,
    prompts: Iterable[tuple[Key, list[Message]]],
    sampling: Sampling,
    n: int = 1,
    first: int = 0,
) -> Iterator[tuple[Key, list[Completion]]]:
    """Yield n completions of each keyed prompt as they finish, reading prompts only as there is room.

    The same prompt gives the same draws. For fresh ones, start at a later sample with `first`.
    """
    requests = (Request(messages, sampling, n, first, key) for key, messages in prompts)
    owed = 0
    while True:
        while owed * n < engine.capacity and (request := next(requests, None)):
            engine.submit(request)
            owed += 1
        if not owed:
            return
        for reply in engine.collect():
            owed -= 1
            yield reply.request.tag, reply.completions
