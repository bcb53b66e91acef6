"""How much a file may hold. Lengths of text are in characters."""

from learning.records.record import FileError

FILE_BYTES = 64 * 2**30
ROWS = 10_000_000
ROW_LENGTH = 16_000_000
COLUMNS = 1_000
BLANK_LINES = 100_000

# Honest text compresses about fivefold, and templated text up to a few hundredfold.
COMPRESSION_RATIO = 500
COMPRESSION_GRACE_BYTES = 64 * 2**20

SOLUTIONS_IN_ROW = 1_024
STEPS = 1_000
SOLUTION_LENGTH = 2_000_000
PROBLEM_LENGTH = 200_000
NAME_LENGTH = 200


def check_size(unpacked: int, stored: int) -> None:
    """Both are in bytes. A pipe has no stored size."""
    if max(unpacked, stored) > FILE_BYTES:
        raise FileError(f"The file holds more than {FILE_BYTES >> 30} GiB. Import it in parts.")
    if stored and unpacked > max(COMPRESSION_GRACE_BYTES, stored * COMPRESSION_RATIO):
        raise FileError(f"The file unpacks to more than {COMPRESSION_RATIO} times its size.")


def check_rows(count: int) -> None:
    if count > ROWS:
        raise FileError(f"The file has more than {ROWS:,} rows. Import it in parts.")
