"""Writing small files for the reader's tests."""

import csv
import io
import json

from learning.records import Mapping, Record, read_records

ROWS = [
    {"id": "a", "problem": "Is x ≤ π?", "steps": ['Say "yes", as 3 < π.', "So x ≤ π.\nDone."], "label": -1},
    {"id": "b", "problem": "Add 1,000 and 2; check.", "steps": ["1,000 + 2 = 1,003", "1,003"], "label": 0},
]
RECORDS = [Record(**row | {"steps": tuple(row["steps"])}) for row in ROWS]


def as_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def as_array(rows):
    return json.dumps(rows, ensure_ascii=False, indent=2) + "\n"


def as_table(rows, delimiter=","):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(rows[0])
    for row in rows:
        writer.writerow(json.dumps(v, ensure_ascii=False) if isinstance(v, list) else v for v in row.values())
    return text.getvalue()


def save(folder, content):
    """`content` is bytes, text, or rows for JSON Lines. The name gives no hint of the format."""
    content = as_lines(content) if isinstance(content, list) else content
    path = folder / "upload"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(folder, content, **mapping):
    return list(read_records(save(folder, content), Mapping(**mapping)))
