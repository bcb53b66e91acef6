"""The library's vocabulary. Everything here is plain data that msgspec can store as JSON."""

from typing import Literal, TypedDict

from msgspec import Struct

CORRECT = -1
"""The first-error index of a solution with no wrong step. Every other index is 0-based."""

Split = Literal["train", "validation", "bench"]
Kind = Literal["opv", "mirror"]
Finish = Literal["stop", "truncated", "too_long"]
Outcome = Literal["parsed", "unparsed", "truncated", "too_long"]


class MisstepError(Exception):
    """A failure that the user can mend. Its message names the cause and is shown as it is."""


class Message(TypedDict):
    role: str
    content: str


class Solution(Struct, frozen=True):
    """What a verifier reads."""

    problem: str
    steps: tuple[str, ...]
    reference_answer: str = ""
    reference_solution: str = ""


class Model(Struct, frozen=True):
    """Weights (a hub name or a folder), or the name that an endpoint's replicas serve."""

    name: str
    adapter: str = ""
    endpoints: tuple[str, ...] = ()
    api_key: str = ""

    def __repr__(self) -> str:
        # The default would put the key in tracebacks and logs.
        return f"Model({self.name!r}, adapter={self.adapter!r}, endpoints={self.endpoints!r})"


class Sampling(Struct, frozen=True, forbid_unknown_fields=True):
    temperature: float = 0.8
    top_p: float = 0.95
    max_tokens: int = 8192


class Verifier(Struct, frozen=True):
    """A model and the way it is asked. An empty prompt means the default one of its kind."""

    model: Model
    kind: Kind = "opv"
    prompt: str = ""
    sampling: Sampling = Sampling()
    with_reference: bool = False


class Completion(Struct, frozen=True):
    """One sampled output, with any reasoning inline."""

    text: str
    finish: Finish
    tokens: int


class Verification(Struct, frozen=True):
    """One sample of a verifier on a solution. Only a parsed one has a verdict."""

    sample: int
    text: str
    outcome: Outcome
    verdict: int | None
    tokens: int
