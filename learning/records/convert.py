"""Turning one row's fields into records, and checking them."""

import re
from operator import attrgetter
from typing import Any

import msgspec

from learning.records import limits
from learning.records.labels import LabelReader
from learning.records.mapping import SPLIT_WORDS, Mapping, Row
from learning.records.reasoning import join_reasoning
from learning.records.record import ExpertAnswer, NeedsMapping, Record, RowError
from learning.records.shapes import read_chats, read_message, spread_responses
from learning.records.steps import split_listed_steps, split_response
from learning.records.text import find_damaged_command, make_storable, mend_line_ends
from learning.records.values import describe, is_missing, read_text, read_truth, starts_list, unpack_list
from learning.types import CORRECT

_LONGEST = {
    "problem": limits.PROBLEM_LENGTH,
    "response": limits.SOLUTION_LENGTH,
    "explanation": limits.PROBLEM_LENGTH,
    "final_answer": limits.PROBLEM_LENGTH,
    "reference_answer": limits.PROBLEM_LENGTH,
    "reference_solution": limits.SOLUTION_LENGTH,
    "id": limits.NAME_LENGTH,
    "generator": limits.NAME_LENGTH,
    "subset": limits.NAME_LENGTH,
    "label_source": limits.NAME_LENGTH,
}
_get_texts = attrgetter(*_LONGEST)
_KEPT_AS_IS = {"problem", "response", "explanation", "reference_solution"}
_PROCESSBENCH_ID = re.compile(r"(gsm8k|math|olympiadbench|omnimath)-\d+")


class Converter:
    """Converts the rows of one file. A row that is unlike the others is more likely damaged than meant."""

    def __init__(self, mapping: Mapping) -> None:
        self.mapping = mapping
        self.labels = LabelReader(mapping)
        self.needs_solution = False
        self.needs_list = False

    def convert(self, fields: Row) -> list[Record]:
        """`fields` holds the row's values under the native names. A list of responses gives a record each."""
        read_chats(fields)
        return [self._build(each) for each in spread_responses(fields)]

    def _build(self, fields: Row) -> Record:
        _gather_response(fields)
        record = Record(problem="")
        for field, value in fields.items():
            if field in _LONGEST and value is not None:
                setattr(record, field, _read_field(value, field))
        if not record.problem.strip():
            raise RowError("problem is missing or empty.")
        if record.response.isspace():
            record.response = ""
        record.final_answer_correct = read_truth(fields.get("final_answer_correct"), "final_answer_correct")
        self._read_solution(record, fields)
        if "\n#### " in record.reference_answer:  # GSM8K gives the working and the answer as one text.
            record.reference_solution = record.reference_solution or record.reference_answer
            record.reference_answer = record.reference_answer.rpartition("\n#### ")[2].strip()
        if "subset" not in fields and (found := _PROCESSBENCH_ID.fullmatch(record.id)):
            record.subset = found[1]
        if not is_missing(split := fields.get("split")):
            record.split = _read_split(split)
        if annotations := fields.get("annotations"):
            record.annotations = _read_annotations(annotations)
        return record

    def _read_solution(self, record: Record, fields: Row) -> None:
        label = fields.get("label")
        labelled = not is_missing(label)
        record.steps = self._read_steps(fields.get("steps"), labelled)
        if not record.steps and record.response:
            record.steps = self._split_response(record.response, label if labelled else None)
        if record.steps:
            record.label = self.labels.read(label, len(record.steps)) if "label" in fields else None
        elif self.needs_solution and not record.response:
            raise RowError("steps and response are both missing or empty.")
        elif labelled:
            raise RowError(
                f"label is {describe(label)}, but there are no steps for it to count. A chain of thought gets its "
                "steps from a summary, so import it with the labels ignored."
            )

    def _split_response(self, response: str, label: Any) -> tuple[str, ...]:
        if self.mapping.separator or (label is not None and self.mapping.label):
            return _check_steps(self._split_text(response, labelled=label is not None))
        if label not in (None, CORRECT):
            raise NeedsMapping(
                f"label is {describe(label)}, but the row has a response and no steps for it to count. Map "
                "reference_answer or final_answer_correct to that column. If it is a step's index, map steps "
                "to the response's column."
            )
        return split_response(response)

    def _read_steps(self, value: Any, labelled: bool) -> tuple[str, ...]:
        if isinstance(value := unpack_list(value), list):
            return _check_steps(value)
        text = read_text(value, "steps")
        if starts_list(text):
            raise RowError(
                "steps starts like a list, but is not valid JSON. A spreadsheet may have cut it short."
            )
        if self.needs_list and text.strip():
            raise RowError(f"steps is {describe(text)}, where other rows have a list.")
        return _check_steps(self._split_text(mend_line_ends(text), labelled)) if text else ()

    def _split_text(self, text: str, labelled: bool) -> list[str]:
        separator = (self.mapping.separator or "").replace("\\n", "\n")
        if not separator and (steps := split_listed_steps(text)) is not None:
            return list(steps)
        if not separator and labelled:
            raise RowError(
                "its steps are one text with both line breaks and blank lines, so the label's step is unclear. "
                "Give the separator in the mapping."
            )
        return [step.strip() for step in text.split(separator or "\n\n") if step.strip()]


