"""Tables and plain text in the Markdown that the Hugging Face Hub shows."""

import re
from collections.abc import Sequence
from typing import Any

ROWS_SHOWN = 40
_MARKUP = re.compile(r"[\\`*_\[\]<>|&$#]")


def write_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    rule = [
        "--:" if any(isinstance(row[i], int | float) for row in rows) else "---" for i in range(len(header))
    ]
    lines = [header, rule, *([_spell(cell) for cell in row] for row in rows[:ROWS_SHOWN])]
    more = f"\n\nAnd {len(rows) - ROWS_SHOWN:,} more." if len(rows) > ROWS_SHOWN else ""
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + more


def _spell(cell: Any) -> str:
    if isinstance(cell, str):
        return escape(cell) or "not named"
    return "–" if cell is None else f"{cell:.1f}" if isinstance(cell, float) else f"{cell:,}"


def escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
