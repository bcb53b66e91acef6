"""The native record: ProcessBench's, with more fields."""

from msgspec import Struct

from learning.types import MisstepError, Solution, Split


class FileError(MisstepError):
    """A file that cannot be read as it is."""


class NeedsMapping(FileError):
    """A file whose meaning is unknown or ambiguous until a mapping says more."""


class RowError(Exception):
    """What is wrong with one row. The reader adds its number."""


class ExpertAnswer(Struct, frozen=True, gc=False):
    """One expert's answer, as an export shows it."""

    pseudonym: str
    index: int
    explanation: str = ""


class Record(Struct, kw_only=True, gc=False):
    """A solution with its problem.

    With a `response` and no `steps` it is a raw trace, and with neither it is a problem alone.
    """

    id: str = ""
    problem: str
    steps: tuple[str, ...] = ()
    label: int | None = None
    explanation: str = ""
    generator: str = ""
    final_answer: str = ""
    final_answer_correct: bool | None = None
    reference_answer: str = ""
    reference_solution: str = ""
    subset: str = ""
    split: Split | None = None
    response: str = ""
    label_source: str = ""
    annotations: tuple[ExpertAnswer, ...] = ()

    def to_solution(self) -> Solution:
        return Solution(self.problem, self.steps, self.reference_answer, self.reference_solution)


class BadRow(Struct, frozen=True):
    """A row that gave no record. `content` is the row as it was read."""

    row: int
    cause: str
    content: str

    def __str__(self) -> str:
        return f"Row {self.row}: {self.cause}"
