"""Checks on what an expert or a reviewer types."""

import math
from collections.abc import Sequence

from annotator.domain.errors import Refused
from annotator.domain.labeling.blind import Answer
from learning.records import make_storable
from learning.types import CORRECT

MAX_TEXT = 20_000


def check_text(field: str, text: str) -> str:
    if len(text) > MAX_TEXT:
        raise Refused(f"Use at most {MAX_TEXT:,} characters, not {len(text):,}.", field=field)
    return make_storable(text).replace("\r\n", "\n").strip()


def check_index(step_count: int, first_error: int | None) -> int:
    if first_error is None or not CORRECT <= first_error < step_count:
        raise Refused(
            f"Give a step from 0 to {step_count - 1}, or -1 if no step is wrong.", field="first_error"
        )
    return first_error


def check_seconds(seconds: float) -> float:
    if not math.isfinite(seconds) or seconds < 0:
        raise Refused("Give a number of seconds, 0 or more.", field="seconds")
    return seconds


def check_draft(
    step_count: int, first_error: int | None, explanation: str, tolerable: Sequence[int]
) -> Answer:
    if first_error is not None:
        check_index(step_count, first_error)
    if not all(0 <= step < step_count for step in tolerable):
        raise Refused(f"Give steps from 0 to {step_count - 1}.", field="tolerable")
    return Answer(first_error, check_text("explanation", explanation), tuple(sorted(set(tolerable))))


def check_answer(
    step_count: int, first_error: int | None, explanation: str, tolerable: Sequence[int]
) -> Answer:
    answer = check_draft(step_count, check_index(step_count, first_error), explanation, tolerable)
    if first_error != CORRECT and not answer.explanation:
        raise Refused(f"Say briefly why step {first_error} is wrong.", field="explanation")
    if first_error in answer.tolerable:
        raise Refused(f"Step {first_error} cannot be both the first error and tolerable.", field="tolerable")
    return answer
