"""Runs the leak filter on recorded critiques whose writers did and did not see a reference.

python benchmarks/leaks.py genrm_200_problems.jsonl.gz mr_gsm8k_gpt35.json gsm8k_recorded_verdicts.jsonl

The first file has no leak labels. With --sample this prints a seeded sample of it to read.
"""

import argparse
import gzip
import json
import random
from pathlib import Path

from learning.mirror.leaks import find_leak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("genrm", "mr_gsm8k", "verdicts"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--sample", action="store_true")
    options = parser.parse_args()

    rows = map(json.loads, gzip.decompress(options.genrm.read_bytes()).splitlines())
    seen = [
        (text, find_leak(text, row["problem"] + row["response"])) for row in rows for text in row["critiques"]
    ]
    passed, dropped = [text for text, leak in seen if not leak], [text for text, leak in seen if leak]
    print(f"With a reference: {len(dropped)} of {len(seen)} dropped")

    blind = [row["gpt3_5_eval_output"]["response"] for row in json.loads(options.mr_gsm8k.read_text())]
    blind += [json.loads(line)["rationale"] for line in options.verdicts.read_text().splitlines()]
    print(f"With no reference: {sum(bool(find_leak(text)) for text in blind)} of {len(blind)} dropped")

    if options.sample:
        draw = random.Random(7)
        for name, texts, count in [("passed", passed, 80), ("dropped", dropped, 40)]:
            for text in draw.sample(texts, count):
                print(f"\n=== {name}\n{text}")


if __name__ == "__main__":
    main()