def _gather_response(fields: Row) -> None:
    if isinstance(response := fields.get("response"), dict) and "content" in response:
        fields["response"] = read_message(response)
    if thinking := read_text(fields.get("thinking"), "thinking"):
        answer = read_text(fields.get("response"), "response")
        fields["response"] = join_reasoning(thinking, answer) if "response" in fields else thinking


def _read_field(value: Any, field: str) -> str:
    if isinstance(value, str):
        text = value
    elif isinstance(value, list) and field in ("reference_answer", "final_answer"):
        text = ", ".join(read_text(part, field) for part in value)
    else:
        text = read_text(value, field)
    if len(text) > _LONGEST[field]:
        raise RowError(f"{field} has {len(text):,} characters, and the limit is {_LONGEST[field]:,}.")
    # A leading tab stays, since it may be all that is left of `\times`.
    return mend_line_ends(text if field in _KEPT_AS_IS else text.lstrip(" \xa0").rstrip())


def _check_steps(given: list[Any]) -> tuple[str, ...]:
    if len(given) > limits.STEPS:
        raise RowError(f"it has {len(given):,} steps, and the limit is {limits.STEPS:,}.")
    if None in given:
        raise RowError(f"step {given.index(None)} is null.")
    steps = [step if isinstance(step, str) else read_text(step, "a step") for step in given]
    whole = "".join(steps)
    if len(whole) > limits.SOLUTION_LENGTH:
        raise RowError(
            f"its steps have {len(whole):,} characters, and the limit is {limits.SOLUTION_LENGTH:,}."
        )
    if steps and (not whole or whole.isspace()):
        raise RowError("every step is empty.")
    return tuple(map(mend_line_ends, steps) if "\r" in whole else steps)


def _read_split(value: Any) -> Any:
    if split := SPLIT_WORDS.get(read_text(value, "split").strip().lower()):
        return split
    raise RowError(f"split is {describe(value)}, not train, validation or bench.")


def _read_annotations(value: Any) -> tuple[ExpertAnswer, ...]:
    try:
        return msgspec.convert(unpack_list(value), tuple[ExpertAnswer, ...])
    except (ValueError, RecursionError) as error:
        raise RowError(f"annotations is not as an export writes it: {error}.") from None


def inspect_text(record: Record) -> list[str]:
    """Make the record storable, and say what in its text a person should know of."""
    texts = _get_texts(record)
    whole = " ".join([*texts, *record.steps])
    notes = []
    if make_storable(whole) is not whole:
        for field, text in zip(_LONGEST, texts, strict=True):
            setattr(record, field, make_storable(text))
        record.steps = tuple(map(make_storable, record.steps))
        notes.append("a NUL or a lone surrogate was replaced by \ufffd.")
    if command := find_damaged_command(whole):
        notes.append(
            f"a control character stands where {command} was probably meant. The text is kept as it is. "
            "In JSON, write each backslash twice."
        )
    return notes
