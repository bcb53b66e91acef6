"""A program that compares answers with Math-Verify, one JSON line at a time.

The kernel ends it at a comparison's deadline, which no Python timer can do inside a huge power.
"""

import json
import logging
import signal
import sys
from functools import lru_cache
from typing import Any

import sympy
from math_verify import LatexExtractionConfig, grader, parse, verify

rounded_equality = grader.sympy_numeric_eq


def are_equal_numbers(one: Any, other: Any, *precision: int) -> bool:
    """Replaces Math-Verify's test, to which all small numbers are zero: 1/3^40 equals 1/3^41 there."""
    if one.is_Matrix or other.is_Matrix:
        return rounded_equality(one, other, *precision)
    if not (one.is_number and other.is_number):
        return False
    decimals = one.atoms(sympy.Float) | other.atoms(sympy.Float)
    exact = {decimal: sympy.Rational(str(decimal)) for decimal in decimals}
    rounded = one.is_Float or other.is_Float
    one, other = one.xreplace(exact).doit(), other.xreplace(exact).doit()
    if one == other:
        return True
    if not (one.is_finite and other.is_finite):
        return False
    if rounded and any((value * 10**4).q > 1 for value in exact.values()):
        return bool(abs((one - other).evalf(30)) < abs(other.evalf(30)) / 10**5)
    # Anything else is left to Math-Verify's symbolic test, unless the two cancel to 500 digits.
    return not (one - other).evalf(15, maxn=500).is_comparable and bool((one - other).equals(0))


@lru_cache(maxsize=4096)
def read(answer: str) -> list[Any]:
    boxed = rf"\boxed{{{answer}}}"
    config = [LatexExtractionConfig(boxed_match_priority=0)]
    return parse(boxed, config, "no_fallback", "first_match", parsing_timeout=0)


def are_far_apart(one: Any, other: Any) -> bool:
    """Two numbers that plainly differ, which Math-Verify would first try to simplify into each other."""
    # A percentage is an unevaluated product, and may equal either of two values.
    if not all(
        isinstance(side, sympy.Expr) and side.is_number and not side.has(sympy.UnevaluatedExpr)
        for side in (one, other)
    ):
        return False
    ours, theirs = one.evalf(), other.evalf()
    return bool(ours.is_Float and theirs.is_Float and abs(ours - theirs) > (1 + abs(theirs)) / 1000)


def compare(answer: str, reference: str) -> str:
    try:
        ours, theirs = read(answer), read(reference)
        if not ours or not theirs:
            return "unknown"
        if are_far_apart(ours[0], theirs[0]):
            return "different"
        equal = verify(theirs, ours, allow_set_relation_comp=True, timeout_seconds=0, raise_on_error=True)
    except Exception:  # SymPy raises every kind of error on odd input.
        return "unknown"
    return "equal" if equal else "different"


def serve() -> None:
    logging.disable()
    grader.sympy_numeric_eq = are_equal_numbers
    for silent_end in (signal.SIGALRM, signal.SIGPIPE, signal.SIGINT):
        signal.signal(silent_end, signal.SIG_DFL)
    # The first comparison builds the parser, which should not count against a deadline.
    print(compare(r"\sqrt{x^2+1}", r"\frac{1}{2}"), flush=True)
    for line in sys.stdin:
        answer, reference, deadline = json.loads(line)
        signal.setitimer(signal.ITIMER_REAL, deadline)
        match = compare(answer, reference)
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(match, flush=True)


if __name__ == "__main__":
    serve()
