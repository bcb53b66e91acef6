"""The site with a million synthetic solutions, 16 million simulated votes and 120,000 simulated annotations.

It takes about ten minutes and 10 GB of disk, and prints Markdown tables.
"""

import argparse
import re
import statistics
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from html import unescape

import httpx

from benchmarks.site.misstep import PASSWORD, Misstep
from benchmarks.site.workload import label_for, peak_mib, timed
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


def time_labelling_during(site: Misstep, what: str, work: Callable[[], object], seconds: float) -> None:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            work()

    with ThreadPoolExecutor(1) as background:
        working = background.submit(repeat)
        time_labelling(site, f"during {what}", seconds)
        stop.set()
        working.result()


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


def time_pages(site: Misstep, username: str) -> dict[str, float]:
    """Every kind of page that links lead to, by the median of three visits."""
    times: dict[str, float] = {}
    with httpx.Client(base_url=site.url, timeout=120, follow_redirects=True) as browser:
        browser.get("/sign-in/")
        form = {
            "username": username,
            "password": PASSWORD,
            "csrfmiddlewaretoken": browser.cookies["csrftoken"],
        }
        browser.post("/sign-in/", data=form)
        waiting = [f"/p/{site.slug}/"]
        for address in waiting:
            kind = re.sub(r"\d+", "N", address)
            if kind in times or re.search(r"\.\w+($|\?)", address):
                continue
            page = browser.get(address).raise_for_status()
            times[kind] = 1000 * statistics.median(timed(browser.get, address) for _ in range(3))
            links = re.findall(r'<a [^>]*?href="([^"#]+)"', page.text)
            found = (page.url.join(unescape(link)).raw_path.decode() for link in links)
            waiting += [link for link in found if link.startswith(waiting[0])]
    return times


def grow(site: Misstep, size: int) -> None:
    site.add_project("million")
    files = (range(start, min(start + FILE_ROWS, size)) for start in range(0, size, FILE_ROWS))
    report(f"Import of {size:,} solutions", f"{size / sum(map(site.add_solutions, files)):,.0f} a second")
    report(f"Drawing {size // 25:,} cases at random", f"{timed(site.launch, size // 25):.1f} s")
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=float, default=15)
    options = parser.parse_args()
    size, seconds = options.size, options.seconds
    print("| Measure | Result |\n|---|---|")
    with Misstep.running(EXPERTS) as site, watching_memory(site):
        site.add_project("small")
        site.add_solutions(range(10_000))
        site.launch(10_000)
        small = time_labelling(site, "with 10,000 solutions", seconds)
        grow(site, size)
        large = time_labelling(site, f"with {size:,} solutions", seconds)
        report("The two medians' ratio", f"{large / small:.2f}")
        pages = time_pages(site, "expert0") | time_pages(site, "expert1")
        report(f"Median of {len(pages)} kinds of page", f"{statistics.median(pages.values()):.0f} ms")
        for kind in sorted(pages, key=pages.__getitem__, reverse=True)[:8]:
            report(f"Slow page: `{kind}`", f"{pages[kind]:.0f} ms")
        report("Export of every label", f"{timed(site.export):.1f} s")
        time_labelling_during(site, "an export", site.export, seconds)
        more = (range(start, start + 50_000) for start in range(size, 10**9, 50_000))
        time_labelling_during(site, "an import", lambda: site.add_solutions(next(more)), seconds)


if __name__ == "__main__":
    main()
