"""Counting an engine's tokens, estimating the rest from a pilot, and holding them under a hard cap."""

import math
import statistics
from collections import deque
from collections.abc import Callable

from msgspec import Struct

from learning.engines.interface import Engine, Reply, Request
from learning.types import MisstepError

PILOT_PROMPTS = 24


class Halted(MisstepError):
    """The work stopped at its cap or after its pilot. Every reply that was paid for has been delivered."""


class Usage(Struct):
    samples: int = 0
    prompt_tokens: int = 0
    output_tokens: int = 0

    def __str__(self) -> str:
        return (
            f"{self.samples:,} samples, {self.prompt_tokens:,} prompt tokens "
            f"and {self.output_tokens:,} output tokens"
        )


class Estimate(Struct, frozen=True):
    """The output tokens of so many samples, with a 95% margin."""

    samples: int
    tokens: int
    margin: int

    def __str__(self) -> str:
        return f"up to {self.samples:,} samples, or about {self.tokens:,} ± {self.margin:,} output tokens"


class Meter:
    """An engine that counts what passes through it, and never generates more than `cap` tokens.

    A request starts only when its longest possible outputs fit under the cap beside those in flight.
    The pilot is the first prompts to start, since the first to finish are the shortest.
    """

    def __init__(
        self,
        engine: Engine,
        cap: int | None = None,
        *,
        planned_samples: int = 0,
        pilot_only: bool = False,
        on_estimate: Callable[[Estimate], None] = lambda estimate: None,
    ) -> None:
        self.engine, self.cap = engine, cap
        self.usage = Usage()
        self.estimate: Estimate | None = None
        self._planned, self._pilot_only, self._on_estimate = planned_samples, pilot_only, on_estimate
        self._held: deque[Request] = deque()
        self._reserved = self._started = 0
        self._pilot_owed: set[int] = set()
        self._pilot_lengths: list[float] = []

    @property
    def capacity(self) -> int:
        return self.engine.capacity

    def submit(self, request: Request) -> None:
        self._held.append(request)
        self._release()

    def collect(self) -> list[Reply]:
        self._release()
        if self._held and not self._reserved:
            raise Halted(self._explain_halt())
        replies = self.engine.collect()
        for reply in replies:
            tokens = sum(completion.tokens for completion in reply.completions)
            self._reserved -= _longest(reply.request)
            self.usage.samples += sum(completion.finish != "too_long" for completion in reply.completions)
            self.usage.prompt_tokens += reply.prompt_tokens
            self.usage.output_tokens += tokens
            if id(reply.request) in self._pilot_owed:
                self._pilot_owed.remove(id(reply.request))
                self._pilot_lengths.append(tokens / reply.request.n)
        if len(self._pilot_lengths) == PILOT_PROMPTS and self._planned and not self.estimate:
            mean, spread = statistics.fmean(self._pilot_lengths), statistics.stdev(self._pilot_lengths)
            margin = 2.07 * spread / math.sqrt(PILOT_PROMPTS)
            self.estimate = Estimate(
                self._planned, round(mean * self._planned), round(margin * self._planned)
            )
            self._on_estimate(self.estimate)
        return replies

    @property
    def piloted(self) -> bool:
        return self._pilot_only and self._started == PILOT_PROMPTS

    def _release(self) -> None:
        while self._held and not self.piloted and self._fits(self._held[0]):
            request = self._held.popleft()
            self._reserved += _longest(request)
            self._started += 1
            if self._started <= PILOT_PROMPTS:
                self._pilot_owed.add(id(request))
            self.engine.submit(request)

    def _fits(self, request: Request) -> bool:
        return self.cap is None or self.usage.output_tokens + self._reserved + _longest(request) <= self.cap

    def _explain_halt(self) -> str:
        whole = f" The whole work takes {self.estimate}." if self.estimate else ""
        if self.piloted:
            return f"Paused after the pilot, which took {self.usage}.{whole}"
        left = max(0, (self.cap or 0) - self.usage.output_tokens)
        return (
            f"Paused at the token cap: {left:,} output tokens are left, and the next request may take "
            f"{_longest(self._held[0]):,}.{whole} Raise the cap to go on."
        )


def _longest(request: Request) -> int:
    return request.n * request.sampling.max_tokens
