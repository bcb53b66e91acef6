"""Flag the faulty solutions in a training set."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
from django.core.management.base import CommandParser

from annotator.management import verifying
from annotator.management.verifying import VerifyingCommand
from learning.auditing import SAMPLES, audit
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
        super().add_arguments(parser)

    def handle(self, *, file: str, cleaned: Path | None, **options: Any) -> None:
        out = options["out"]
        verifying.check_outputs([file], [out])
        cleaned = cleaned or out.with_suffix(".cleaned.jsonl")
        verifying.check_outputs([file], [out, cleaned])
        verifier = verifying.read_verifier(options)
        verifier = msgspec.structs.replace(verifier, with_reference=options["reference"] == "with")
        check_template(verifier.prompt, verifier.kind, verifier.with_reference)
        # A first pass finds a bad row before any token is spent.
        has_steps = Counter(bool(record.steps) for *_, record in _read(file, options))
        if not has_steps[True]:
            raise MisstepError("No row has steps to verify. Long chains of thought must be summarized first.")
        entries = (
            ((number, row, record.id), record.to_solution()) for number, row, record in _read(file, options)
        )
        counts: Counter[str] = Counter(passed=0, flagged=0, unverified=0)
        with (
            verifying.open_metered(verifier.model, has_steps[True] * options["samples"], options) as engine,
            verifying.show_progress("solutions") as progress,
            verifying.write_whole(out) as write,
            verifying.write_whole(cleaned) as keep,
        ):
            findings = audit(
                engine, verifier, entries, samples=options["samples"], exhaustive=options["exhaustive"]
            )
            for (number, row), group in groupby(findings, key=lambda pair: pair[0][:2]):
                own = [(id, finding) for (*_, id), finding in group]
                for id, finding in own:
                    described = {"id": id or str(number), "row": number, "flagged": finding.flagged}
                    write(described | msgspec.structs.asdict(finding))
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


def _read(file: str, options: dict[str, Any]) -> Iterator[tuple[int, Any, Record]]:
    """Each record, with its row's number and the row as the user wrote it."""
    reading = Reading(file, verifying.read_mapping(options), labelled=False)
    for item in reading:
        if isinstance(item, BadRow):
            raise FileError(str(item))
        yield reading.row_count, reading.row, item
