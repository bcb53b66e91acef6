"""Reading records from any source, one at a time."""

import json
import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from learning.records import limits
from learning.records.convert import Converter, inspect_text
from learning.records.mapping import (
    Mapping,
    Row,
    check_match,
    list_columns,
    look_up,
    match_columns,
)
from learning.records.record import BadRow, FileError, NeedsMapping, Record, RowError
from learning.records.shapes import flatten_prm800k, is_prm800k, unwrap_rows
from learning.records.sources import Rows
from learning.records.text import make_storable
from learning.records.values import describe, starts_list

WARNINGS_KEPT = 100

_SAMPLE_ROWS = 200
_SAMPLE_LENGTH = 8_000_000
_LAYOUTS_KEPT = 256
_EXPORTED = ("label_source", "annotations")

logger = logging.getLogger(__name__)


def read_records(source: Path | str, mapping: Mapping | None = None) -> Iterator[Record]:
    """Stream the records of a file, a dataset's folder or `hf:owner/name`. A bad row raises `FileError`.

    Doubt about how the labels count is raised after the last record, so read to the end before using them.
    """
    reading = Reading(source, mapping)
    for item in reading:
        if isinstance(item, BadRow):
            raise FileError(f"{item} {reading.find_doubt() or ''}".strip())
        yield item
    for warning in reading.warnings:
        logger.warning(warning)


class Reading:
    """One pass over a source, which gives a `Record` or a `BadRow` at a time and keeps count."""

    def __init__(self, source: Path | str, mapping: Mapping | None = None, labelled: bool = True) -> None:
        self.mapping = mapping or Mapping()
        self.labelled = labelled
        self.rows = Rows(source, self.mapping.knows)
        self.converter = Converter(self.mapping)
        self.sample: list[Row] = []
        self.row: Row = {}  # The row behind the latest record.
        self.matched: dict[str, str] = {}
        self.row_count = self.warning_count = 0
        self.warnings: list[str] = []
        self._layouts: dict[tuple[str, ...], dict[str, str]] = {}

    @property
    def columns(self) -> list[str]:
        return list_columns(self.sample)

    @property
    def unread_columns(self) -> list[str]:
        read = {column.partition(".")[0] for column in self.matched.values()} | {*self.matched.values()}
        return [column for column in list_columns(self.sample, depth=1) if column not in read]

    def find_doubt(self) -> NeedsMapping | None:
        """Why the labels read so far may not be 0-based step indices."""
        return self.converter.labels.find_doubt()

    def __iter__(self) -> Iterator[Record | BadRow]:
        rows = self._open()
        for number, row in rows:
            self.row_count += 1
            if isinstance(row, BadRow):
                yield _make_bad_row(number, row.cause, row.content)
                continue
            try:
                records = self.converter.convert(self._pick(row))
            except RowError as error:
                yield _make_bad_row(number, str(error), _quote(row))
                continue
            except NeedsMapping as error:
                raise NeedsMapping(make_storable(f"Row {number}: {error}")) from None
            self.row = row
            for record in records:
                for note in inspect_text(record):
                    self._warn(f"Row {number}: {note}")
                yield record
        if doubt := self.find_doubt():
            raise doubt

    def _open(self) -> Iterator[tuple[int, Any]]:
        """Read the first rows, and settle from them what the columns mean."""
        rows, head, length = _flatten(_unwrap(iter(self.rows), self.mapping)), [], 0
        for number, row in rows:
            head.append((number, row))
            length += len(row.content if isinstance(row, BadRow) else _quote(row))
            if len(head) == _SAMPLE_ROWS or length > _SAMPLE_LENGTH:
                break
        if not head:
            raise FileError("The file holds no rows.")
        self.sample = [row for _, row in head if isinstance(row, dict)]
        if self.sample:
            self.matched = self._match(self.columns)
            check_match(self.matched, self.mapping, self.sample)
            steps = [look_up(row, self.matched["steps"]) for row in self.sample if "steps" in self.matched]
            self.converter.needs_list = any(isinstance(each, list) or starts_list(each) for each in steps)
            solved = self.matched.keys() & {"steps", "response", "thinking"}
            self.converter.needs_solution = bool(solved) and "label_source" not in self.matched
        return chain(head, rows)

    def _match(self, columns: list[str]) -> dict[str, str]:
        matched = match_columns(columns, self.mapping, self.sample)
        if "label_source" in columns:
            matched |= {field: field for field in _EXPORTED}
            self.converter.labels.declared = True  # An export of ours counts from 0.
        if not self.labelled:
            matched.pop("label", None)
        return matched

    def _pick(self, row: Row) -> Row:
        """Rows of JSON may differ in their keys, so each layout is matched once."""
        layout = tuple(row)
        if (matched := self._layouts.get(layout)) is None:
            if len(layout) > limits.COLUMNS:
                raise RowError(f"it has {len(layout):,} fields, and the limit is {limits.COLUMNS:,}.")
            if len(self._layouts) == _LAYOUTS_KEPT:
                self._layouts.clear()
            matched = self._layouts[layout] = self._match(list_columns([row]))
        return {
            field: row[column] if column in row else look_up(row, column) for field, column in matched.items()
        }

    def _warn(self, warning: str) -> None:
        self.warning_count += 1
        if len(self.warnings) < WARNINGS_KEPT:
            self.warnings.append(warning)


def _unwrap(rows: Iterator[tuple[int, Any]], mapping: Mapping) -> Iterator[tuple[int, Any]]:
    first, second = next(rows, None), next(rows, None)
    if first and not second and isinstance(first[1], dict) and (inner := unwrap_rows(first[1], mapping)):
        return enumerate(inner, 1)
    return chain(filter(None, (first, second)), rows)


def _flatten(rows: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    for number, row in rows:
        try:
            if isinstance(row, dict):
                yield number, flatten_prm800k(row) if is_prm800k(row) else row
            elif isinstance(row, BadRow):
                yield number, row
            else:
                raise RowError(f"it is {describe(row)}, not an object with fields.")
        except RowError as error:
            yield number, BadRow(number, str(error), _quote(row))


def _make_bad_row(number: int, cause: str, content: str) -> BadRow:
    return BadRow(number, make_storable(cause), make_storable(content[: limits.SOLUTION_LENGTH]))


def _quote(row: Any) -> str:
    try:
        return json.dumps(row, ensure_ascii=False, default=str)
    except RecursionError:
        return ""
