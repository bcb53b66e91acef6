"""Splitting a short solution into steps, with no model."""

import re
from collections.abc import Iterable

from learning.records.reasoning import find_reasoning

SHORT_LENGTH = 6_000
SHORT_STEPS = 40

_RULE = re.compile(r"^[ \t]*---+[ \t]*$", re.MULTILINE)
_STEP_HEADING = re.compile(r"^(?=[#* \t]{0,12}step[ \t]?\d)", re.MULTILINE | re.IGNORECASE)
_PARAGRAPH = re.compile(r"(?<=\n\n)(?=[^\n])")
_LINE = re.compile(r"(?<=\n)")
_SENTENCE = re.compile(r"(?<=[.?!] )(?<!\b[A-Z]\. )(?<!\b[DM][rs]\. )(?<!\bMrs\. )(?<!^\d\. )(?=[A-Z])")
_BLANK_LINE = re.compile(r"\n[ \t]+(?=\n)")
_TITLE = re.compile(r"#{1,3} [^\n=]*|\*\*[^\n*=]*\*\*|\d+\.")
_DISPLAY = ("\\[", "$$", "\\begin{")
# Reasoning models think aloud. A few of these words mark a chain of thought that lost its tags.
_THINKING_ALOUD = re.compile(r"\b(?:Wait|Hmm|Alternatively|Let me (?:double-)?check)\b|\AOkay, ")


def split_response(response: str) -> tuple[str, ...]:
    """The steps of a short, direct solution. A chain of thought gives none: it needs a summary."""
    trace = find_reasoning(response)
    if trace.tagged and trace.reasoning:
        return ()
    text = trace.closing if trace.tagged else trace.reasoning
    if len(text) > SHORT_LENGTH or len(_THINKING_ALOUD.findall(text)) > 1:
        return ()
    steps = split_steps(text)
    return steps if len(steps) <= SHORT_STEPS else ()


def split_steps(text: str) -> tuple[str, ...]:
    """Cut at the coarsest marks that the text has, and never inside mathematics or code."""
    text = _BLANK_LINE.sub("\n", text.strip())
    if len(headed := _STEP_HEADING.split(text)) > 2:
        return _tidy(_RULE.sub("", step) for step in [headed[0] + headed[1], *headed[2:]])
    for mark in (_RULE, _PARAGRAPH, _LINE, _SENTENCE):
        if len(steps := _tidy(_join_unfinished(mark.split(text)))) > 1:
            return steps
    return _tidy([text])


def split_listed_steps(text: str) -> tuple[str, ...] | None:
    """Read steps that a person listed in one cell. None where two readings give different counts."""
    text = _BLANK_LINE.sub("\n", text.strip())
    if _RULE.search(text):
        return _tidy(_RULE.split(text))
    lines, paragraphs = _tidy(text.split("\n")), _tidy(text.split("\n\n"))
    return lines if len(paragraphs) in (1, len(lines)) else None


def _join_unfinished(pieces: list[str]) -> list[str]:
    steps: list[str] = []
    for piece in pieces:
        # A delimiter that never closes must not swallow, and rescan, all that follows.
        joinable = steps and len(steps[-1]) < SHORT_LENGTH
        if joinable and (_is_unfinished(steps[-1]) or piece.lstrip().startswith(_DISPLAY)):
            steps[-1] += piece
        else:
            steps.append(piece)
    return steps


def _is_unfinished(step: str) -> bool:
    return bool(
        step.rstrip("* \n").endswith(":")
        or _TITLE.fullmatch(step.strip())
        or step.count("$$") % 2
        or step.count("```") % 2
        or step.count("\\[") - step.count("\\\\[") > step.count("\\]")
        or step.count("\\(") > step.count("\\)")
        or step.count("\\begin{") > step.count("\\end{")
    )


def _tidy(steps: Iterable[str]) -> tuple[str, ...]:
    return tuple(stripped for step in steps if (stripped := step.strip()))
