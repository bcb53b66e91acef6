"""Shapes that take more than a column's name to read: chats, lists of generations and PRM800K."""

from typing import Any, TypeGuard

from learning.records import limits
from learning.records.mapping import Mapping, Row, look_up, match_columns
from learning.records.reasoning import join_reasoning
from learning.records.record import RowError
from learning.records.values import is_missing, read_text, unpack_list
from learning.types import CORRECT

_SPEAKERS = {"user": "user", "human": "user", "assistant": "model", "gpt": "model", "model": "model"}
_ONE_FOR_EACH = ("thinking", "final_answer", "final_answer_correct", "generator")
_THINKING = ("reasoning_content", "reasoning", "thinking")


def is_chat(value: Any) -> TypeGuard[list[Row]]:
    return isinstance(value, list) and bool(value) and all(isinstance(turn, dict) for turn in value)


def read_chats(fields: Row) -> None:
    """Replace each chat among the fields by the text that it holds."""
    messages = fields.pop("messages", None)
    solved = fields.get("steps") or fields.get("response")
    if not is_missing(messages) and not (solved and fields.get("problem")):
        asked, answered = _read_chat(unpack_list(messages))
        fields["problem"] = fields.get("problem") or asked
        fields["response"] = fields.get("response") or answered
    if is_chat(problem := unpack_list(fields.get("problem"))):
        fields["problem"] = _read_chat(problem)[0]
    if "response" in fields and not fields.get("steps"):
        fields["response"] = response = unpack_list(fields["response"])
        if is_chat(response) and any(turn.get("role") == "user" for turn in response):
            fields["response"] = _read_chat(response)[1]


def _read_chat(messages: Any) -> tuple[str, str]:
    """What the user asked and what the model answered. Either may be missing."""
    if not is_chat(messages):
        raise RowError("messages is not a list of objects with a role and content.")
    said: dict[str, list[str]] = {"user": [], "model": []}
    for message in messages:
        role = read_text(message.get("role") or message.get("from"), "a message's role").lower()
        if not role:
            raise RowError("a message has no role.")
        if role in _SPEAKERS:
            said[_SPEAKERS[role]].append(read_message(message))
    if (turns := max(map(len, said.values()))) > 1:
        raise RowError(f"the chat has {turns} turns, so it is unclear which is the problem and its solution.")
    return "".join(said["user"]), "".join(said["model"])


def read_message(message: Row) -> str:
    content: Any = message.get("content", message.get("value"))
    thinking = next(filter(None, map(message.get, _THINKING)), "")
    if is_chat(content):
        if any("image" in str(part.get("type")) for part in content):
            raise RowError("a message holds an image, and only text can be imported.")
        thinking = thinking or "\n".join(read_text(part.get("thinking"), "thinking") for part in content)
        content = "\n".join(filter(None, (read_text(part.get("text"), "content") for part in content)))
    return join_reasoning(read_text(thinking, "thinking"), read_text(content, "content"))


def spread_responses(fields: Row) -> list[Row]:
    """One row for each of a list of responses, with its own value from each list that runs beside it."""
    if not isinstance(responses := fields.get("response"), list):
        return [fields]
    if len(responses) > limits.SOLUTIONS_IN_ROW:
        raise RowError(f"it has {len(responses):,} responses, and the limit is {limits.SOLUTIONS_IN_ROW:,}.")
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


def unwrap_rows(whole: Row, mapping: Mapping) -> list[Row]:
    """The rows in a file that is one object: a list in it, rows under their ids, or pandas's columns."""

    def find_problem(row: Row) -> Any:
        matched = match_columns(list(row), mapping, [])
        return next(
            (look_up(row, matched[name]) for name in ("problem", "messages") if name in matched), None
        )

    parts, problem = list(whole.values()), find_problem(whole)
    if is_chat(parts) and isinstance(problem, dict) and all(part.keys() == problem.keys() for part in parts):
        return [{name: column[key] for name, column in whole.items()} for key in problem]
    if problem:
        return []
    if is_chat(parts) and find_problem(parts[0]):
        return [{"id": key} | row for key, row in whole.items()]
    lists = [part for part in parts if is_chat(part)]
    return lists[0] if len(lists) == 1 and (len(lists[0]) > 1 or find_problem(lists[0][0])) else []


def is_prm800k(row: Row) -> bool:
    return isinstance(label := row.get("label"), dict) and "steps" in label and "question" in row


def flatten_prm800k(row: Row) -> Row:
    """PRM800K rates each step, and there -1 is a bad one."""
    try:
        question, rated, ending = row["question"], row["label"]["steps"], row["label"].get("finish_reason")
        written = question.get("pre_generated_steps")
        path = [_follow(step, written[place] if written else None) for place, step in enumerate(rated)]
        ratings = [completion.get("rating") for completion in path]
        first_bad = ratings.index(-1) if -1 in ratings else CORRECT if ending == "solution" else None
        return {
            "problem": question["problem"],
            "steps": written or [completion["text"] for completion in path if completion],
            "label": None if ending == "bad_problem" else first_bad,
            "final_answer": question.get("pre_generated_answer"),
            "reference_answer": question.get("ground_truth_answer"),
            "reference_solution": question.get("ground_truth_solution"),
            "subset": "prm800k",
        }
    except (LookupError, TypeError, AttributeError) as error:
        raise RowError(f"it looks like PRM800K, but part of it is missing or misshapen ({error}).") from None


def _follow(step: Row, written: str | None) -> Row:
    """The completion that the solution went on with, or at a dead end the first bad one."""
    completions = step["completions"] or []
    if written is not None:
        same = (each for each in completions if each["text"].strip() == written.strip())
        return next(same, completions[0] if completions else {})
    if step.get("chosen_completion") is not None:
        return completions[step["chosen_completion"]]
    return step.get("human_completion") or next((each for each in completions if each["rating"] == -1), {})
