"""What a card says, as plain data. A release stores it, and REST gives it."""

from typing import Any

from msgspec import Struct

from learning.raters import Agreement

Balance = dict[str, list[int]]
"""For each name, how many solutions are correct and how many faulty."""


class Draw(Struct):
    round: int
    budget: int
    strategy: str
    quotas: dict[str, Any]


class Summarizer(Struct):
    name: str
    summaries: int
    faithful: int
    reviewed: int
    low: float
    high: float


class Baseline(Struct):
    name: str
    solutions: int
    processbench_f1: float | None
    accuracy: float | None
    opv_f1: float | None


class Change(Struct):
    """A solution's label in the last release and in this one. None where it is not in that release."""

    id: str
    before: int | None
    after: int | None

    @property
    def kind(self) -> str:
        return "added" if self.before is None else "removed" if self.after is None else "corrected"


class Facts(Struct, kw_only=True):
    name: str = ""
    license: str = "unknown"
    notes: str = ""
    sha256: str = ""
    project: str
    date: str
    solutions: int
    problems: int
    subsets: Balance
    generators: Balance
    final_answers: Balance
    sources: dict[str, int]
    label_sources: dict[str, int]
    step_counts: dict[int, int]
    first_errors: dict[int, int]
    experts: int
    simulated_experts: int
    skips_third_expert: bool
    guidelines: str
    draws: list[Draw]
    summarizers: list[Summarizer]
    agreement: Agreement
    disputes: int
    excluded: int
    contaminated: int
    baselines: list[Baseline]
    previous: str
    change_counts: dict[str, int]
    changes: list[Change]
