"""Looks for MATH-500 among reworded copies of it, and among other MATH problems.

python benchmarks/decontamination.py math500.jsonl OTHER_PROBLEMS...

Copies are made by the rules below, or were written by a language model (math500_rewordings.jsonl).
The settings were chosen on the even rows of the model-made copies and of the other problems.
"""

import json
import re
import sys
from pathlib import Path

from learning.decontamination import Embedder, Index, read_words
from learning.records import read_records

SYNONYMS = {
    "Find": "Determine",
    "Compute": "Work out",
    "What is": "Give",
    "Let": "Take",
    "Suppose": "Assume",
    "If": "Given that",
    "such that": "for which",
    "How many": "What number of",
    "Express": "Write",
    "smallest": "least",
    "largest": "greatest",
    "positive integer": "natural number",
    "value": "number",
}


def change_notation(text: str) -> str:
    text = text.replace(r"\[", " $$").replace(r"\]", "$$ ").replace(r"\frac", r"\dfrac")
    return re.sub(r"(?<![$\\])\$([^$]+)\$", r"\\( \1 \\)", text).replace("+", " + ").replace("  ", "\n")


def add_instruction(text: str) -> str:
    return f"Solve the following problem step by step.\n\n{text}\n\nPut your final answer in a box."


def swap_words(text: str) -> str:
    text = re.sub(rf"\b(?:{'|'.join(SYNONYMS)})\b", lambda word: SYNONYMS[word[0]], text)
    *given, question = re.split(r"(?<=[.?])\s+(?=[A-Z])", text)
    return " ".join(["Question:", question, *given])


def main(benchmark: Path, *others: Path) -> None:
    rows = [json.loads(line) for line in benchmark.read_text().splitlines()]
    texts = [row["problem"] for row in rows]
    positions = {row["unique_id"]: position for position, row in enumerate(rows)}
    rewordings = map(
        json.loads, Path(__file__).with_name("math500_rewordings.jsonl").read_text().splitlines()
    )
    written = [(row["problem"], positions[row["unique_id"]]) for row in rewordings]
    copies = {
        f"Rule-made, {rule.__name__}": [(rule(texts[i]), i) for i in range(start, len(texts), 3)]
        for start, rule in enumerate([change_notation, add_instruction, swap_words])
    } | {"Model-made, even rows": written[::2], "Model-made, odd rows (held out)": written[1::2]}

    embedder = Embedder()
    index = Index(texts, embedder.embed(texts))
    for name, pairs in copies.items():
        reworded = [text for text, _ in pairs]
        vectors = embedder.embed(reworded)
        caught = [
            match for match in index.match(reworded, vectors) if match.known == pairs[match.position][1]
        ]
        plain = sum(vector @ index.vectors[i] >= 0.9 for vector, (_, i) in zip(vectors, pairs, strict=True))
        print(f"{name}: caught {len(caught)} of {len(pairs)}; a cosine of 0.9 alone catches {plain}")

    problems = sorted({record.problem for path in others for record in read_records(path)})
    unrelated = [text for text in problems if tuple(read_words(text)) not in index.exact]
    print(f"Other problems: {len(problems)}, of which {len(problems) - len(unrelated)} are in MATH-500")
    held_out = unrelated[1::2]
    flagged = list(index.match(held_out, embedder.embed(held_out)))
    print(f"Wrongly flagged among the odd rows of the rest (held out): {len(flagged)} of {len(held_out)}")
    for match in flagged:
        print(f"  {match.similarity:.2f} {held_out[match.position]!r}\n       {texts[match.known]!r}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
