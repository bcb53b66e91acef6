"""Which column holds which field: what the user says, and what the usual names tell."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from learning.records.record import NeedsMapping
from learning.records.values import TRUTH_WORDS, is_missing

Row = dict[str, Any]

# Earlier names win.
USUAL_NAMES = {
    "id": "id external_id unique_id uuid uid idx",
    "problem": "problem question prompt query problem_statement instruction input",
    "steps": "steps solution_steps",
    "response": "response responses generations generation completion completions output outputs "
    "model_response model_output generated_solution message_content deepseek_solution",
    "thinking": "thinking reasoning reasoning_content message_thinking deepseek_reasoning",
    "messages": "messages conversations conversation",
    "label": "label first_error labels",
    "explanation": "explanation",
    "generator": "generator model model_name",
    "final_answer": "final_answer pred predicted_answer extracted_answer",
    "final_answer_correct": "final_answer_correct is_correct correct correctness_math_verify correctness",
    "reference_answer": "reference_answer ground_truth_answer gtruth_answer expected_answer gt_answer gt "
    "ground_truth reward_model.ground_truth answer",
    "reference_solution": "reference_solution ground_truth_solution gt_cot solution",
    "subset": "subset data_source source subject",
    "split": "split",
}
FIELDS = tuple(USUAL_NAMES)
SPLIT_WORDS = {"train": "train", "bench": "bench", "test": "bench"} | dict.fromkeys(
    ("validation", "valid", "val", "dev"), "validation"
)

_KNOWN = {name for names in USUAL_NAMES.values() for name in names.split()}
_SOLUTION_FIELDS = ("steps", "response", "thinking", "messages")
_OPTIONAL = ("id", "generator", "subset", "explanation", "reference_answer", "reference_solution")
_LIKE_A_SOLUTION = re.compile("solution|step|response|output|generation|completion|trace|attempt")
_LIKE_AN_INDEX = re.compile(r"-1|(step ?)?\d{1,2}")
_GRADES = {"-1", "good", "bad", "positive", "negative", *TRUTH_WORDS}


class Mapping(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The column that holds each field, with dots for a nested one.

    A field left at None is found by its usual names, and one set to "" is not read.
    """

    id: str | None = None
    problem: str | None = None
    steps: str | None = None
    response: str | None = None
    thinking: str | None = None
    messages: str | None = None
    label: str | None = None
    explanation: str | None = None
    generator: str | None = None
    final_answer: str | None = None
    final_answer_correct: str | None = None
    reference_answer: str | None = None
    reference_solution: str | None = None
    subset: str | None = None
    split: str | None = None

    first_step: Literal[0, 1] | None = None
    """The label that names the first step."""
    no_error: str | int | None = None
    """The label of a correct solution, where it is not -1. "" stands for a blank."""
    separator: str | None = None
    """What parts the steps, where they come as one text. A typed \\n stands for a line break."""

    def named_columns(self) -> dict[str, str]:
        return {field: column for field in FIELDS if (column := getattr(self, field))}

    def knows(self, column: str) -> bool:
        return _fold(column) in _KNOWN or column in self.named_columns().values()


def parse_mapping(given: str | dict[str, Any], pairs: Sequence[str] = ()) -> Mapping:
    """Read a mapping from JSON text or a dictionary, and from `field=column` pairs."""
    if odd := [pair for pair in pairs if "=" not in pair]:
        raise NeedsMapping(f"Write “{odd[0]}” as field=column.")
    try:
        fields = msgspec.json.decode(given or "{}", type=dict) if isinstance(given, str) else given
        mapping = msgspec.convert(fields | dict(pair.split("=", 1) for pair in pairs), Mapping, strict=False)
        if b"\\u0000" in msgspec.json.encode(mapping):
            raise ValueError("it holds a NUL")
    except (ValueError, RecursionError) as error:
        known = ", ".join(Mapping.__struct_fields__)
        raise NeedsMapping(f"The mapping is not valid: {error}. It takes {known}.") from None
    return mapping


def look_up(row: Any, column: str) -> Any:
    if column in row:
        return row[column]
    for key in column.split("."):
        if isinstance(row, list) and key.isdecimal() and int(key) < len(row):
            row = row[int(key)]
        elif isinstance(row, dict):
            row = row.get(key)
        else:
            return None
    return row


def list_columns(rows: Sequence[Row], depth: int = 3) -> list[str]:
    """The rows' columns in order, each followed by those nested in it."""
    columns = []
    for name in dict.fromkeys(name for row in rows for name in row):
        columns.append(name)
        if depth > 1 and (nested := [row[name] for row in rows if isinstance(row.get(name), dict)]):
            columns += [f"{name}.{inner}" for inner in list_columns(nested, depth - 1)]
    return columns


