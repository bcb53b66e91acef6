"""Strips the notation that does not change an answer, and reads plain numbers exactly."""

import re
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

SYMBOLS = str.maketrans(
    {"−": "-", "–": "-", "×": r"\times ", "·": r"\cdot ", "π": r"\pi ", "∞": r"\infty ", "°": r"^\circ"}
    | {"≤": r"\le ", "≥": r"\ge ", "²": "^2", "³": "^3", "€": "", "£": "", "~": " ", "\xa0": " "}
)
REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<!\\)((?:\\\\)*)\\[()\[\]]|\\?\$|\\(?:left|right|displaystyle)(?![a-z])", r"\1"),
        (r"\\!\s*", ""),
        (r"(?<=\d)(?:\\,|\{,\})(?=\d{3}(?!\d))", ","),
        (r"(?<!\\)\\(?:[,;: ]|q?quad)", " "),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\%|\bpercent\b", "%"),
        (r"\\(?:textbf|textit|textrm|mathrm|mbox)\b", r"\\text"),
        (r"\\mathbf\{([^{}]*)\}", r"\1"),
        (r"\^\s*(?:\\circ|\{\\circ\})", r"\\text{ degrees}"),
        (r"√\s*(\d+|\w)", r"\\sqrt{\1}"),
        (r"\\frac\s*(\d)", r"\\frac{\1}"),
        (r"(\\frac\s*\{[^{}]*\}|\\sqrt)\s*(\d)", r"\1{\2}"),
        (r"^\s*\\text\s*\{([^{}]*)\}[\s.]*$", r"\1"),
        (r"^\s*\(([A-J])\)\s*$", r"\1"),
        (r"\s+", " "),
    ]
]
DECIMAL = r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+"
NUMBER = re.compile(
    rf"(?:[a-zA-Z] ?= ?)?(?P<sign>[-+]?) ?(?:(?P<decimal>{DECIMAL})(?:[eE](?P<exponent>[-+]?\d{{1,3}}))?"
    rf"|(?:(?P<whole>\d+)(?: |(?=\\)))?(?:(?P<top>{DECIMAL}) ?/ ?(?P<bottom>{DECIMAL})"
    rf"|\\frac ?\{{ ?(?P<over>-?(?:{DECIMAL})) ?\}} ?\{{ ?(?P<under>-?(?:{DECIMAL})) ?\}}))"
)
UNIT = re.compile(
    r" ?\\text ?\{(?P<text>[a-zA-Z ./]+)\}(?P<power>\^\{?\d\}?)?$"
    r"|(?<=\d) (?P<words>[a-zA-Z]{2,}(?:[ /][a-zA-Z]+){0,4})$"
    r"|(?<=\d)(?P<base>_\{?\d+\}?)$| ?(?P<percent>%)$"
)
NOT_UNITS = re.compile(
    r"\b(?:hundred|thousand|[mb]illion|trillion|dozen|half|halve|third|quarter|[a-z]+th(?<!month)"
    r"|pi|i|e|xy|ab|squared|cubed|factorial|or|and|more|less|not)s?\b"
)


class Form(NamedTuple):
    text: str
    unit: str
    number: Fraction | None


@lru_cache(maxsize=65536)
def read_form(answer: str) -> Form:
    text = answer.translate(SYMBOLS)
    for pattern, replacement in REWRITES:
        text = pattern.sub(replacement, text)
    text, unit = split_unit(text.strip().removesuffix(".").strip())
    return Form(text, unit, read_number(text))


def split_unit(text: str) -> tuple[str, str]:
    found = UNIT.search(text)
    if not found or not found.start():
        return text, ""
    unit = "".join(filter(None, found.groups())).lower()
    if NOT_UNITS.search(unit.replace(".", "")):
        return text, ""
    return text[: found.start()], re.sub(r"(?<=\w\w)s\b|[ .{}]", "", unit)


def read_number(text: str) -> Fraction | None:
    found = NUMBER.fullmatch(text)
    if not found:
        return None
    parts = {
        name: Fraction(part.replace(",", ""))
        for name, part in found.groupdict().items()
        if part and name != "sign"
    }
    if "decimal" in parts:
        value = parts["decimal"] * Fraction(10) ** int(parts.get("exponent", 0))
    elif bottom := parts.get("bottom") or parts.get("under"):
        value = parts.get("whole", 0) + parts.get("top", parts.get("over", Fraction(0))) / bottom
    else:
        return None
    return -value if found["sign"] == "-" else value
