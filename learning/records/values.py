"""Reading one cell as text, a truth value or a list, whether it came typed or as CSV text."""

import ast
import io
import json
import re
import tokenize
import warnings
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

from learning.records import limits
from learning.records.record import RowError

TRUTH_WORDS = dict.fromkeys(("true", "yes", "y", "t", "1", "1.0", "correct", "right"), True) | dict.fromkeys(
    ("false", "no", "n", "f", "0", "0.0", "incorrect", "wrong"), False
)
_SCALAR = (int, float, Decimal, date, type(None))
_MISSING = {"", "none", "null", "nan", "n/a", "na", "#n/a"}
_PARSER_ERRORS = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError, tokenize.TokenError)
_LIST = re.compile(r"""\s*\[\s*(?:["'{]|\]\s*$|(?:true|false)\b)""", re.IGNORECASE)


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in _MISSING
    return value is None or value != value  # NaN is how pandas writes a blank.


def describe(value: Any) -> str:
    """A value as a message may quote it."""
    if isinstance(value, (dict, list)):
        return "an object" if isinstance(value, dict) else "a list"
    text = str(value)
    return f"“{text[:40]}…”" if len(text) > 40 else f"“{text}”"


def read_text(value: Any, field: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and len(value) == 1 and not isinstance(value[0], list):
        return read_text(value[0], field)
    if not isinstance(value, _SCALAR):
        raise RowError(f"{field} is {describe(value)}, not text.")
    if is_missing(value):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_truth(value: Any, field: str) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    if is_missing(value):
        return None
    if isinstance(value, (dict, list)) or (truth := TRUTH_WORDS.get(str(value).strip().lower())) is None:
        raise RowError(f"{field} is {describe(value)}, not true or false.")
    return truth


def starts_list(value: Any) -> bool:
    return isinstance(value, str) and bool(_LIST.match(value))


def unpack_list(value: Any) -> Any:
    """A list that a table keeps as text: JSON, or Python's notation as pandas writes it. Else the value itself."""
    if not (starts_list(value) and value.rstrip().endswith("]")):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value, strict=False)
    with suppress(*_PARSER_ERRORS), warnings.catch_warnings(action="ignore"):
        if len(value) <= limits.SOLUTION_LENGTH and isinstance(
            read := ast.literal_eval(_add_commas(value.strip())), list
        ):
            return read
    return value


def _add_commas(text: str) -> str:
    """NumPy prints a list with no commas, and Python would join its strings into one."""
    parts, previous = [], None
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type != tokenize.NL:
            follows = previous == token.type and token.type in (tokenize.STRING, tokenize.NAME)
            parts.append(f",{token.string}" if follows else token.string)
            previous = token.type
    return "".join(parts)
