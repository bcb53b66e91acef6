"""Renders every problem and step of ProcessBench files in Chromium, and checks that nothing is lost.

    python benchmarks/rendering.py gsm8k.json math.json

The check reads the page as the browser shows it. With each formula put back as its source, the visible
text must hold every character of the original in order, apart from Markdown's own markup.
"""

import argparse
import json
import re
import shutil
import sys
import time
from collections import Counter
from pathlib import Path

from playwright.sync_api import sync_playwright

from annotator.rendering import render_prose

STATIC = Path(__file__).parent.parent / "static"
BATCH = 250
LEAST_RENDERED = 0.995

READ_BACK = """html => {
  document.body.innerHTML = html;
  const formulas = [...document.querySelectorAll(".math")];
  const sources = formulas.map((formula) => formula.textContent);
  typeset(document);
  const failed = formulas.filter((formula) => !formula.querySelector(".katex")).map((f) => f.title);
  // Digits in a length or a column count are layout, and are never shown.
  const digits = (text) => [...text.replace(/[\\d.]+ ?(pt|ex|em|mm|cm|in)\\b|\\D/g, "")].sort().join("");
  const garbled = formulas.filter((formula) => {
    const set = formula.querySelector(".katex-html");
    return set && digits(set.textContent.replace(/\\D/g, "")) !== digits(formula.dataset.tex);
  }).map((formula) => formula.dataset.tex);
  formulas.forEach((formula, index) => {
    if (formula.querySelector(".katex")) formula.textContent = sources[index];
  });
  const shown = [...document.querySelectorAll(".prose")].map((prose) => prose.innerText);
  return { formulas: formulas.length, failed, garbled, shown };
}"""

# Written apart from the renderer's patterns, so that the two do not share a mistake.
MARKUP = [
    (re.compile(r"^#+ (?=\S)", re.MULTILINE), ""),
    (re.compile(r"(?<!\w)\*\*(.+?)\*\*(?!\w)"), r"\1"),
    (re.compile(r"\\(?=[$%])|`|\s"), ""),
]


def content(text: str) -> str:
    for pattern, replacement in MARKUP:
        text = pattern.sub(replacement, text)
    return text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    rows = [row for file in parser.parse_args().files for row in json.loads(file.read_bytes())]
    texts = [text for row in rows for text in (row["problem"], *row["steps"])]

    started = time.process_time()
    rendered = [f'<div class="prose">{render_prose(text)}</div>' for text in texts]
    seconds = time.process_time() - started

    formulas, failed, garbled, shown = 0, [], [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content("<!doctype html><body>")
        page.add_style_tag(path=STATIC / "css/prose.css")
        page.add_script_tag(path=STATIC / "vendor/katex/katex.min.js")
        page.add_script_tag(path=STATIC / "js/math.js")
        for start in range(0, len(rendered), BATCH):
            result = page.evaluate(READ_BACK, "".join(rendered[start : start + BATCH]))
            formulas += result["formulas"]
            failed += result["failed"]
            garbled += result["garbled"]
            shown += result["shown"]
        # The check must be able to fail: stock Markdown's reading of a product.
        control = page.evaluate(READ_BACK, '<div class="prose">2<em>3</em>4</div>')["shown"][0]
    assert content(control) != content("2*3*4")

    changed = [text for text, seen in zip(texts, shown, strict=True) if content(text) != content(seen)]
    share = 1 - len(failed) / formulas
    print(f"{len(rows):,} solutions, {len(texts) - len(rows):,} steps, {len(rows):,} problems")
    print(f"Server: {seconds / len(rows) * 1000:.2f} ms of CPU a solution")
    print(f"Formulas rendered: {formulas - len(failed):,} of {formulas:,} ({share:.3%})")
    for cause, count in Counter(failed).most_common():
        print(f"  {count} × {cause}")
    print(f"Texts that lost or changed a character: {len(changed)} of {len(texts):,}")
    print(f"Rendered formulas whose digits differ from their source's: {len(garbled)}")
    for text in (changed + garbled)[:10]:
        print(f"  {text[:200]!r}")
    return int(share < LEAST_RENDERED or bool(changed or garbled))


if __name__ == "__main__":
    sys.exit(main())
