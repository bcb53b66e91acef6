"""How much a file may hold. Lengths of text are in characters."""

FILE_BYTES = 64 * 2**30
ROWS = 10_000_000
ROW_LENGTH = 32_000_000
COLUMNS = 1_000

# Honest text compresses about fivefold, and templated text up to a few hundredfold.
COMPRESSION_RATIO = 500
COMPRESSION_GRACE_BYTES = 64 * 2**20

SOLUTIONS_IN_ROW = 1_024
STEPS = 1_000
SOLUTION_LENGTH = 2_000_000
PROBLEM_LENGTH = 200_000
NAME_LENGTH = 200
