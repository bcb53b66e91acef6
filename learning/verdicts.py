"""The one reader of a verifier's output, for scoring, reward and evaluation."""

import re

from learning.types import CORRECT, Completion, Kind, Verification

WRONG = 0
"""Mirror's False. It names no step; like any verdict but CORRECT, it fails the solution."""

_BOX = re.compile(r"\\box(?:ed)?\s*\{")
_OPENING = r"[\s$*]*(?:\\(?:text|textbf|mathrm|mathbf)\s*\{\s*){0,2}"
_GAP = r"(?:[\s}:~_]|\\[ ,;])*"
_INDEX = re.compile(rf"{_OPENING}(?:step{_GAP})?(-\s*)?([0-9]{{1,9}})[\s$*]*", re.IGNORECASE)
_TRUTH = re.compile(rf"{_OPENING}(true|false)[\s$*]*", re.IGNORECASE)
_LONGEST_VERDICT = 80


def after_reasoning(text: str) -> str:
    """What follows the thinking. Thinking that never closes is followed by nothing."""
    return text.rpartition("</think>")[2].partition("<think>")[0]


def parse_verdict(text: str, steps: int, kind: Kind = "opv") -> int | None:
    """Read the last box after the reasoning. None if it is missing, no verdict, or out of range.

    An earlier box never stands in for a bad last one: it may quote the solution's own answer.
    """
    content = _last_box(after_reasoning(text))
    if kind == "mirror":
        truth = _TRUTH.fullmatch(content)
        return None if truth is None else CORRECT if truth[1].lower() == "true" else WRONG
    match = _INDEX.fullmatch(content.replace("−", "-").replace("–", "-"))
    if match is None:
        return None
    index = -int(match[2]) if match[1] else int(match[2])
    return index if CORRECT <= index < steps else None


def read_verification(completion: Completion, sample: int, steps: int, kind: Kind = "opv") -> Verification:
    """Only a finished output can hold a verdict: a box in one that was cut off is a guess."""
    if completion.finish != "stop":
        return Verification(sample, completion.text, completion.finish, None, completion.tokens)
    verdict = parse_verdict(completion.text, steps, kind)
    outcome = "unparsed" if verdict is None else "parsed"
    return Verification(sample, completion.text, outcome, verdict, completion.tokens)  # type: ignore[arg-type]


def _last_box(text: str) -> str:
    """The last box's content without trailing braces, or nothing if it does not close soon."""
    start = max((box.end() for box in _BOX.finditer(text)), default=len(text))
    depth = 1
    for end, character in enumerate(text[start : start + _LONGEST_VERDICT], start):
        depth += (character == "{") - (character == "}")
        if depth == 0:
            return text[start:end].rstrip("} ")
    return ""
