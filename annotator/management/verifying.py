"""What the commands that run a verifier on a file share. They use no database."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
from django.core.management.base import CommandParser
from tqdm import tqdm

from annotator.management.base import MisstepCommand, between
from learning.engines import Engine, Halted, Meter, open_engine
from learning.engines.storing import Journal, StoringEngine
from learning.prompts import check_template
from learning.records import Mapping, parse_mapping
from learning.sampling import MOST_SAMPLES, Progress
from learning.types import MisstepError, Model, Sampling, Verifier


class VerifyingCommand(MisstepCommand):
    samples: int

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--mapping", metavar="JSON", help="which column holds which field")
        parser.add_argument("--json", action="store_true", help="print the report as JSON")
        model = parser.add_argument_group("the verifier").add_argument
        model("--model", metavar="NAME", help="a hub name, a folder, or the name that the endpoint serves")
        model(
            "--endpoint",
            metavar="URL",
            action="append",
            default=[],
            help="an OpenAI-compatible server, ending in /v1; repeat for replicas. MISSTEP_API_KEY is its key",
        )
        model("--adapter", metavar="FOLDER", default="", help="a LoRA adapter")
        model("--prompt", metavar="FILE", type=Path, help="a template in place of the default one")
        model("--temperature", type=between(0, 2))
        model("--top-p", type=between(0.01, 1))
        model("--max-tokens", type=between(1, 10**6, int), help="the longest output")
        cost = parser.add_argument_group("the cost").add_argument
        cost(
            "--samples",
            metavar="N",
            type=between(1, MOST_SAMPLES, int),
            default=self.samples,
            help="the most verifications a solution (default: %(default)s)",
        )
        cost("--exhaustive", action="store_true", help="draw them all, even once the result is certain")
        cost("--pilot", action="store_true", help="stop after a few solutions, and estimate the whole")
        cost("--token-cap", metavar="N", type=between(1, 1e15, int), help="never generate more tokens")
        cost("--resume", action="store_true", help="reuse what an unfinished run with this --out paid for")

    def print_report(self, report: dict[str, Any], text: str, as_json: bool) -> None:
        self.stdout.write(json.dumps(report, indent=2, ensure_ascii=False) if as_json else text)


def read_mapping(options: dict[str, Any]) -> Mapping:
    return parse_mapping(options["mapping"] or {})


def read_verifier(options: dict[str, Any]) -> Verifier:
    if not options["model"]:
        raise MisstepError("Name the verifier with --model.")
    key = os.environ.get("MISSTEP_API_KEY", "").strip()
    model = Model(options["model"], options["adapter"], tuple(options["endpoint"]), key)
    given = {name: options[name] for name in Sampling.__struct_fields__ if options[name] is not None}
    try:
        prompt = options["prompt"].read_text(encoding="utf-8-sig") if options["prompt"] else ""
    except (OSError, UnicodeError) as error:
        raise MisstepError(f"Cannot read the prompt: {error}") from None
    verifier = Verifier(model, options.get("kind") or "opv", prompt, msgspec.convert(given, Sampling))
    check_template(verifier.prompt, verifier.kind)
    return verifier


@contextmanager
def open_metered(model: Model, planned_samples: int, options: dict[str, Any]) -> Iterator[Engine]:
    """An engine under the cost options. Beside --out, a journal keeps its samples until the block succeeds."""
    if not options["out"] and (options["resume"] or options["token_cap"]):
        raise MisstepError("--resume and --token-cap need --out, beside which unfinished work is kept.")
    with open_engine(model) as engine:
        meter = Meter(
            engine,
            options["token_cap"],
            planned_samples=planned_samples,
            pilot_only=options["pilot"],
            on_estimate=lambda estimate: (
                None if options["pilot"] else _tell(f"By the pilot, this takes {estimate}.")
            ),
        )
        try:
            with _journaled(meter, model, options["out"], options["resume"]) as journaled:
                yield journaled
        except Halted as halt:
            if not meter.piloted:
                raise
            print(halt)
            sys.exit(0)
        _tell(f"Used {meter.usage}.")


@contextmanager
def _journaled(meter: Meter, model: Model, out: Path | None, resume: bool) -> Iterator[Engine]:
    if out is None:
        yield meter
        return
    path = out.with_name(out.name + ".journal")
    if not resume:
        _remove_journal(path)
    kept = path.exists()
    try:
        with closing(Journal(path, repr((model.name, model.adapter)))) as journal:
            yield StoringEngine(meter, journal)
    except BaseException:
        if kept or meter.usage.samples:
            _tell(f"{path} keeps what was paid for. Run again with --resume to go on from it.")
        else:
            _remove_journal(path)
        raise
    _remove_journal(path)


def _remove_journal(path: Path) -> None:
    for ending in ("", "-wal", "-shm"):
        path.with_name(path.name + ending).unlink(missing_ok=True)


def check_outputs(inputs: list[Any], outputs: list[Path | None]) -> None:
    """Find a path that cannot be written, or that would overwrite another, before any token is spent."""
    taken = {Path(name).resolve() for name in inputs if name}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise MisstepError(f"{path} is named twice. Writing it would overwrite the other.")
        if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise MisstepError(
                f"Cannot write {path}: it must be a file in a folder that exists and is writable."
            )
        if path.exists() and not path.is_file():
            raise MisstepError(f"Cannot write {path}: it is not a plain file.")
        taken.add(path.resolve())


@contextmanager
def write_whole(path: Path | None) -> Iterator[Callable[[Any], object]]:
    """A writer of JSON Lines. The file appears only once it is complete."""
    if path is None:
        yield lambda row: None
        return
    draft = path.with_name(path.name + ".partial")
    try:
        with draft.open("wb") as file:
            yield lambda row: _write_line(file, row)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _write_line(file: IO[bytes], row: Any) -> None:
    try:
        file.write(msgspec.json.encode(row, enc_hook=str) + b"\n")
    except UnicodeEncodeError:
        # A lone surrogate in the user's own row can only be written as an escape.
        file.write(json.dumps(row, default=str).encode() + b"\n")


@contextmanager
def show_progress(unit: str) -> Iterator[Progress]:
    """A moving bar on a terminal, and in a log a line at each tenth."""
    with tqdm(unit=f" {unit}", leave=False, disable=None) as bar:
        told = 0

        def update(done: int, total: int) -> None:
            nonlocal told
            if not bar.disable:
                bar.total = total
                bar.update(done - bar.n)
            elif told != (told := 10 * done // total):
                _tell(f"{done:,} of {total:,} {unit}")

        yield update


def percent(value: float | None, interval: list[float] | None = None) -> str:
    if value is None:
        return "-"
    return f"{value:.1f}" + (f" ({interval[0]:.1f}-{interval[1]:.1f})" if interval else "")


def tabulate(rows: list[list[Any]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows)


def _tell(text: str) -> None:
    tqdm.write(text, file=sys.stderr)
