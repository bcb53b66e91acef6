"""Each feature through each door, on a small and a large input made from a ProcessBench file's solutions.

The model is a scripted server that answers at once, so the times are Misstep's own and that server's.
It prints a Markdown table.
"""

import argparse
import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import httpx

from benchmarks.site.misstep import Misstep
from benchmarks.site.pages import signed_in
from benchmarks.site.workload import timed
from learning.answering import group_candidates, vote
from learning.auditing import audit
from learning.engines import open_engine
from learning.evaluation import evaluate
from learning.records import encode_records, read_records
from learning.types import Verifier
from tests.programs import misstep
from tests.scripted import MockServer, boxed, mock_server

DOORS = ("page", "REST", "command", "library")
SOLUTIONS_A_PROBLEM = 4
PAUSE_SECONDS = 1
"""Between two timings, as a user would leave: the worker starts its next program meanwhile."""

MODEL_SHARE = 10
"""Jobs that call the model get one row in so many."""

Timings = Iterator[tuple[str, str, Callable[[], object]]]


def write_input(rows: list[dict[str, Any]], size: int, path: Path) -> Path:
    with path.open("w") as file:
        for number, row in enumerate(islice(cycle(rows), size)):
            group = number // SOLUTIONS_A_PROBLEM
            problem = f"({group}) {rows[group % len(rows)]['problem']}"
            print(json.dumps(row | {"id": str(number), "problem": problem}), file=file)
    return path


class Doors:
    def __init__(self, site: Misstep, browser: httpx.Client) -> None:
        self.site, self.browser = site, browser

    def rest(self, route: str, **body: Any) -> None:
        reply = self.site.admin.json("POST", self.site.path + route, body)
        self.site.finish(reply.get("job", reply))

    def command(self, *words: Any) -> None:
        done = misstep(*words, env=self.site.env)
        assert not done.returncode, done.stderr

    def in_project(self, *words: Any) -> None:
        self.command(*words, "--project", self.site.slug)

    def page(self, address: str, **form: Any) -> None:
        """Send a form, and wait for the job that it starts."""
        before = self._last_job()
        self.send(f"/p/{self.site.slug}/{address}", form)
        job = self._last_job()
        assert job != before, f"{address} started no job"
        self.site.finish(job)

    def send(self, address: str, form: dict[str, Any], **options: Any) -> httpx.Response:
        token = {"csrfmiddlewaretoken": self.browser.cookies["csrftoken"]}
        return self.browser.post(address, data=form | token, **options).raise_for_status()

    def _last_job(self) -> dict[str, Any]:
        with self.site.database() as database:
            (last,) = database.execute("SELECT coalesce(max(id), 0) FROM annotator_job").fetchone()
        return {"id": last, "state": "queued"}

    def import_by(self, door: str, path: Path, labels: str, split: str = "bench") -> None:
        if door == "command":
            return self.in_project("import", path, "--split", split, "--labels", labels)
        with path.open("rb") as file:
            if door == "REST":
                self.site.finish(self.site.upload(file, split=split, labels=labels))
                return None
            preview = self.send(f"/p/{self.site.slug}/imports/", {}, files={"file": (path.name, file)})
        address = preview.url.path.removeprefix(f"/p/{self.site.slug}/")
        return self.page(address, split=split, labels=labels, start="")


def list_file_features(doors: Doors, path: Path, size: int) -> Timings:
    site, out = doors.site, path.with_name("out.jsonl")
    for door in DOORS[:3]:
        site.add_project(f"unlabelled-{door.lower()}-{size}")
        doors.import_by("REST", path, "ignore")
        budget = size // 10
        launch = {
            "page": partial(doors.page, "rounds/launch/", budget=budget, purpose="bench", strategy="random"),
            "REST": partial(doors.rest, "rounds/", budget=budget, purpose="bench"),
            "command": partial(doors.in_project, "round", "launch", "--budget", budget, "--purpose", "bench"),
        }
        yield "Launch a random round on a tenth", door, launch[door]
        site.add_project(f"labelled-{door.lower()}-{size}")
        yield "Import, with labels", door, partial(doors.import_by, door, path, "keep")
    yield "Import, with labels", "library", lambda: list(read_records(path))
    records = list(read_records(path))
    yield "Export labels", "page", partial(doors.browser.get, f"/p/{site.slug}/releases/labels/all.jsonl")
    yield "Export labels", "REST", site.export
    yield "Export labels", "command", partial(doors.in_project, "export", "--out", out)
    yield "Export labels", "library", lambda: list(encode_records(records, "jsonl"))
    yield "Release", "page", partial(doors.page, "releases/", name="v1", include_imported="on")
    yield "Release", "REST", partial(doors.rest, "releases/", name="v2", include_imported=True)
    yield "Release", "command", partial(doors.in_project, "release", "v3", "--include-imported")
    yield "Decontaminate, exact", "command", partial(doors.in_project, "decontaminate", path, "--exact-only")


def list_model_features(doors: Doors, path: Path, size: int, server: MockServer) -> Timings:
    site, out = doors.site, path.with_name("out.jsonl")
    records, verifier = list(read_records(path)), Verifier(server.model)
    solutions = [(record.id, record.to_solution()) for record in records]
    features = {
        "evaluate": ("evaluations/", lambda engine: evaluate(engine, verifier, records)),
        "audit": ("audits/", lambda engine: list(audit(engine, verifier, solutions))),
        "vote": ("votes/", lambda engine: list(vote(engine, verifier, group_candidates(records)))),
    }

    def in_python(call: Callable[[Any], object]) -> None:
        with open_engine(server.model) as engine:
            call(engine)

    for name, (route, call) in features.items():
        # A project of its own, or it would reuse the stored samples.
        site.add_project(f"{name}-{size}")
        doors.import_by("REST", path, "keep", "train" if name == "audit" else "bench")
        site.admin.json(
            "POST", f"{site.path}verifiers/", {"name": "v", "model": server.name, "endpoint": server.url}
        )
        row = f"{name.capitalize()} a tenth"
        yield row, "REST", partial(doors.rest, route)
        model = ("--model", server.name, "--endpoint", server.url)
        yield row, "command", partial(doors.command, name, path, "--out", out, *model)
        yield row, "library", partial(in_python, call)
    yield "Sample 8 a problem, on that tenth", "command", partial(doors.in_project, "sample", "--model", "v")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="such as ProcessBench's math.json")
    parser.add_argument("--sizes", type=int, nargs="+", default=[400, 20_000])
    options = parser.parse_args()
    rows = json.loads(options.file.read_text())
    table: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    with (
        Misstep.running(3) as site,
        signed_in(site, "expert0") as browser,
        mock_server(lambda prompt, seed: boxed(seed % 7 // 6 - 1)) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        doors = Doors(site, browser)
        for size in options.sizes:
            whole = write_input(rows, size, Path(folder, "whole.jsonl"))
            tenth = write_input(rows, size // MODEL_SHARE, Path(folder, "tenth.jsonl"))
            for timings in (
                list_file_features(doors, whole, size),
                list_model_features(doors, tenth, size, server),
            ):
                for feature, door, action in timings:
                    time.sleep(PAUSE_SECONDS)
                    table[feature][door].append(f"{timed(action):.2f}")
                    server.requests.clear()
    sizes = " / ".join(f"{size:,}" for size in options.sizes)
    print(f"| Seconds for {sizes} solutions | {' | '.join(DOORS)} |\n|---|{'--:|' * len(DOORS)}")
    for feature, cells in table.items():
        print(f"| {feature} | {' | '.join(' / '.join(cells[door]) for door in DOORS)} |")


if __name__ == "__main__":
    main()
