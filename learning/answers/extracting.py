"""Finds the final answer in a solution's text."""

import re

BOX = re.compile(r"\\(?:boxed|fbox)\s*\{|\\boxed\s+([^\s$\\{]+)")
BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
BETWEEN_BOXES = re.compile(r"(?:[\s$,]|\\[()\[\],; ]|\\q?quad|\\text\{[\s,]*(?:and|or)?\s*\}|and|or)*")
# Four hashes also open a Markdown heading, so only a line that holds one number counts.
HASHES = re.compile(r"####[ \t]*(-?\$?[\d.][\d,./]*%?)[ \t]*\r?$", re.MULTILINE)
STATED = re.compile(r"\banswer(?:\s+is\b:?|\**:|\**[ \t]*\n)[\s*]*", re.IGNORECASE)
SENTENCE_END = re.compile(r"(?<![ap]\.m)\.(?:\s|$)|\n")
HEDGES = re.compile(r"^(?:approximately|about|around|still|then|therefore|thus),? | \([a-z][a-z ]{4,}\)$")
MATHEMATICS = re.compile(r"\\\((.+?)\\\)|\\\[(.+?)\\\]|\$\$(.+?)\$\$|\$([^$]+)\$(?!\d)", re.DOTALL)
LONGEST_ANSWER = 2000


def extract_answer(text: str) -> str | None:
    """The last boxed answer, else GSM8K's `#### 18`, else what follows "the answer is".

    Guesses inside the reasoning do not count, so reasoning that never closed has no answer.
    """
    text = text.rpartition("</think>")[2].partition("<think>")[0]
    if boxes := list(BOX.finditer(text)):
        return read_last_boxes(text, boxes)
    if numbers := HASHES.findall(text):
        return numbers[-1].rstrip(".")
    if statements := list(STATED.finditer(text)):
        return read_statement(text[statements[-1].end() :][:LONGEST_ANSWER])
    return None


def read_last_boxes(text: str, boxes: list[re.Match[str]]) -> str | None:
    """Boxes that stand side by side at the end, such as two roots, are one answer."""
    parts: list[str] = []
    following = len(text)
    for box in reversed(boxes[-20:]):
        content, end = read_box(text, box)
        if parts and end <= following and not BETWEEN_BOXES.fullmatch(text, end, following):
            break
        if not content:
            break
        if content not in parts and end <= following:
            parts.insert(0, content)
        following = box.start()
    return ", ".join(parts) or None


def read_box(text: str, box: re.Match[str]) -> tuple[str, int]:
    """A box's content and end. One that never closes is empty."""
    if box[1]:
        return box[1].rstrip(".,"), box.end()
    depth = 1
    for brace in BRACE.finditer(text, box.end(), box.end() + LONGEST_ANSWER):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return text[box.end() : brace.start()].strip(), brace.end()
    return "", box.end()


def read_statement(text: str) -> str | None:
    sentence = SENTENCE_END.split(text, maxsplit=1)[0]
    formula = MATHEMATICS.match(text)
    if formula and not MATHEMATICS.search(sentence, formula.end()):
        sentence = formula[formula.lastindex or 0]
    return HEDGES.sub("", sentence.strip(" \t\r\n*_")) or None
