"""Measure a verifier on a file of labelled solutions."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from msgspec.structs import replace

from annotator.management import verifying
from annotator.management.verifying import VerifyingCommand, percent, tabulate
from learning.evaluation import SAMPLES, Evaluation, check_evaluation, evaluate, evaluate_recorded
from learning.recorded import read_recorded
from learning.records import Record, read_records
from learning.types import MisstepError

CRITERIA = ("precise", "approximate", "rough")


class Command(VerifyingCommand):
    samples = SAMPLES

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", metavar="FILE", nargs="+", help="each of several files is a subset")
        parser.add_argument(
            "--predictions", metavar="FILE", help="score these recorded answers, with no model"
        )
        parser.add_argument("--reference", choices=["without", "with", "both"], default="without")
        parser.add_argument("--out", metavar="OUT.jsonl", type=Path, help="write each solution's prediction")
        super().add_arguments(parser)

    def handle(self, *, files: list[str], predictions: str | None, **options: Any) -> None:
        if bool(predictions) == bool(options["model"]):
            raise MisstepError("Give either --model or --predictions.")
        verifying.check_outputs([*files, predictions], [options["out"]])
        records = [
            replace(record, subset=record.subset or (Path(file).stem if len(files) > 1 else ""))
            for file in files
            for record in read_records(file, verifying.read_mapping(options))
        ]
        if predictions:
            first, *second = [evaluate_recorded(records, read_recorded(predictions, records))]
        else:
            first, *second = _run_verifier(records, options)
        with verifying.write_whole(options["out"]) as write:
            for i, (record, row) in enumerate(zip(records, first.rows, strict=True)):
                extra = {"prediction_with_reference": second[0].rows[i].prediction} if second else {}
                write({"id": record.id, "label": row.label, "prediction": row.prediction, **extra})
        report = first.summarize() | ({"with_reference": second[0].summarize()} if second else {})
        text = _describe(report)
        if second:
            text = f"Without references: {text}\n\nWith references: {_describe(report['with_reference'])}"
        self.print_report(report, text, options["json"])


def _run_verifier(records: list[Record], options: dict[str, Any]) -> list[Evaluation]:
    shown = {"without": [False], "with": [True], "both": [False, True]}[options["reference"]]
    verifiers = [replace(verifying.read_verifier(options), with_reference=flag) for flag in shown]
    for verifier in verifiers:
        check_evaluation(verifier, records)
    counts = {name: options[name] for name in ("samples", "exhaustive")}
    planned = len(verifiers) * len(records) * options["samples"]
    with (
        verifying.open_metered(verifiers[0].model, planned, options) as engine,
        verifying.show_progress("solutions") as progress,
    ):
        return [evaluate(engine, verifier, records, **counts, progress=progress) for verifier in verifiers]


def _describe(report: dict[str, Any]) -> str:
    def figure(values: dict[str, Any], name: str) -> str:
        return percent(values[name], values[f"{name}_interval"])

    lines = [
        f"{report['solutions']:,} solutions, {report['faulty']:,} of them faulty. "
        "Figures are percentages, with 95% intervals clustered by problem.\n",
        f"ProcessBench F1: {figure(report, 'processbench_f1')}, from {percent(report['accuracy_on_faulty'])} "
        f"on faulty and {percent(report['accuracy_on_correct'])} on correct solutions\n",
        tabulate(
            [["", "Accuracy", "OPV F1"]]
            + [[name, figure(report[name], "accuracy"), figure(report[name], "f1")] for name in CRITERIA]
            + [
                [
                    "always correct",
                    percent(100 * report["correct"] / report["solutions"]),
                    percent(report["always_correct_f1"]),
                ]
            ]
        ),
    ]
    if report["subsets"]:
        rows = [
            [name or "(none)", own["solutions"], figure(own, "processbench_f1")]
            + [f"{percent(own[one]['accuracy'])} / {percent(own[one]['f1'])}" for one in CRITERIA]
            for name, own in report["subsets"].items()
        ]
        head = ["Subset", "Solutions", "ProcessBench F1", "Precise acc / F1", "Approximate", "Rough"]
        lines.append("\n" + tabulate([head, *rows]))
    failures = ", ".join(
        f"{count:,} {name}" for name, count in report["outcomes"].items() if name != "parsed"
    )
    lines.append(
        f"\nOutputs with no verdict: {percent(report['unparsed'])}%" + (f" ({failures})" if failures else "")
    )
    if report["unanswered"]:
        lines.append(f"Solutions with no verdict at all, counted as misses: {report['unanswered']:,}")
    return "\n".join(lines)
