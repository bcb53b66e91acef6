"""Another verifier's recorded answers, matched to the solutions that they judge."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from learning.records import BadRow, FileError, Record
from learning.records.sources import Rows
from learning.types import CORRECT
from learning.verdicts import parse_verdict

ID_COLUMNS = ("id", "case_id", "external_id")
VERDICT_COLUMNS = (
    *("prediction", "predicted_first_error_step", "predicted_label", "pred", "verdict", "first_error"),
    *("generated_critique", "critique", "output"),
)


def read_recorded(path: Path | str, records: Sequence[Record]) -> list[list[int | None]]:
    """Each record's verdicts. Rows match by id, or in order if they have none; repeats of an id are votes."""
    positions = {record.id: i for i, record in enumerate(records) if record.id}
    verdicts: list[list[int | None]] = [[] for _ in records]
    for order, (number, row) in enumerate(Rows(path)):
        if isinstance(row, BadRow):
            raise FileError(f"{path}: {row}")
        row = row if isinstance(row, dict) else {"prediction": row}
        column = next((name for name in VERDICT_COLUMNS if name in row), None)
        if column is None:
            raise FileError(f"{path}: Row {number} needs one of the fields {', '.join(VERDICT_COLUMNS)}.")
        name = next((str(row[name]) for name in ID_COLUMNS if row.get(name) not in (None, "")), "")
        if name and positions:
            if len(positions) < len(records):
                raise FileError(
                    "The solutions' ids are not all present and distinct, so none can be matched."
                )
            # An id may carry a prefix, as in processbench.gsm8k.gsm8k-0.
            position = positions.get(name, positions.get(name.rpartition(".")[2]))
        elif (position := order) >= len(records):
            raise FileError(f"{path} has no ids to match, and more rows than the {len(records):,} solutions.")
        if position is not None:
            values = row[column] if isinstance(row[column], list) else [row[column]]
            try:
                verdicts[position] += [_read_verdict(value, len(records[position].steps)) for value in values]
            except ValueError as error:
                raise FileError(f"{path}: Row {number}: {column} {error}") from None
    if missing := [record.id or f"number {i + 1}" for i, record in enumerate(records) if not verdicts[i]]:
        raise FileError(f"{path} has no prediction for {len(missing):,} solutions, first {missing[0]}.")
    return verdicts


def _read_verdict(value: Any, steps: int) -> int | None:
    """An index, as a number or in digits, or a verifier's whole output. One out of range is no verdict."""
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return parse_verdict(value, steps)
    if value is None or value != value:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or value % 1:
        raise ValueError(f"is {value!r:.40}, not a step's index or a verifier's output.")
    return int(value) if CORRECT <= value < steps else None
