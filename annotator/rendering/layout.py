"""Lays out the text around the pieces: paragraphs, lists, headings, tables and emphasis."""

import re
from collections.abc import Sequence
from html import escape, unescape
from itertools import takewhile
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from annotator.rendering.pieces import find_pieces, render_formula

# A piece's number stands between control characters. The text has none left: each became a piece itself.
OPEN, CLOSE, CLOSE_BLOCK = "\x02", "\x03", "\x04"
PLACEHOLDER = re.compile(f"{OPEN}(\\d+)(?:{CLOSE}|{CLOSE_BLOCK}(?: *<br>)?)")

# Stars are emphasis only where they cannot be a product or a power.
STRONG = re.compile(r"(?<![\w)\]*\x03])\*\*(?![\s*])([^*|\n]++)(?<!\s)\*\*(?![\w(*])")
EMPHASIS = re.compile(r"(?<!\S)\*([^\W\d_]{3}(?:[^\W\d_]|[ '-])*+)(?<!\s)\*(?![\w(*]| *+[\d(])")
# "# of apples" and GSM8K's "#### 18" are no headings.
HASHES = re.compile(r"(^ {0,3}#{1,6} ++(?:\d++\. )?[A-Z\x02])|#++", re.MULTILINE)
BLOCK_MARKUP = re.compile(r"^[ \t]*+(?:[-+*] |\d++[.)] |#|[|:-]{3}|\| )", re.MULTILINE)
BLANK_LINES = re.compile(r"\n[ \t\n]*\n")
DELIMITER = re.compile(r"(?<!\\)(?:\$|\\[(\[])")
BARE_TEX = re.compile(r"\\[a-zA-Z!]|\^|\A(?=.*[-+=])(?:[-+=/()\[\]. \d]|[a-z](?![a-z]))++\Z")
# TeX drops spaces, and would set "-1 1/2" as -11/2.
SPACE_BETWEEN_DIGITS = re.compile(r"(?<=\d) ++(?=\d)")
EXCERPT_LENGTH = 180
TAG = re.compile(r"<[^>]*>")
TABLE_OR_HEADING_MARKUP = re.compile(r"[\s|:#-]+")


def render_prose(text: str) -> str:
    text = text.replace("\r\n", "\n")
    kept: list[str] = []

    def keep(html: str, is_block: bool = False) -> str:
        kept.append(html)
        return f"{OPEN}{len(kept) - 1}{CLOSE_BLOCK if is_block else CLOSE}"

    parts, position = [], 0
    for piece in find_pieces(text):
        parts += [text[position : piece.start], keep(piece.html, piece.is_block)]
        position = piece.end
    rest = "".join(parts) + text[position:]
    rest = STRONG.sub(lambda match: keep("<strong>") + match[1] + keep("</strong>"), rest)
    rest = EMPHASIS.sub(lambda match: keep("<em>") + match[1] + keep("</em>"), rest)
    rest = HASHES.sub(lambda match: match[1] or keep(match[0]), rest)
    return PLACEHOLDER.sub(lambda match: kept[int(match[1])], _lay_out(rest))


def render_excerpt(text: str) -> str:
    """The start of a text on one line, with its formulas and no other layout."""
    # It reads on past the cut, so that a formula which starts before it is set whole.
    line = text[: 3 * EXCERPT_LENGTH].replace("\r\n", " ").replace("\n", " ")
    html, position = "", 0
    for piece in takewhile(lambda piece: piece.start < EXCERPT_LENGTH, find_pieces(line, inline=True)):
        html += escape(line[position : piece.start]) + piece.html
        position = piece.end
    end = max(position, EXCERPT_LENGTH)
    return html + escape(line[position:end]) + ("…" if len(line) > end else "")


def render_answer(text: str) -> str:
    """A final answer, which data sets write as bare TeX more often than not."""
    text = text.replace("\r\n", "\n")
    if DELIMITER.search(text) or not BARE_TEX.search(text):
        return render_prose(text)
    tex = SPACE_BETWEEN_DIGITS.sub(r"\\ ", text) if "\\" not in text else text
    return "<p>" + render_formula(rf"\displaystyle {tex}", text) + "</p>"


def _lay_out(text: str) -> str:
    if BLOCK_MARKUP.search(text):
        tokens = markdown.parse(text)
        html = markdown.renderer.render(tokens, markdown.options, {})
        # Markdown drops a row's surplus cells, and whatever is nested too deeply.
        if _content(unescape(TAG.sub("", html))) == _content(text) and _tables_are_even(text, tokens):
            return html
    paragraphs = (escape(paragraph.strip()) for paragraph in BLANK_LINES.split(text))
    return "".join(
        "<p>" + paragraph.replace("\n", "<br>\n") + "</p>" for paragraph in paragraphs if paragraph
    )


def _tables_are_even(text: str, tokens: Sequence[Token]) -> bool:
    """Where rows differ in their bars, some are mathematics: "P(A|B)" under a table, or "|x|" over "---"."""
    lines = text.split("\n")
    tables = (lines[slice(*token.map)] for token in tokens if token.type == "table_open" and token.map)
    return all(row.count("|") in (0, rows[1].count("|")) for rows in tables for row in rows)


def _content(text: str) -> str:
    return TABLE_OR_HEADING_MARKUP.sub("", text)


def _open_item(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    # The author's own marker is shown: "- 5" may be a negative number, and "12." an answer.
    return f'<li><span class="marker">{tokens[index].info}{tokens[index].markup}</span> <div>'


markdown = MarkdownIt("zero", {"breaks": True}).enable(["list", "heading", "table", "newline"])
markdown.add_render_rule("list_item_open", _open_item)
markdown.add_render_rule("list_item_close", lambda *_: "</div></li>\n")
# A step's headings are no part of the page's outline.
markdown.add_render_rule("heading_open", lambda *_: '<p class="heading">')
markdown.add_render_rule("heading_close", lambda *_: "</p>\n")
