"""The work that every product gets, and the client that gives it."""

import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from typing import IO, Any

STEPS = 8
EXPERTS = 16
PHRASES = (
    r"Writing $a_{{{0}}} = \frac{{{1}}}{{{2}}}$, we find $a_{{{0}}}^2 \le \sqrt{{{1}}} + {2}$ here.",
    r"The sum $\sum_{{j=0}}^{{{0}}} \binom{{{1}}}{{j}}$ leaves ${2}$ modulo the prime, as above.",
    r"Then $\int_1^{{{0}}} x^{{{1}}} \ln x \,dx > \frac{{{2}}}{{3}}$, by the bound just shown.",
    r"As $\operatorname{{lcm}}({0}, {1})$ exceeds ${2}^2$, no smaller case can be left over.",
)


def write_text(rng: random.Random, sentences: int) -> str:
    return " ".join(rng.choice(PHRASES).format(*rng.choices(range(2, 1000), k=3)) for _ in range(sentences))


@cache
def _write_steps() -> list[str]:
    """Drawing from these is ten times as fast as writing each step, which counts at a million solutions."""
    rng = random.Random(0)
    return [write_text(rng, 4) for _ in range(20_000)]


def make_solution(number: int) -> dict[str, Any]:
    """A problem of its own, and eight steps of about 300 characters."""
    rng = random.Random(number)
    problem = f"Problem {number}. {write_text(rng, 3)}"
    return {"id": str(number), "problem": problem, "steps": rng.choices(_write_steps(), k=STEPS)}


def write_solutions(numbers: range) -> IO[bytes]:
    """A temporary file of JSON Lines."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.writelines(json.dumps(make_solution(number)).encode() + b"\n" for number in numbers)
    file.flush()
    return file


@dataclass
class Client:
    """A new connection for each request, and little else, so that it takes little from the two cores."""

    port: int
    token: str

    def send(self, method: str, path: str, body: Any = None, **headers: str) -> tuple[int, bytes]:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=600)
        headers = {"Authorization": f"Token {self.token}", "Content-Type": "application/json", **headers}
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        reply = connection.getresponse()
        content = reply.read()
        connection.close()
        return reply.status, content

    def json(self, method: str, path: str, body: Any = None) -> Any:
        status, content = self.send(method, path, body)
        if status >= 300:
            raise RuntimeError(f"{method} {path} answered {status}: {content[:300]!r}")
        return json.loads(content or "null")


@dataclass
class Labelling:
    per_second: float
    median_ms: float
    p95_ms: float


def label_for(
    seconds: float,
    experts: Sequence[Client],
    label: Callable[[Client, random.Random], None],
    pause: float = 0,
) -> Labelling:
    """Each expert takes a case and answers it, again and again. A time is for both requests together."""
    start, times = time.perf_counter(), []

    def work(expert: Client) -> None:
        rng = random.Random(expert.token)
        while time.sleep(rng.uniform(0, 2 * pause)) or (began := time.perf_counter()) < start + seconds:
            label(expert, rng)
            times.append(1000 * (time.perf_counter() - began))

    with ThreadPoolExecutor(len(experts)) as pool:
        list(pool.map(work, experts))
    rate = len(times) / (time.perf_counter() - start)
    return Labelling(rate, statistics.median(times), statistics.quantiles(times, n=20)[-1])


def timed(action: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def list_descendants(pid: int) -> list[int]:
    children = [
        int(child) for task in Path(f"/proc/{pid}/task").glob("*/children") for child in _read(task).split()
    ]
    return [pid, *(descendant for child in children for descendant in list_descendants(child))]


def reset_peak_memory(pid: int) -> None:
    for process in list_descendants(pid):
        Path(f"/proc/{process}/clear_refs").write_text("5")


def peak_mib(pid: int) -> int:
    """The highest resident size that any one process under `pid` has reached."""
    lines = (
        line
        for process in list_descendants(pid)
        for line in _read(Path(f"/proc/{process}/status")).splitlines()
    )
    return max(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) // 1024


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""
