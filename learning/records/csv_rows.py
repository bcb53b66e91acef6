"""Rows of CSV and TSV, as programs and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from learning.records import limits
from learning.records.record import BadRow, FileError

_DELIMITERS = ",\t;|"
_HEADER_WITHIN = 30
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_NUMBER = re.compile(r"-\d+(\.\d+)?")

csv.field_size_limit(limits.ROW_LENGTH)


def guard_cell(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula. Reading removes it."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _unguard_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def read_csv(head: str, lines: Iterable[str], is_known: Callable[[str], bool]) -> Iterator[tuple[int, Any]]:
    """Rows are numbered as a spreadsheet shows them. `is_known` recognizes a column's name."""
    delimiter, header_number, header = _find_header(head, is_known)
    names = _name_columns(header)
    number = 0
    try:
        for number, cells in enumerate(_parse(lines, delimiter), 1):
            limits.check_rows(number)
            if number <= header_number or not any(map(str.strip, cells)) or _is_repeat(cells, header):
                continue
            if len(cells) < len(names) or any(map(str.strip, cells[len(names) :])):
                cause = (
                    f"it has {len(cells)} cells and the header has {len(names)}. A cell that holds "
                    f"{delimiter!r} or a line break needs double quotes around it."
                )
                yield number, BadRow(number, cause, delimiter.join(cells))
            else:
                yield number, dict(zip(names, map(_unguard_cell, cells), strict=False))
    except csv.Error as error:
        raise FileError(
            f"Row {number + 1}: this is not valid CSV ({error}). Close each quoted cell, and write "
            'a quote inside one twice, as "".'
        ) from None


def _parse(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _find_header(head: str, is_known: Callable[[str], bool]) -> tuple[str, int, list[str]]:
    """The header may lie under a title. It is the early row that names the most known columns."""
    candidates = []
    for delimiter in _DELIMITERS:
        rows = islice(_parse(io.StringIO(head, newline=""), delimiter), _HEADER_WITHIN)
        with suppress(csv.Error):  # The wrong delimiter, or the head ends inside a cell.
            for number, cells in enumerate(rows, 1):
                names = {cell.strip() for cell in cells if len(cell) <= 60 and any(map(str.isalpha, cell))}
                candidates.append(((sum(map(is_known, names)), len(names), -number), delimiter, cells))
    if not candidates:
        raise FileError("Row 1: this is not valid CSV. The first row should name the columns.")
    (_, _, place), delimiter, cells = max(candidates, key=lambda candidate: candidate[0])
    return delimiter, -place, cells


def _name_columns(header: list[str]) -> list[str]:
    names = [cell.strip() for cell in header]
    while names and not names[-1]:
        names.pop()
    if len(names) > limits.COLUMNS:
        raise FileError(f"The file has {len(names):,} columns, and the limit is {limits.COLUMNS:,}.")
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise FileError(f"{count} columns are named “{name}”. Rename all but one.")
    return [name or f"column {place}" for place, name in enumerate(names, 1)]


def _is_repeat(cells: list[str], header: list[str]) -> bool:
    """Files that were joined end to end repeat their header, each perhaps after a byte-order mark."""
    return cells[1:] == header[1:] and cells[0].lstrip("\ufeff").strip('"') == header[0]
