"""The whole loop on real input: ProcessBench solutions, SmolLM2-135M-Instruct and three simulated experts.

The experts replay the labels of ProcessBench's annotators. The model cannot verify, so it first gets a short
warm-up on the answer's format, with verdicts drawn at random. This shows that the loop runs, and nothing
about accuracy.
"""

import argparse
import json
import random
import tempfile
import time
from pathlib import Path

from benchmarks.site.misstep import Misstep
from learning.prompts import render_prompt
from learning.records import Record, read_records, write_records
from learning.training.program import run_program
from learning.training.runs import Example, SupervisedRun
from learning.training.settings import read_settings
from learning.types import CORRECT, Model, Verifier

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "{{problem}}\n\n{{steps}}\n\nName the first wrong step, or -1, in \\boxed{}."
SETTINGS = {"selection": {"samples": 8}, "training": {"preset": "small", "dapo": {"steps": 2}}}


def warm_up(records: list[Record], folder: Path) -> Path:
    draw, verifier = random.Random(0), Verifier(Model(BASE), prompt=PROMPT)
    examples = [
        Example(render_prompt(verifier, record.to_solution()), f"\\boxed{{{draw.randrange(CORRECT, 3)}}}")
        for record in records
    ]
    settings = read_settings(
        "small", {"lora_rank": 0, "checkpoint_steps": 100, "supervised": {"batch": 1, "learning_rate": 1e-4}}
    )
    return Path(run_program(SupervisedRun(verifier.model, examples, str(folder), settings)).model.name)


def follow(site: Misstep, number: int) -> dict:
    """The round, once it needs people, has ended or has failed."""
    while (round := site.admin.json("GET", f"{site.path}rounds/{number}/"))["job"]:
        if round["job"]["state"] == "failed":
            break
        time.sleep(1)
    print(
        f"Round {number} is {round['state']}: {json.dumps(round['report'] or round['job']['error'])}",
        flush=True,
    )
    return round


def replay(site: Misstep, records: list[Record]) -> None:
    labels = {tuple(record.steps): record.label for record in records}
    for expert in site.experts:
        while held := expert.json("POST", f"{site.path}assignments/"):
            answer = {
                "first_error": labels[tuple(held["solution"]["steps"])],
                "explanation": "[replayed label]",
            }
            expert.json("PUT", f"/api/v1/assignments/{held['id']}/annotation/", answer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="ProcessBench's gsm8k.json")
    by_problem = {record.problem: record for record in read_records(parser.parse_args().file)}
    # The shortest, so that two cores get through it in minutes.
    by_length = sorted(by_problem.values(), key=lambda record: len(record.problem + "".join(record.steps)))
    drawn = random.Random(0).sample(by_length[:76], 76)
    pool, others = drawn[:60], drawn[60:]
    with tempfile.TemporaryDirectory() as scratch, Misstep.running(experts=3) as site:
        site.add_project("real")
        for split, records in {"train": pool[:48], "validation": pool[48:54], "bench": pool[54:]}.items():
            write_records(path := Path(scratch, f"{split}.jsonl"), records)
            with path.open("rb") as file:
                site.finish(site.upload(file, split=split, labels="ignore"))
        for name, model in {"cold": BASE, "warm": str(warm_up(others, Path(scratch, "warm")))}.items():
            verifier = {"name": name, "model": model, "prompt": PROMPT, "sampling": {"max_tokens": 8}}
            site.admin.json("POST", f"{site.path}verifiers/", verifier)

        plan = {"budget": 10, "settings": SETTINGS}
        site.admin.json(
            "POST", f"{site.path}rounds/", {"budget": 2, "settings": SETTINGS | {"candidates": 4}}
        )
        follow(site, 1)
        site.admin.json("POST", f"{site.path}rounds/1/cancel/")
        site.admin.json("POST", f"{site.path}verifiers/warm/promote/")
        for body in ({"budget": 6, "purpose": "validation"}, {"budget": 6, "purpose": "bench"}, plan):
            number = site.admin.json("POST", f"{site.path}rounds/", body)["number"]
            follow(site, number)
            replay(site, pool)
            ended = follow(site, number)
            assert ended["state"] == "done", site.admin.json("GET", f"/api/v1/jobs/{ended['job']['id']}/log/")
        print(json.dumps(site.admin.json("GET", f"{site.path}verifiers/{ended['trained']}/")["provenance"]))
        print(site.finish(site.admin.json("POST", f"{site.path}releases/", {"name": "v1"})))
        exported = {row["id"]: row["label"] for row in map(json.loads, site.export().splitlines())}
        matching = sum(exported.get(record.id) == record.label for record in pool)
        print(f"{matching} of {len(exported)} exported labels equal ProcessBench's.")


if __name__ == "__main__":
    main()
