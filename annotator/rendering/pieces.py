"""Finds what Markdown must not touch: formulas, source blocks and invisible characters.

Every pattern stops at the next opener of its own kind, so one pass takes linear time on any text.
"""

import re
from collections.abc import Iterator
from html import escape
from typing import NamedTuple


class Piece(NamedTuple):
    start: int
    end: int
    html: str
    is_block: bool = False


# A tab counts only where it was the start of a command such as \times, mangled by JSON.
INVISIBLE = (
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
    r"|\t(?=imes|ext|heta|frac|riangle|ilde|herefore|(?:an|au|o)\b)"
)
JSON_ESCAPES = {"\b": r"\b", "\f": r"\f", "\n": r"\n", "\r": r"\r", "\t": r"\t"}

DISPLAY_ENVIRONMENTS = r"(?:align|alignat|equation|eqnarray|gather)\*?"
ENVIRONMENTS = rf"{DISPLAY_ENVIRONMENTS}|aligned|gathered|array|cases|[pbBvV]?matrix"
BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"

PIECE = re.compile(
    rf"""
      (?P<source> \[asy\] .*? (?:\[/asy\]|\Z)
                | \\begin\{{tabular\}} .*? (?:\\end\{{tabular\}}|\Z) )
    | ``` (?P<fenced> .*? ) ```
    | (?<!`) ` (?P<code> [^`\n]++ ) (?<!\s) ` (?!`)
    | \\\[ (?P<brackets> (?:[^\\]|\\[^\[\]])++ ) \\\]
    | \\\( (?P<parentheses> (?:[^\\]|\\[^()])++ ) \\\)
    | \$\$ (?P<double_dollars> (?:[^$\\]|\\.|\$(?!\$))++ ) \$\$
    | \$ (?P<dollars> (?:[^$\\\n]|\\[^()\[\]]|\n(?![ \t]*+\n))++ ) \$
    | (?P<environment> \\begin\{{(?P<name>{ENVIRONMENTS})\}}
        (?:(?!\\(?:begin|end)\{{(?P=name)\}}).)*+ \\end\{{(?P=name)\}} )
    | (?P<boxed> \\boxed{BRACES} )
    | \\ (?P<escaped> [$%] )
    | (?P<invisible> {INVISIBLE} )
    | (?P<backslashes> \\\\ )
    """,
    re.VERBOSE | re.DOTALL,
)
IS_INVISIBLE = re.compile(INVISIBLE)
# A line break counts only in a formula, since a line of prose or code may well start with "mid".
DAMAGES_TEX = re.compile(rf"{INVISIBLE}|\n(?=(?:eq|abla|otin|mid)(?![a-zA-Z]))")
NEEDS_DISPLAY = re.compile(rf"\\begin\{{{DISPLAY_ENVIRONMENTS}\}}|\\tag\b")
TEX = re.compile(r"\\[a-zA-Z]|[\^_{]")
WORDS = re.compile(r"\s(?:[a-z]{3,}+|at|by|in|is|of|or|so|to)[\s,.]|\b[A-Za-z]{2,}+\s++[A-Za-z]{2}")
PUNCTUATION = re.compile(r"[.,;:?!)]{1,3}")
LONGEST_UNBROKEN = 32
AMOUNT = re.compile(r" ?-?\.?\d")


def find_pieces(text: str, *, inline: bool = False) -> Iterator[Piece]:
    position = 0
    while match := PIECE.search(text, position):
        kind = match.lastgroup or ""
        if kind == "dollars" and not _is_formula(match):
            position = match.start() + 1
            continue
        position = match.end()
        html, is_block = _render_piece(kind, match[kind], match[0], inline)
        if kind in {"parentheses", "dollars", "boxed"} and not is_block:
            # Or a line could start with the full stop, or a short formula be split.
            if punctuation := PUNCTUATION.match(text, position):
                html, position = html + punctuation[0], punctuation.end()
            html = f'<span class="unbroken">{html}</span>'
        yield Piece(match.start(), position, html, is_block)


def render_source(text: str) -> str:
    """The text as it is stored, escaped, with each invisible character named."""
    return IS_INVISIBLE.sub(_name_invisible, escape(text.replace("\r\n", "\n")))


def render_formula(tex: str, source: str, *, display: bool = False) -> str:
    """A formula's source, marked for the browser to set."""
    classes = "math display" if display else "math long" if len(tex) > LONGEST_UNBROKEN else "math"
    if DAMAGES_TEX.search(tex):
        return f'<span class="{classes} unset">{DAMAGES_TEX.sub(_name_invisible, escape(source))}</span>'
    return f'<span class="{classes}" data-tex="{escape(tex)}">{escape(source)}</span>'


def _render_piece(kind: str, body: str, whole: str, inline: bool) -> tuple[str, bool]:
    match kind:
        case "source" | "fenced" if not inline:
            lines = render_source(body.strip("\n"))
            return f'<code class="block" tabindex="0">{lines}</code>', True
        case "source" | "fenced" | "code":
            return f"<code>{render_source(body)}</code>", False
        case "escaped" | "backslashes":
            return body, False
        case "invisible":
            return _name(body), False
    display = kind in {"brackets", "double_dollars", "environment"} or bool(NEEDS_DISPLAY.search(body))
    display = display and not inline
    return render_formula(body, whole, display=display), display


def _is_formula(match: re.Match[str]) -> bool:
    """Whether two dollar signs enclose a formula. Otherwise they are prices, and stay text."""
    text, body = match.string, match["dollars"]
    before, after = text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1]
    starts_with_amount = bool(AMOUNT.match(body))
    if body.isspace() or (after.isalnum() and (body[-1].isspace() or body[-1] in "({=")):
        return False  # The second sign opens something: "$3 and $x$".
    if starts_with_amount and (after.isdigit() or body.rstrip()[-1] in "=+-*/×"):
        return False  # "$3-$5", "$ 3 + $ 5"
    if starts_with_amount and after == "\\" and body[-1].isspace() and not TEX.search(body):
        return False  # "$5, $\frac{1}{2}$"
    if TEX.search(body):
        return True
    if before.isdigit():
        return False  # "3$ and 5$"
    tight = not body[0].isspace() and not body[-1].isspace()
    return (tight and not starts_with_amount) or not WORDS.search(body)


def _name_invisible(match: re.Match[str]) -> str:
    return _name(match[0])


def _name(character: str) -> str:
    code = f"U+{ord(character):04X}"
    name = JSON_ESCAPES.get(character, code)
    return f'<span class="control" title="The invisible character {code}">{name}</span>'
