"""An expert's finding as a hint, for labels that no unaided sample matches."""

import re

from learning.prompts import fill_template, load_template
from learning.types import CORRECT, Message

_MENTION = re.compile(
    r"\b(?:hint(?:s|ed)?|experts?|annotat\w+|this section"
    r"|(?:i|we)(?: am| are| was| were|['’]m|['’]re|(?: have|['’]ve) been) (?:told|informed)"
    r"|(?:given|provided) (?:explanation|finding|feedback|note|label|verdict)"
    r"|(?:user|note|prompt) (?:says|said|states|mentions|points out|tells|told))\b",
    re.IGNORECASE,
)


def state_finding(label: int) -> str:
    return "Every step is right." if label == CORRECT else f"The first wrong step is step {label}."


def add_hint(messages: list[Message], label: int, explanation: str) -> list[Message]:
    hint = fill_template(load_template("hint"), finding=state_finding(label), explanation=explanation)
    return [*messages[:-1], {"role": "user", "content": f"{messages[-1]['content']}\n\n{hint}"}]


def mentions_hint(text: str, solution_text: str) -> bool:
    """A word that the problem itself uses, as one about experts does, gives nothing away."""
    own = {word.lower() for word in _MENTION.findall(solution_text)}
    return any(word.lower() not in own for word in _MENTION.findall(text))
