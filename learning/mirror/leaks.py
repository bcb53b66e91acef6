"""Finds where a critique mentions the reference that its writer saw and its student never will."""

import re

THING = r"(?:solution|answer|result|output|response|value|calculation|reasoning|derivation|step)s?"
MENTION = re.compile(
    r"\b(?:"
    rf"(?:expected|reference|official|gold(?:en)?|canonical|hidden|model|standard|sample)"
    rf"(?: correct| final)? {THING}"
    r"(?<!expected value)(?<!expected values)(?<!reference value)"
    rf"|(?:provided|given|supplied|stated|known|listed) (?:correct|true|right) {THING}"
    rf"|(?:correct|true|right) {THING} (?:provided|given|supplied|listed)(?! by the student)"
    r"|(?:match(?:es|ing)?|compared? (?:to|with)|according to|based on|consistent with|aligns? with)"
    r" the (?:correct|true|right) (?:solution|answer)"
    r"|ground[ -]?truth|answer key|mark(?:ing)? scheme|(?:private|the|my) notes|worked solution"
    r"|(?:the|a|our|my|this) (?:provided |given )?reference"
    r"(?! (?:angle|frame|point|line|triangle|circle|level|direction|axis|plane|value|to)s?\b)"
    r")\b|\bexpected(?= ?[:=)])|(?<=\()expected\b|参考答案|参考解|标准答案"
)
EMPHASIS = re.compile(r"[*_`\"]")


def find_leak(critique: str, shown: str = "") -> str:
    """The first phrase that points at the reference, or "".

    `shown` is the problem and the candidate. A phrase that they use themselves is no leak.
    """
    own = flatten(shown)
    return next((phrase for phrase in MENTION.findall(flatten(critique)) if phrase not in own), "")


def flatten(text: str) -> str:
    return " ".join(EMPHASIS.sub(" ", text.lower()).split())
