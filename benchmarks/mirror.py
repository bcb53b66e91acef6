"""Runs the whole Mirror-Critique chain on the synthetic practice task, through the `misstep` command.

python -m benchmarks.mirror [SEED...]     (about five minutes a seed on one core)

The solver and the verifier are real tiny models. A rule writes the critiques, behind a local endpoint.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from learning.practice.task import DIGITS, generate
from learning.records import Record, choose_split, write_records
from tests import tiny_mirror
from tests.scripted import mock_server

PROBLEMS = {"train": 1500, "validation": 200, "bench": 600}
SOLVER_RL = {"steps": 20, "generation_batch": 16, "optimization_batch": 8, "learning_rate": 2e-4}
COLD_START = {"steps": 900, "learning_rate": 5e-3, "warmup": 0.05}
VERIFIER_RL = {"steps": 20, "generation_batch": 16, "optimization_batch": 8, "learning_rate": 5e-5}
SET_UP = """
from annotator.domain.corpus import corpus
from annotator.domain.people import people
from annotator.domain.verifiers import verifiers
from learning.records import read_records
project = people.create_project("practice", "Practice")
corpus.add_records(project, read_records({problems!r}))
verifiers.register_model(project, "base", {base!r})
verifiers.register_model(project, "rule", "scripted", [{url!r}])
"""
READ = "from annotator.models.mirror import Assessment as A; import json; print(json.dumps(A.objects.get().comparison))"


def run_chain(seed: int, folder: Path) -> dict[str, dict[str, float]]:
    def misstep(*arguments: object) -> str:
        command = [sys.executable, "-m", "annotator", *map(str, arguments)]
        return subprocess.check_output(
            command, env=os.environ | {"MISSTEP_HOME": str(folder / "home")}, text=True
        )

    def job(*arguments: object, **settings: object) -> None:
        training = (
            ["--with", json.dumps({"preset": "practice", "seed": seed, **settings})] if settings else []
        )
        result = misstep(
            *arguments, "--project=practice", f"--max-tokens={tiny_mirror.MAX_TOKENS}", *training
        )
        print(seed, *arguments[:2], json.dumps(json.loads(result)), flush=True)

    drawn = [one.solution for one in generate(DIGITS, 8000, 1000 + seed)]
    records = [
        Record(
            problem=one.problem,
            reference_answer=one.reference_answer,
            reference_solution=one.reference_solution,
        )
        for split, count in PROBLEMS.items()
        for one in [one for one in drawn if choose_split(one.problem) == split][:count]
    ]
    write_records(folder / "problems.jsonl", records)
    base = tiny_mirror.train_solver(folder / "base", seed)
    with mock_server(tiny_mirror.write_critique) as critic:
        misstep(
            "shell",
            "-v0",
            "-c",
            SET_UP.format(problems=str(folder / "problems.jsonl"), base=base.name, url=critic.url),
        )
        job("mirror", "solver", "--model=base", "--name=solver", "--prompt={{problem}}", dapo=SOLVER_RL)
        job("sample", "--model=solver", "--prompt={{problem}}", "--temperature=1")
        job("mirror", "synthesize", "--model=rule", "--prompt={{solution}}", "--samples=1")
    job(
        "mirror",
        "train",
        1,
        "--model=solver",
        "--name=mirror",
        "--prompt={{solution}}",
        supervised=COLD_START,
        dapo=VERIFIER_RL,
    )
    comparison = json.loads(misstep("shell", "-v0", "-c", READ))
    return {
        f"{method}{suffix}": point
        for method in ("majority", "weighted")
        for suffix, point in [
            ("", comparison[method]["points"][0]),
            (", abstaining", comparison[method]["chosen"]),
        ]
    }


def main(seeds: list[int]) -> None:
    results = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder).chmod(0o711)  # As root, PostgreSQL runs as another user, who must get through.
            results.append(run_chain(seed, Path(folder)))
        print(seed, json.dumps(results[-1]), flush=True)
    for method in results[0]:
        for measure in ("accuracy", "honesty", "coverage"):
            values = [100 * result[method][measure] for result in results]
            print(
                f"{method}: {measure} {fmean(values):.1f} ({', '.join(f'{value:.1f}' for value in values)})"
            )


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [0, 1, 2])
