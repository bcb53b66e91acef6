"""Reading a label as a 0-based first error, and doubting a file whose labels may mean something else."""

import re
from typing import Any

from learning.records.mapping import Mapping
from learning.records.record import NeedsMapping, RowError
from learning.records.values import describe, is_missing, unpack_list
from learning.types import CORRECT

_INDEX = re.compile(r"(?:step ?)?([+-]?\d{1,18})(?:[.,]0+)?(?:e\+00)?")
_HOW_TO_SAY = (
    "Say how they count in the mapping: first_step is 0 or 1, and no_error is the label of a correct "
    "solution."
)


class LabelReader:
    """Reads the labels of one file, since only all of them together show how they count."""

    def __init__(self, mapping: Mapping) -> None:
        self.declared = mapping.first_step is not None
        self.first_step = mapping.first_step or 0
        self.no_error = None if mapping.no_error is None else _spell(mapping.no_error)
        self.seen: set[int] = set()
        self.count = self.far_out = 0
        self.past_the_end = False
        self.chance_of_no_zero = 1.0

    def read(self, value: Any, steps: int) -> int | None:
        number = value
        if self.no_error is not None and _spell(value) == self.no_error:
            return CORRECT
        if type(value) is not int:
            if is_missing(value):
                return None
            if isinstance(ratings := unpack_list(value), list):
                return _read_ratings(ratings, steps)
            number = self._parse(value)
        self._note(number, steps)
        if number == CORRECT:
            return CORRECT
        if not 0 <= number - self.first_step < steps:
            last = steps - 1 + self.first_step
            raise RowError(
                f"label is {number}, but the steps count from {self.first_step} to {last}, "
                f"and {self.no_error or CORRECT} means correct."
            )
        return number - self.first_step

    def _parse(self, value: Any) -> int:
        if found := _INDEX.fullmatch(_spell(value)):
            return int(found[1])
        self.count += 1
        self.far_out += 1
        raise RowError(
            f"label is {describe(value)}, not a step's index. If it means that there is no error, give "
            "it as no_error in the mapping."
        )

    def _note(self, number: int, steps: int) -> None:
        self.count += 1
        if CORRECT <= number <= steps:
            self.seen.add(number)
            self.past_the_end |= number == steps
            self.chance_of_no_zero *= 1 - 1 / steps if number > 0 else 1
        else:
            self.far_out += 1

    def find_doubt(self) -> NeedsMapping | None:
        """Even where bad rows are skipped, the others must not pass with labels that are off by one."""
        if self.declared:
            return None
        if self.far_out >= 3 and self.far_out > self.count / 3:
            return NeedsMapping(
                f"{self.far_out:,} of {self.count:,} labels are no step's index. If they are answers, map "
                f"reference_answer to that column. If they are indices after all: {_HOW_TO_SAY}"
            )
        if self.past_the_end and not self.seen >= {0, CORRECT}:
            return NeedsMapping(
                f"A label equals its number of steps, so the labels may count from 1. {_HOW_TO_SAY}"
            )
        if len(self.seen) > 1 and min(self.seen) == 1 and self.chance_of_no_zero < 0.05:
            return NeedsMapping(f"No label is 0 or -1, so the labels may count from 1. {_HOW_TO_SAY}")
        return None


def _spell(value: Any) -> str:
    if isinstance(value, dict | list):
        return describe(value)
    return "" if is_missing(value) else str(value).strip().lower().replace("−", "-").removesuffix(".0")


def _read_ratings(ratings: list[Any], steps: int) -> int | None:
    """One truth value a step, as in TRL's stepwise supervision."""
    if not ratings:
        return None
    if len(ratings) != steps or not all(isinstance(rating, bool) for rating in ratings):
        raise RowError(f"label is a list, so it needs one true or false for each of the {steps} steps.")
    return ratings.index(False) if False in ratings else CORRECT
