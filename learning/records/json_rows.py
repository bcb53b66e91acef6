"""Rows of JSON: one a line, in an array, or pretty-printed one after another."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import msgspec

from learning.records import limits
from learning.records.record import BadRow, FileError

_CHUNK = 2**18
_GAP = re.compile(r"[\s,\ufeff]*")
# This one also reads what Python writes and the standard forbids: NaN, lone surrogates and raw tabs.
_LENIENT = json.JSONDecoder(strict=False)
_TOO_DEEP = "it is nested hundreds of levels deep."


def is_json_lines(head: str) -> bool:
    """Pretty-printed JSON breaks its first line early, and indents the next."""
    first, second, *_ = [*filter(str.strip, head.split("\n", 50)), "", ""]
    if not first.lstrip().startswith("{") or first.rstrip().endswith(("[", "{")):
        return False
    return first.rstrip().endswith("}") or not second or second.startswith("{")


def read_json_lines(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    """Each line stands alone, so a broken one costs no other."""
    decode = msgspec.json.Decoder().decode
    for number, line in enumerate(lines, 1):
        try:
            yield number, decode(line)
        except (ValueError, RecursionError):
            limits.check_rows(number)
            if line := line.strip().strip("\ufeff\x1a").removesuffix(","):
                yield number, _decode_leniently(number, line)


def _decode_leniently(number: int, line: str) -> Any:
    try:
        return _LENIENT.decode(line)
    except (ValueError, RecursionError) as error:
        return BadRow(number, _explain(error), line)


def read_json_values(stream: TextIO) -> Iterator[tuple[int, Any]]:
    """The items of a top-level array, or top-level objects, without holding more than one."""
    buffer, start, number, in_array = "", 0, 0, False
    while True:
        start = _GAP.match(buffer, start).end()  # type: ignore[union-attr]
        if start == len(buffer):
            buffer, start = stream.read(_CHUNK), 0
            if buffer:
                continue
            if in_array:
                raise FileError(f"The file is cut short after row {number}: its closing ] is missing.")
            return
        if buffer[start] == ("]" if in_array else "["):
            start, in_array = start + 1, not in_array
            continue
        try:
            value, start = _LENIENT.raw_decode(buffer, start)
        except (ValueError, RecursionError) as error:
            held = len(buffer) - start
            more = stream.read(max(_CHUNK, held)) if _may_be_cut(error) else ""
            if not more:
                raise FileError(f"Row {number + 1}: {_explain(error)}") from None
            if held > limits.ROW_LENGTH:
                raise FileError(
                    f"Row {number + 1} is longer than {limits.ROW_LENGTH:,} characters. If it wraps all "
                    "the records, save them as a plain array or as JSON Lines."
                ) from None
            buffer, start = buffer[start:] + more, 0
            continue
        number += 1
        yield number, value


def _may_be_cut(error: Exception) -> bool:
    """Whether the fault may only be that the buffer ends inside the value."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated string") or len(error.doc) - error.pos < 20


def _explain(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return _TOO_DEEP
    if not isinstance(error, json.JSONDecodeError):
        return "it holds a number with thousands of digits."
    near = error.doc[max(error.pos - 15, 0) : error.pos + 25].strip()
    hint = " Write each backslash twice, as in \\\\sqrt." if "escape" in error.msg else ""
    return f"this is not valid JSON ({error.msg.removesuffix(' at')}) near “{near}”.{hint}"
