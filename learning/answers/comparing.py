"""Compares answers: numbers and words here, and anything else in a program that can be killed."""

import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Literal, cast

from learning.answers.extracting import LONGEST_ANSWER, extract_answer
from learning.answers.forms import Form, read_form
from learning.types import MisstepError

Match = Literal["equal", "different", "unknown"]

DEADLINE = 5.0
WORDS = re.compile(r"[^\W\d_]{3,}(?:[ ,'-]+[^\W\d_]+)*|[^\W\d_]+(?:[ ,'-]+[^\W\d_]{2,})+")
PROSE = re.compile(r"(?<![\\a-zA-Z{])(?!and\b|sqrt|sin|cos|tan|log)[a-zA-Z]{4,}")
LONG_DECIMAL = re.compile(r"-?\d*\.(\d{5,})")
CHOICE = re.compile(r"[A-J]")
TIME = re.compile(r"0?(\d{1,2}:\d\d) ?(?:([ap])\.?m)?", re.IGNORECASE)


def grade_solution(text: str, reference_answer: str) -> bool | None:
    """Whether the final answer is right. None, which is never a label, when that cannot be told."""
    match = compare_answers(extract_answer(text) or "", reference_answer)
    return None if match == "unknown" else match == "equal"


def group_answers(answers: Sequence[str | None]) -> list[int | None]:
    """For each answer, the index of the first one that is known to equal it."""
    leaders: dict[str, int] = {}
    groups: dict[str | None, int | None] = {None: None}
    for index, answer in enumerate(answers):
        if answer is not None and answer not in groups:
            equals = (first for leader, first in leaders.items() if are_interchangeable(answer, leader))
            groups[answer] = next(equals, index)
            if groups[answer] == index:
                leaders[answer] = index
    return [groups[answer] for answer in answers]


def are_interchangeable(one: str, other: str) -> bool:
    # `2x + 1 = 5` is accepted for the reference 5, but 5 is not accepted for that equation.
    return compare_answers(one, other) == "equal" and compare_answers(other, one) == "equal"


@lru_cache(maxsize=65536)
def compare_answers(answer: str, reference: str, deadline: float = DEADLINE) -> Match:
    """Safe in any thread or worker. Past `deadline` seconds of algebra the result is unknown."""
    if max(len(answer), len(reference)) > LONGEST_ANSWER:
        return "unknown"
    ours, theirs = read_form(answer), read_form(reference)
    if not ours.text or not theirs.text:
        return "unknown"
    if ours.unit and theirs.unit and ours.unit != theirs.unit:
        return "unknown"
    if ours.number is not None and theirs.number is not None:
        return "equal" if has_value(ours, theirs.number) or has_value(theirs, ours.number) else "different"
    if ours.text.replace(" ", "") == theirs.text.replace(" ", "") and ours.number == theirs.number:
        return "equal"
    match = compare_words(ours.text, theirs.text) or algebra.compare(spell(ours), spell(theirs), deadline)
    # 90 degrees may be π/2.
    converts = {ours.unit, theirs.unit} == {"", "degree"} and r"\pi" in ours.text + theirs.text
    return "unknown" if match == "different" and converts else match


def has_value(form: Form, value: Fraction) -> bool:
    """50% is both 50 and 1/2. Five decimals or more may stand for a fraction that has no end."""
    assert form.number is not None
    if form.number == value or (form.unit == "%" and form.number == value * 100):
        return True
    decimal = LONG_DECIMAL.fullmatch(form.text)
    if not decimal or 10 ** value.denominator.bit_length() % value.denominator == 0:
        return False
    return abs(form.number - value) < min(Fraction(1, 10 ** len(decimal[1])), abs(value) / 10**4)


def compare_words(ours: str, theirs: str) -> Match | None:
    """Settles what algebra would misread: to it, `east` and `seat` are the same product."""
    if CHOICE.fullmatch(ours) and CHOICE.fullmatch(theirs):
        return "different"
    if (our_time := TIME.fullmatch(ours)) and (their_time := TIME.fullmatch(theirs)):
        halves = {half.lower() for half in (our_time[2], their_time[2]) if half}
        return "equal" if our_time[1] == their_time[1] and len(halves) < 2 else "different"
    if WORDS.fullmatch(ours) and WORDS.fullmatch(theirs):
        ours, theirs = ours.casefold(), theirs.casefold()
        if ours == theirs:
            return "equal"
        return "different" if (ours + theirs).isalpha() and sorted(ours) != sorted(theirs) else "unknown"
    if any(WORDS.fullmatch(text) or PROSE.search(text) for text in (ours, theirs)):
        return "unknown"
    return None


def spell(form: Form) -> str:
    """Numbers go to the algebra as read here, so that `1,000` is never taken for a list."""
    if form.number is None or LONG_DECIMAL.fullmatch(form.text):
        return form.text
    return rf"\frac{{{form.number.numerator}}}{{{form.number.denominator}}}"


class Algebra:
    """Keeps child programs that run Math-Verify: one a busy thread, and at most one a core."""

    def __init__(self) -> None:
        self.forget()
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self.idle: list[subprocess.Popen[str]] = []
        self.turns = threading.Semaphore(min(os.cpu_count() or 1, 8))

    def compare(self, answer: str, reference: str, deadline: float) -> Match:
        with self.turns:
            child = self.take_child()
            assert child.stdin and child.stdout
            print(json.dumps([answer, reference, deadline]), file=child.stdin, flush=True)
            if match := child.stdout.readline().strip():
                self.idle.append(child)
                return cast(Match, match)
            child.communicate()
            return "unknown"

    def take_child(self) -> subprocess.Popen[str]:
        try:
            while (child := self.idle.pop()).poll() is not None:
                child.communicate()
        except IndexError:
            program = [sys.executable, "-P", str(Path(__file__).with_name("algebra.py"))]
            child = subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            if not child.stdout or not child.stdout.readline():
                raise MisstepError("Math-Verify did not start, so answers cannot be compared.") from None
        return child


algebra = Algebra()