def match_columns(columns: Sequence[str], mapping: Mapping, sample: Sequence[Row]) -> dict[str, str]:
    """Give each field its column. `sample` is the file's first rows, whose values settle doubts."""
    matched = mapping.named_columns()
    free = {_fold(column): column for column in columns if column not in matched.values()}
    for field, names in USUAL_NAMES.items():
        if getattr(mapping, field) is None and (name := next(filter(free.get, names.split()), None)):
            matched[field] = free.pop(name)

    def values(column: str) -> list[Any]:
        return [value for row in sample if (value := look_up(row, column)) not in (None, "", [])]

    def move(source: str, target: str) -> None:
        if getattr(mapping, source) is None and getattr(mapping, target) is None:
            matched[target] = matched.pop(source)

    def is_named(field: str, name: str) -> bool:
        return _fold(matched.get(field, "")) == name

    if is_named("response", "completions") and is_named("label", "labels") and "steps" not in matched:
        move("response", "steps")  # TRL's stepwise supervision.
    unsolved = not any(field in matched for field in _SOLUTION_FIELDS)
    judged = matched.keys() & {"generator", "final_answer_correct", "label"}
    if unsolved and judged and is_named("reference_solution", "solution"):
        move("reference_solution", "response")
    elif unsolved and "final_answer" in matched and "reference_answer" not in matched:
        move("final_answer", "reference_answer")
    for field in _OPTIONAL:
        if getattr(mapping, field) is None and any(
            isinstance(v, dict) for v in values(matched.get(field, ""))
        ):
            del matched[field]
    graded = values(free["score"]) if "score" in free and mapping.final_answer_correct is None else []
    if graded and all(isinstance(v[0] if isinstance(v, list) else v, bool) for v in graded):
        matched.setdefault("final_answer_correct", free["score"])
    splits = values(matched["split"]) if "split" in matched and mapping.split is None else []
    if splits and not any(str(value).strip().lower() in SPLIT_WORDS for value in splits):
        del matched["split"]  # It names something else, such as a subset.
    if "label" in matched and "steps" not in matched and mapping.label is None:
        labels = values(matched["label"])
        if _are_answers(labels, rollouts=not is_named("problem", "problem") or "reward" in free):
            column = matched.pop("label")
            if mapping.reference_answer is None:
                matched.setdefault("reference_answer", column)
    if is_named("problem", "instruction") and mapping.problem is None and values(free.get("input", "")):
        raise NeedsMapping("Both “instruction” and “input” hold text. Map problem to the right one.")
    return matched


def check_match(matched: dict[str, str], mapping: Mapping, sample: Sequence[Row]) -> None:
    """Refuse a file that would otherwise be read as less than it is."""
    columns = list_columns(sample)
    listed = ", ".join(columns[:40]) or "none"
    for field, column in mapping.named_columns().items():
        if column not in columns and all(look_up(row, column) is None for row in sample):
            raise NeedsMapping(f"The mapping gives {field} as “{column}”, but the columns are: {listed}.")
    if "problem" not in matched and "messages" not in matched:
        raise NeedsMapping(f"No column holds the problem. Map problem to one of: {listed}.")
    if not any(field in matched or getattr(mapping, field) == "" for field in _SOLUTION_FIELDS):
        for column in columns:
            if column not in matched.values() and _LIKE_A_SOLUTION.search(column.lower()):
                raise NeedsMapping(
                    f"“{column}” may hold solutions. Map steps or response to the column that does, or "
                    f"map steps to nothing to import the problems alone. The columns are: {listed}."
                )


def _are_answers(labels: list[Any], rollouts: bool) -> bool:
    """RL pipelines keep the reference answer under `label`, as text."""
    if any(isinstance(label, bool | list | dict) for label in labels):
        return False
    texts = {str(label).strip().lower().removesuffix(".0") for label in labels if not is_missing(label)}
    if texts <= _GRADES:
        return False
    texts -= _GRADES - {"-1"}
    if not all(map(_LIKE_AN_INDEX.fullmatch, texts)):
        return True
    return rollouts and "-1" not in texts and any(text.isdecimal() and int(text) > 30 for text in texts)


def _fold(column: str) -> str:
    return re.sub(r"[\s-]+", "_", re.sub("(?<=[a-z])(?=[A-Z])", "_", column.strip())).lower()
