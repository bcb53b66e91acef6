"""Misstep and Label Studio, one after the other, on the same work. Prints a Markdown table.

Label Studio calls out by default, so run this where only loopback exists:

    python3 -m venv /tmp/peer && /tmp/peer/bin/pip install label-studio==1.23.2 pyuwsgi
    sudo unshare --net sh -c 'ip link set lo up && .venv/bin/python -m benchmarks.site.peer /tmp/peer'
"""

import argparse
import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.site.label_studio import LabelStudio
from benchmarks.site.misstep import Misstep
from benchmarks.site.workload import EXPERTS, label_for, peak_mib, reset_peak_memory, timed

Product = Misstep | LabelStudio
Figures = Iterator[tuple[str, float]]
SETTLE_SECONDS = 5
SCRIPT_BYTES = """performance.getEntriesByType('resource').filter(file => /\\.js($|\\?)/.test(file.name))
    .reduce((sum, file) => sum + file.decodedBodySize, 0)"""
# Inside the page, from the key going down to the frame after the next problem is there.
WATCH = """() => {{
    const old = {shown};
    window.waited = new Promise(resolve => addEventListener('keydown', function start(event) {{
        if (event.key !== 'Enter') return;
        removeEventListener('keydown', start, true);
        const look = () => ({shown} || old) === old ? requestAnimationFrame(look)
            : setTimeout(() => resolve(performance.now() - event.timeStamp));
        look();
    }}, true));
}}"""


def measure_browser(product: Product) -> Figures:
    product.add_project("browser")
    product.add_solutions(range(100))
    product.queue_up_to(100)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        product.sign_in(page := browser.new_page())
        session, loads, waits = page.context.storage_state(), [], []
        for _ in range(5):
            page.context.close()
            page = browser.new_page(storage_state=session, viewport={"width": 1440, "height": 900})
            time.sleep(1)
            loads.append(timed(product.open_labelling, page))
        yield "Labelling page usable, empty cache, ms", 1000 * statistics.median(loads)
        yield "Script on that page, KB", page.evaluate(SCRIPT_BYTES) / 1000
        for _ in range(15):
            time.sleep(1)
            page.keyboard.press(product.correct_key)
            page.evaluate(WATCH.format(shown=product.shown_problem))
            time.sleep(0.3)
            page.keyboard.press(product.submit_key)
            waits.append(page.evaluate("window.waited"))
        yield "Submit until the next case is shown, ms", statistics.median(waits)


def measure_export(product: Product, cases: int) -> Figures:
    product.add_project("export")
    product.add_answered(cases)
    time.sleep(SETTLE_SECONDS)
    reset_peak_memory(product.pid)
    start = time.perf_counter()
    export = product.export()
    yield f"Export of {cases:,} cases with {3 * cases:,} annotations, s", time.perf_counter() - start
    yield "Largest process during it, MiB", peak_mib(product.pid)
    assert product.count_annotations(export) == 3 * cases


def measure_queue(product: Product, sizes: list[int], seconds: float) -> Figures:
    product.add_project("queue")
    for have, size in zip([0, *sizes], sizes, strict=False):
        yield (
            f"Import of {size - have:,} solutions, a second",
            (size - have) / product.add_solutions(range(have, size)),
        )
        product.queue_up_to(size)
        time.sleep(SETTLE_SECONDS)
        rate = label_for(seconds, product.experts, product.label).per_second
        yield f"Labels with {EXPERTS} experts and {size:,} queued, a second", rate


def measure(product: Product, sizes: list[int], seconds: float) -> dict[str, float]:
    figures = {}
    for phase in (
        measure_browser(product),
        measure_export(product, sizes[0]),
        measure_queue(product, sizes, seconds),
    ):
        for name, figures[name] in phase:
            print(f"{product.name}: {name}: {figures[name]:.2f}", file=sys.stderr)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "environment", type=Path, nargs="?", help="Label Studio's; without it, Misstep runs alone"
    )
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--seconds", type=float, default=25)
    options = parser.parse_args()
    if options.environment and Path("/proc/net/route").read_text().splitlines()[1:]:
        sys.exit("This network reaches beyond loopback. See --help.")
    with Misstep.running(EXPERTS) as product:
        ours = measure(product, options.sizes, options.seconds)
    if not options.environment:
        return
    with LabelStudio.running(options.environment, EXPERTS) as peer:
        theirs = measure(peer, options.sizes, options.seconds)
    print("| On the same work | Label Studio | Misstep | Ratio |\n|---|---|---|---|")
    for name, value in ours.items():
        ratio = value / theirs[name] if name.endswith("a second") else theirs[name] / value
        print(f"| {name} | {theirs[name]:,.1f} | {value:,.2f} | {ratio:.1f}× |")


if __name__ == "__main__":
    main()
