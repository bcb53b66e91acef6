"""Adaptive selection against the paper's 16 votes for all, at a budget of 5% of the candidates.

python -m benchmarks.selection simulated DATA    votes drawn at random, over ProcessBench's step counts
python -m benchmarks.selection practice [FOLDER] the practice verifier, trained into FOLDER unless it is there
"""

import random
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np

from learning.engines import Meter, complete, open_engine
from learning.prompts import render_prompt
from learning.records import read_records
from learning.selection import SelectionSettings, consistency, select_cases
from learning.types import Model, Solution, Verifier
from learning.verdicts import parse_verdict
from tests.scripted import ScriptedEngine, boxed

SHARE = 0.05


def compare(name, engine, verifier, candidates, measure_truth):
    results = []
    for exhaustive in (True, False):
        meter, settings = Meter(engine), SelectionSettings(exhaustive=exhaustive)
        picks = select_cases(meter, verifier, candidates, round(SHARE * len(candidates)), settings).picks
        truth = measure_truth([pick.key for pick in picks])
        uncertain = fmean(truth[pick.key] for pick in picks if pick.reason == "uncertain")
        results.append((meter.usage.samples, uncertain, fmean(truth.values())))
    (full, full_uncertain, full_all), (few, uncertain, everything) = results
    print(
        f"{name}: {full / few:.2f}x fewer samples ({few:,} of {full:,}). Mean true consistency of the uncertain "
        f"cases {uncertain:.3f} against {full_uncertain:.3f}, of all cases {everything:.3f} against {full_all:.3f}",
        flush=True,
    )


def simulate(name, step_counts, spread, size=5000):
    """Each solution has its own Dirichlet distribution over verdicts, some far more spread than others."""
    draw = np.random.default_rng(1)
    steps = draw.choice(step_counts, size)
    weights = spread * draw.lognormal(0, 1.2, size)
    chances = [
        draw.dirichlet(np.full(n + 1, max(weight / (n + 1), 1e-3)))
        for n, weight in zip(steps, weights, strict=True)
    ]

    def script(prompt, seed):
        cumulative = chances[int(prompt)].cumsum()
        return boxed(int(cumulative[:-1].searchsorted(random.Random(seed).random())) - 1)

    candidates = [Solution(str(i), ("step",) * n) for i, n in enumerate(steps)]
    verifier = Verifier(Model("simulated"), prompt="{{problem}}")
    compare(
        name, ScriptedEngine(script), verifier, candidates, lambda keys: {i: chances[i].max() for i in keys}
    )


def practise(folder, size=5000):
    from learning.practice.task import DIGITS, generate
    from learning.practice.tiny import as_verifier, train_verifier

    verifier = (
        as_verifier(Model(str(folder))) if (folder / "config.json").exists() else train_verifier(folder)
    )
    candidates = [worked.solution for worked in generate(DIGITS, size, seed=2)]

    def measure_truth(keys):
        """From 200 samples that neither selection saw."""
        prompts = ((i, render_prompt(verifier, candidates[i])) for i in keys)
        return {
            i: consistency([parse_verdict(one.text, len(candidates[i].steps)) for one in outputs])
            for i, outputs in complete(engine, prompts, verifier.sampling, n=200, first=16)
        }

    with open_engine(verifier.model) as engine:
        compare("Practice verifier", engine, verifier, candidates, measure_truth)


if __name__ == "__main__":
    if sys.argv[1] == "simulated":
        files = [Path(sys.argv[2], "processbench", name) for name in ("gsm8k.json", "math.json")]
        counts = [len(record.steps) for file in files for record in read_records(file)]
        for name, spread in [("sure", 0.1), ("middling", 0.3), ("unsure", 1.0)]:
            simulate(f"Simulated, {name}", counts, spread)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            practise(Path(sys.argv[2] if sys.argv[2:] else scratch))
