"""Grades recorded solutions, beside Math-Verify alone.

python benchmarks/answers.py qwen_math_100x8.jsonl
"""

import json
import sys
import time
from pathlib import Path

from learning.answers import extract_answer, grade_solution


def main(path: Path) -> None:
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    solutions = [(row, *pair) for row in rows for pair in zip(row["response"], row["score"], strict=True)]

    start = time.perf_counter()
    grades = [grade_solution(text, row["answer"]) for row, text, _ in solutions]
    ours = time.perf_counter() - start
    departures = [
        f"  problem {row['idx']}: {extract_answer(text)} for {row['answer']} is {grade}, recorded {score}"
        for (row, text, score), grade in zip(solutions, grades, strict=True)
        if grade is not score
    ]
    print(f"{len(grades) - len(departures)} of {len(grades)} agree with the record", *departures, sep="\n")

    start = time.perf_counter()
    from math_verify import parse, verify

    agreed = sum(verify(parse(f"${row['answer']}$"), parse(text)) is score for row, text, score in solutions)
    theirs = time.perf_counter() - start
    print(f"Math-Verify alone: {agreed} agree")
    print(f"With start-up: Misstep {ours:.2f} s, Math-Verify {theirs:.2f} s, ratio {theirs / ours:.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
