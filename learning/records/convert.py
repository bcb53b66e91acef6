"""Turning one row's fields into records, and checking them."""

import re
from typing import Any

import msgspec

from learning.records import limits
from learning.records.labels import LabelReader
from learning.records.mapping import SPLIT_WORDS, Mapping, Row
from learning.records.reasoning import join_reasoning
from learning.records.record import ExpertAnswer, NeedsMapping, Record, RowError
from learning.records.shapes import is_chat, read_chat, read_message
from learning.records.steps import split_listed_steps, split_response
from learning.records.text import find_damaged_command, make_storable
from learning.records.values import describe, is_missing, read_text, read_truth, unpack_list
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
_KEPT_AS_IS = {"problem", "response", "explanation", "reference_solution"}
_ONE_FOR_EACH = ("thinking", "final_answer", "final_answer_correct", "generator")
_PROCESSBENCH_ID = re.compile(r"(gsm8k|math|olympiadbench|omnimath)-\d+")


def convert_row(fields: Row, mapping: Mapping, labels: LabelReader) -> list[Record]:
    """`fields` holds the row's values under the native names. A list of responses gives a record each."""
    if "messages" in fields and not is_missing(messages := unpack_list(fields.pop("messages"))):
        solved = fields.get("steps") or fields.get("response")
        if not (solved and fields.get("problem")):
            asked, answered = read_chat(messages)
            fields["problem"] = fields.get("problem") or asked
            fields["response"] = fields.get("response") or answered
    if is_chat(problem := unpack_list(fields.get("problem"))):
        fields["problem"] = read_chat(problem)[0]
    responses = unpack_list(fields.get("response"))
    if is_chat(responses) and len(responses) > 1 and responses[0].get("role") in ("system", "user"):
        responses = fields["response"] = read_chat(responses)[1]
    if not isinstance(responses, list):
        return [_build(fields, mapping, labels)]
    return [_build(each, mapping, labels) for each in _spread(fields, responses)]


def _spread(fields: Row, responses: list[Any]) -> list[Row]:
    if len(responses) > limits.SOLUTIONS_IN_ROW:
        raise RowError(f"it has {len(responses):,} responses; the limit is {limits.SOLUTIONS_IN_ROW:,}.")
    rows = [fields | {"response": response} for response in responses or [""]]
    if len(rows) > 1 and (id := read_text(fields.get("id"), "id")):
        for place, row in enumerate(rows):
            row["id"] = f"{id}/{place}"
    for field in _ONE_FOR_EACH:
        if isinstance(values := unpack_list(fields.get(field)), list):
            if values and len(values) != len(responses):
                raise RowError(f"it has {len(responses)} responses but {len(values)} values of {field}.")
            for row, value in zip(rows, values or [None] * len(rows), strict=True):
                row[field] = value
    return rows


def _build(fields: Row, mapping: Mapping, labels: LabelReader) -> Record:
    if isinstance(response := fields.get("response"), dict) and "content" in response:
        fields["response"] = read_message(response)
    if thinking := read_text(fields.get("thinking"), "thinking"):
        fields["response"] = join_reasoning(thinking, read_text(fields.get("response"), "response"))
    record = Record(problem="")
    for field, value in fields.items():
        if field in _LONGEST and value is not None:
            setattr(record, field, _read_field(value, field))
    if not record.problem.strip():
        raise RowError("problem is missing or empty.")
    if record.response.isspace():
        record.response = ""
    record.final_answer_correct = read_truth(fields.get("final_answer_correct"), "final_answer_correct")
    _read_solution(record, fields, mapping, labels)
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


def _read_field(value: Any, field: str) -> str:
    text = read_text(value, field)
    if len(text) > _LONGEST[field]:
        raise RowError(f"{field} has {len(text):,} characters, and the limit is {_LONGEST[field]:,}.")
    return _mend_line_ends(text if field in _KEPT_AS_IS else text.strip(" \xa0").rstrip())


def _mend_line_ends(text: str) -> str:
    return re.sub("(?<!\r)\r+\n", "\n", text) if "\r" in text else text


def _read_solution(record: Record, fields: Row, mapping: Mapping, labels: LabelReader) -> None:
    label = fields.get("label")
    labelled = not is_missing(label)
    record.steps = _read_steps(fields.get("steps"), mapping, labelled)
    if not record.steps and record.response:
        if labelled and not mapping.label and str(label) != str(CORRECT):
            raise NeedsMapping(
                f"label is {describe(label)}, but the row has a response and no steps for it to count. "
                "Map reference_answer or final_answer_correct to that column. If it is a step's index, "
                "map steps to the response's column and give the separator."
            )
        listed = mapping.separator or (labelled and mapping.label)
        record.steps = _read_steps(record.response, mapping, labelled) if listed else ()
        record.steps = record.steps or split_response(record.response)
    if record.steps:
        record.label = labels.read(label, len(record.steps)) if "label" in fields else None
    elif labelled:
        raise RowError(f"label is {describe(label)}, but there are no steps.")
    elif not record.response and "steps" in fields and "response" not in fields:
        raise RowError("steps is empty.")


def _read_steps(value: Any, mapping: Mapping, labelled: bool) -> tuple[str, ...]:
    if not isinstance(value := unpack_list(value), list):
        value = _split_text(_mend_line_ends(read_text(value, "steps")), mapping, labelled)
    if len(value) > limits.STEPS:
        raise RowError(f"it has {len(value):,} steps, and the limit is {limits.STEPS:,}.")
    steps = tuple([_mend_line_ends(read_text(step, "a step")) for step in value])
    if (length := sum(map(len, steps))) > limits.SOLUTION_LENGTH:
        raise RowError(f"its steps have {length:,} characters; the limit is {limits.SOLUTION_LENGTH:,}.")
    if steps and not any(map(str.strip, steps)):
        raise RowError("every step is empty.")
    return steps


def _split_text(text: str, mapping: Mapping, labelled: bool) -> list[str]:
    if mapping.separator:
        separator = mapping.separator.replace("\\n", "\n")
        return [step.strip() for step in text.split(separator) if step.strip()]
    if (steps := split_listed_steps(text)) is not None:
        return list(steps)
    if labelled:
        raise RowError(
            "steps is one text with both line breaks and blank lines, so the label's step is unclear. "
            "Give the separator in the mapping."
        )
    return [step.strip() for step in text.split("\n\n") if step.strip()]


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
    texts = [getattr(record, field) for field in _LONGEST]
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
