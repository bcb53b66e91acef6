"""Voting, audit and plurality against their exhaustive counts, on simulated votes.

python -m benchmarks.stopping DATA

Each solution of DATA/critiques has four recorded critiques; one with no grade is left out. A beta prior is
fitted to the passes of right and of wrong solutions, and each solution's pass rate is drawn from its posterior.
"""

import gzip
import json
import random
import re
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean, pvariance

from learning import answering
from learning.auditing import audit
from learning.records import Record
from learning.sampling import predict
from learning.types import Model, Solution, Verifier
from learning.voting import Election
from tests.scripted import ScriptedEngine, boxed

VERIFIER = Verifier(Model("simulated"), prompt="{{solution}}")
CRITIQUES = 4
GRADE = re.compile(r"(?:answer correct|Verification|Final Grade)(?:\W|</?b>)*(Yes|No)\b")
draw = random.Random(0)


def read_rows(data):
    with gzip.open(Path(data, "critiques", "genrm_200_problems.jsonl.gz")) as file:
        rows = [json.loads(line) for line in file]
    for row in rows:
        grades = [
            grade for text in row["critiques"] for grade in GRADE.findall(text.replace("Yes/No", ""))[-1:]
        ]
        row["passes"], row["fails"] = grades.count("Yes"), grades.count("No")
    for right in (True, False):
        own = [row for row in rows if row["final_answer_correct"] == right]
        passes = [row["passes"] for row in own if row["passes"] + row["fails"] == CRITIQUES]
        mean = fmean(passes) / CRITIQUES
        correlation = (pvariance(passes) / (CRITIQUES * mean * (1 - mean)) - 1) / (CRITIQUES - 1)
        strength = 1 / correlation - 1
        for row in own:
            row["rate"] = draw.betavariate(
                strength * mean + row["passes"], strength * (1 - mean) + row["fails"]
            )
    return [row | {"number": number} for number, row in enumerate(rows)]


def compare(name, rows, decide):
    results = []
    for exhaustive in (True, False):
        engine = ScriptedEngine(
            lambda prompt, seed: boxed(-1 if random.Random(seed).random() < rows[int(prompt)]["rate"] else 0)
        )
        results.append((decide(engine, exhaustive), engine.samples))
    (expected, full), (decisions, few) = results
    differing = sum(ours != theirs for ours, theirs in zip(decisions, expected, strict=True))
    print(
        f"{name}: {full / few:.3f}x fewer samples ({few:,} of {full:,}), "
        f"{differing} of {len(expected):,} decisions differ"
    )


def compare_voting(name, rows, election):
    by_problem = defaultdict(list)
    for row in rows:
        by_problem[row["problem"]].append(row)
    problems = [
        [
            Record(problem=text, steps=(str(row["number"]),), final_answer=row["final_answer"] or "")
            for row in chosen
        ]
        for text, own in by_problem.items()
        if len(own) >= 8
        for chosen in (random.Random(f"{text}{turn}").sample(own, 8) for turn in range(3))
    ]

    def decide(engine, exhaustive):
        votes = answering.vote(engine, VERIFIER, problems, election, exhaustive=exhaustive)
        return [election.decide(vote.ballots()) for vote in sorted(votes, key=lambda vote: vote.position)]

    compare(name, rows, decide)


def compare_audit(name, rows, chosen):
    entries = [(row["number"], Solution("", (str(row["number"]),))) for row in chosen]

    def decide(engine, exhaustive):
        return [finding.status for _, finding in audit(engine, VERIFIER, entries, exhaustive=exhaustive)]

    compare(name, rows, decide)


if __name__ == "__main__":
    rows = read_rows(sys.argv[1])
    compare_voting("Voting, OPV", rows, Election())
    compare_voting("Voting, Mirror", rows, Election(beta=0.15))
    compare_voting("Voting, Mirror, abstaining under 0.2", rows, Election(beta=0.15, abstain_below=0.2))
    right, wrong = ([row for row in rows if row["final_answer_correct"] == flag] for flag in (True, False))
    compare_audit(f"Audit, as recorded ({len(wrong) / len(rows):.0%} wrong)", rows, rows)
    compare_audit("Audit, 7% wrong", rows, right + draw.sample(wrong, len(right) * 7 // 93))
    solutions = [Solution("", (str(row["number"]),)) for row in rows]
    compare(
        "Plurality of 8", rows, lambda engine, exhaustive: predict(engine, VERIFIER, solutions, 8, exhaustive)
    )
