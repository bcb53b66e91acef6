"""Reading and writing users' files."""

from learning.records.csv_rows import guard_cell
from learning.records.identity import choose_split, hash_problem, hash_solution, normalize_problem
from learning.records.mapping import Mapping, parse_mapping
from learning.records.reader import Reading, read_records
from learning.records.reasoning import Trace, find_reasoning, join_reasoning
from learning.records.record import BadRow, ExpertAnswer, FileError, NeedsMapping, Record
from learning.records.steps import split_response, split_steps
from learning.records.text import make_storable
from learning.records.writers import FORMATS, MEDIA_TYPES, encode_lines, encode_records, write_records

__all__ = [
    "FORMATS",
    "MEDIA_TYPES",
    "BadRow",
    "ExpertAnswer",
    "FileError",
    "Mapping",
    "NeedsMapping",
    "Reading",
    "Record",
    "Trace",
    "choose_split",
    "encode_lines",
    "encode_records",
    "find_reasoning",
    "guard_cell",
    "hash_problem",
    "hash_solution",
    "join_reasoning",
    "make_storable",
    "normalize_problem",
    "parse_mapping",
    "read_records",
    "split_response",
    "split_steps",
    "write_records",
]
