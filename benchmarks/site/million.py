"""The site with a million synthetic solutions, 16 million simulated votes and 120,000 simulated annotations.

It takes about ten minutes and 10 GB of disk, and prints Markdown tables.
"""

import argparse
import copy
import json
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.site.misstep import Misstep
from benchmarks.site.pages import time_pages, time_routes
from benchmarks.site.workload import label_for, peak_mib, timed, write_solutions
from learning.practice.task import DIGITS, generate
from learning.practice.tiny import QUICK, train_verifier
from tests.scripted import boxed, mock_server

EXPERTS = 50
THINKING_SECONDS = 1.0
FILE_ROWS = 250_000
# One solution in ten splits the verifier's votes.
VOTES = """
    INSERT INTO annotator_poolscore (verifier_id, solution_id, verdicts, consistency)
    SELECT verifier.id, solution.id,
        array(SELECT (vote %% kinds - 1)::smallint FROM generate_series(0, 15) vote), ceil(16.0 / kinds) / 16
    FROM annotator_solution solution JOIN annotator_verifier verifier USING (project_id),
        LATERAL (SELECT CASE WHEN solution.id %% 10 = 0 THEN 2 + solution.id %% 7 ELSE 1 END AS kinds) spread
    WHERE verifier.name = %s
"""


def report(name: str, value: str) -> None:
    print(f"| {name} | {value} |", flush=True)


def time_labelling(site: Misstep, when: str, seconds: float) -> float:
    """Experts who think for a second, so that this measures latency and not a saturated machine."""
    found = label_for(seconds, site.experts, site.label, pause=THINKING_SECONDS)
    report(f"Take and answer a case {when}, median / p95", f"{found.median_ms:.1f} / {found.p95_ms:.1f} ms")
    return found.median_ms


@contextmanager
def exporting(site: Misstep) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            site.export()

    with ThreadPoolExecutor(1) as background:
        working = background.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        working.result()


@contextmanager
def outlasted_by(site: Misstep, job: dict[str, Any]) -> Iterator[None]:
    address = f"/api/v1/jobs/{job['id']}/"
    yield
    assert site.admin.json("GET", address)["state"] == "running"
    site.admin.json("POST", f"{address}cancel/")


@contextmanager
def watching_memory(site: Misstep) -> Iterator[None]:
    """Jobs are programs that come and go, so their peaks are read while they live."""
    stop, peaks = threading.Event(), []

    def watch() -> None:
        while not stop.wait(0.2):
            peaks.append(peak_mib(site.pid))

    threading.Thread(target=watch, daemon=True).start()
    yield
    stop.set()
    report("Largest of Misstep's processes at any time", f"{max(peaks)} MiB")


def grow(site: Misstep, size: int) -> None:
    site.add_project("million")
    files = (range(start, min(start + FILE_ROWS, size)) for start in range(0, size, FILE_ROWS))
    seconds = sum(site.add_solutions(numbers, split="") for numbers in files)
    report(f"Import of {size:,} solutions", f"{size / seconds:,.0f} a second")
    site.launch(size // 250, purpose="bench")
    budget = size // 25 - size // 250
    report(f"Drawing {budget:,} cases at random", f"{timed(site.launch, budget):.1f} s")
    site.answer_open_cases()
    with mock_server(lambda prompt, seed: boxed(-1)) as server:
        site.admin.json(
            "POST", f"{site.path}verifiers/", {"name": "base", "model": server.name, "endpoint": server.url}
        )
        with site.database() as database:
            database.execute(VOTES, ["base"])
            database.commit()
            database.autocommit = True
            database.execute("VACUUM ANALYZE")
            database.execute("CHECKPOINT")
        plan = {"strategy": "uncertainty", "settings": {"whole_pool": True}}
        seconds = timed(lambda: site.launch(size // 100, **plan))
        assert server.samples == 0
    report(f"Choosing {size // 100:,} cases from the stored votes of the whole pool", f"{seconds:.1f} s")


def report_slowest(what: str, times: dict[str, float]) -> None:
    report(f"Median of {len(times)} kinds of {what}", f"{statistics.median(times.values()):.0f} ms")
    for kind in sorted(times, key=times.__getitem__, reverse=True)[:4]:
        report(f"Slow {what}: `{kind}`", f"{times[kind]:.0f} ms")


@contextmanager
def training(site: Misstep) -> Iterator[None]:
    """The tiny practice verifier trains on the CPU, in a project of its own, for as long as the block lasts."""
    trainee = copy.copy(site)
    trainee.add_project("training")
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as file:
        rows = (worked.record(str(number)) for number, worked in enumerate(generate(DIGITS, 300, seed=0)))
        file.writelines(json.dumps(row).encode() + b"\n" for row in rows)
        file.flush()
        trainee.finish(trainee.upload(file, split="train"))
        tiny = train_verifier(Path(folder), steps=QUICK)
        verifier = {"name": "tiny", "model": folder, "prompt": tiny.prompt}
        site.admin.json(
            "POST", f"{trainee.path}verifiers/", verifier | {"sampling": msgspec.to_builtins(tiny.sampling)}
        )
        settings = {"preset": "practice", "supervised": {"steps": 20_000}}
        job = site.admin.json("POST", f"{trainee.path}trainings/", {"settings": settings})
        address = f"/api/v1/jobs/{job['id']}/"
        while not site.admin.json("GET", f"{address}curves/")["results"]:
            assert site.admin.json("GET", address)["state"] in ("queued", "running")
            time.sleep(0.5)
        with outlasted_by(site, job):
            yield


def measure(site: Misstep, size: int, seconds: float) -> None:
    site.add_project("small")
    site.add_solutions(range(10_000))
    site.launch(10_000)
    small = time_labelling(site, "with 10,000 solutions", seconds)
    # So that each web process has loaded every template.
    time_pages(site, "expert0")
    grow(site, size)
    large = time_labelling(site, f"with {size:,} solutions", seconds)
    report("The two medians' ratio", f"{large / small:.2f}")
    report_slowest("page", time_pages(site, "expert0") | time_pages(site, "expert1"))
    report_slowest("REST route", time_routes(site))
    report("Export of every label", f"{timed(site.export):.1f} s")
    with exporting(site):
        time_labelling(site, "during exports", seconds)
    with write_solutions(range(size, size + FILE_ROWS)) as file, outlasted_by(site, site.upload(file)):
        time_labelling(site, "during an import", seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=float, default=15)
    options = parser.parse_args()
    print("| Measure | Result |\n|---|---|")
    with Misstep.running(EXPERTS) as site:
        with watching_memory(site):
            measure(site, options.size, options.seconds)
        with training(site):
            time_labelling(site, "during training on the same two cores", options.seconds)


if __name__ == "__main__":
    main()
