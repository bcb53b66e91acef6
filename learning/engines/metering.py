"""Counting an engine's tokens, and holding them under a hard cap."""

from collections import deque
from collections.abc import Iterable

from msgspec import Struct

from learning.engines.interface import Engine, Reply, Request
from learning.types import MisstepError


class CapReached(MisstepError):
    """The next request might pass the cap. Every reply that was paid for has been delivered."""


class Usage(Struct):
    samples: int = 0
    prompt_tokens: int = 0
    output_tokens: int = 0

    def add(self, replies: Iterable[Reply]) -> "Usage":
        for reply in replies:
            self.samples += len(reply.completions)
            self.prompt_tokens += reply.prompt_tokens
            self.output_tokens += sum(completion.tokens for completion in reply.completions)
        return self


class Meter:
    """An engine that counts what passes through it, and never generates more than `cap` tokens.

    A request starts only when its longest possible outputs fit under the cap beside those in flight.
    """

    def __init__(self, engine: Engine, cap: int | None = None) -> None:
        self.engine, self.cap = engine, cap
        self.capacity = engine.capacity
        self.usage = Usage()
        self.reserved = 0
        self._held: deque[Request] = deque()

    def submit(self, request: Request) -> None:
        self._held.append(request)
        self._release()

    def collect(self) -> list[Reply]:
        self._release()
        if self._held and not self.reserved:
            raise CapReached(
                f"Paused at the cap of {self.cap:,} output tokens: the next request may take up to "
                f"{_longest(self._held[0]):,}, more than are left. Raise the cap to go on."
            )
        replies = self.engine.collect()
        self.reserved -= sum(_longest(reply.request) for reply in replies)
        self.usage.add(replies)
        return replies

    def admits(self, tokens: int) -> bool:
        return self.cap is None or self.usage.output_tokens + self.reserved + tokens <= self.cap

    def _release(self) -> None:
        while self._held and self.admits(_longest(self._held[0])):
            self.reserved += _longest(self._held[0])
            self.engine.submit(self._held.popleft())


def _longest(request: Request) -> int:
    return request.n * request.sampling.max_tokens
