"""Flag the faulty solutions in a training set."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from msgspec.structs import asdict, replace

from annotator.management import verifying
from annotator.management.verifying import VerifyingCommand
from learning import summaries
from learning.auditing import SAMPLES, audit
from learning.engines import Engine
from learning.prompts import check_template
from learning.records import BadRow, FileError, Reading, Record
from learning.types import MisstepError


class Command(VerifyingCommand):
    samples = SAMPLES

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE")
        parser.add_argument("--out", metavar="OUT.jsonl", type=Path, required=True, help="a row a solution")
        parser.add_argument("--cleaned", metavar="FILE.jsonl", type=Path, help="default: OUT.cleaned.jsonl")
        parser.add_argument("--kind", choices=["opv", "mirror"])
        parser.add_argument("--reference", choices=["without", "with"], default="without")
        parser.add_argument(
            "--summarize", action="store_true", help="have the model turn chains of thought into steps"
        )
        super().add_arguments(parser)

    def handle(self, *, file: str, cleaned: Path | None, summarize: bool, **options: Any) -> None:
        out = options["out"]
        verifying.check_outputs([file], [out])
        cleaned = cleaned or out.with_suffix(".cleaned.jsonl")
        verifying.check_outputs([file], [out, cleaned])
        verifier = verifying.read_verifier(options)
        verifier = replace(verifier, with_reference=options["reference"] == "with")
        check_template(verifier.prompt, verifier.kind, verifier.with_reference)
        # A first pass finds a bad row before any token is spent.
        has_steps = Counter(bool(record.steps) for *_, record in _read(file, options))
        if not has_steps[True] and not summarize:
            raise MisstepError("No row has steps to verify. For long chains of thought, add --summarize.")
        counts: Counter[str] = Counter(passed=0, flagged=0, unverified=0)
        with (
            verifying.open_metered(verifier.model, has_steps.total() * options["samples"], options) as engine,
            verifying.show_progress("solutions") as progress,
            verifying.write_whole(out) as write,
            verifying.write_whole(cleaned) as keep,
        ):
            summarized = _summarize(engine, file, options) if summarize else {}
            entries = (
                (
                    (number, row, record.id, i),
                    replace(record, steps=summarized.get(i, record.steps)).to_solution(),
                )
                for i, (number, row, record) in enumerate(_read(file, options))
            )
            findings = audit(
                engine, verifier, entries, samples=options["samples"], exhaustive=options["exhaustive"]
            )
            for (number, row), group in groupby(findings, key=lambda pair: pair[0][:2]):
                own = list(group)
                for (*_, id, i), finding in own:
                    described = {"id": id or str(number), "row": number, "flagged": finding.flagged}
                    write(
                        described | asdict(finding) | ({"summary": summarized[i]} if i in summarized else {})
                    )
                    counts[finding.status] += 1
                if not any(finding.flagged for _, finding in own):
                    keep(row)
                progress(counts.total(), has_steps.total())
        share = 100 * counts["flagged"] / counts.total()
        text = (
            f"Flagged {counts['flagged']:,} of {counts.total():,} ({share:.1f}%). {cleaned} holds the rest."
        )
        if counts["unverified"]:
            text += (
                f"\n{counts['unverified']:,} of those could not be verified. {out} gives each one's reason."
            )
        self.print_report(
            {"solutions": counts.total(), **counts, "flagged_share": share}, text, options["json"]
        )


def _summarize(engine: Engine, file: str, options: dict[str, Any]) -> dict[int, tuple[str, ...]]:
    """The steps of each raw trace, by its position. One whose summary failed has none."""
    traces = (
        (i, summaries.read_trace(record.problem, record.response, record.final_answer))
        for i, (*_, record) in enumerate(_read(file, options))
        if record.response and not record.steps
    )
    return {i: () if summary.fault else summary.steps for i, summary in summaries.summarize(engine, traces)}


def _read(file: str, options: dict[str, Any]) -> Iterator[tuple[int, Any, Record]]:
    """Each record, with its row's number and the row as the user wrote it."""
    reading = Reading(file, verifying.read_mapping(options), labelled=False)
    for item in reading:
        if isinstance(item, BadRow):
            raise FileError(str(item))
        yield reading.row_count, reading.row, item
