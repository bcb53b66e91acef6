"""Choose each problem's answer from a file of candidate solutions."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from msgspec.structs import replace

from annotator.management import verifying
from annotator.management.base import between
from annotator.management.verifying import VerifyingCommand, percent, tabulate
from learning import answering
from learning.records import read_records
from learning.types import MisstepError
from learning.voting import BETA, Election


class Command(VerifyingCommand):
    samples = answering.SAMPLES

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("file", metavar="FILE")
        add("--out", metavar="OUT.jsonl", type=Path, required=True, help="a row a problem")
        add("--method", choices=answering.METHODS, default="verifier", help="which vote gives the answer")
        add("--kind", choices=["opv", "mirror"])
        add(
            "--beta",
            type=between(0, 100),
            help="added to each solution's weight (default: 0, or 0.15 for mirror)",
        )
        add(
            "--abstain-below",
            metavar="TAU",
            type=between(0, 1),
            default=0,
            help="the least support to answer on",
        )
        add("--plot", metavar="FILE", type=Path, help="accuracy against N and M; implies --exhaustive")
        super().add_arguments(parser)

    def handle(self, *, file: str, plot: Path | None, beta: float | None, **options: Any) -> None:
        verifying.check_outputs([file], [options["out"], plot])
        verifier = verifying.read_verifier(options)
        election = Election(
            options["method"], BETA[verifier.kind] if beta is None else beta, options["abstain_below"]
        )
        problems = answering.group_candidates(
            read_records(file, replace(verifying.read_mapping(options), label=""))
        )
        if plot and plot.suffix not in (".png", ".svg", ".pdf"):
            raise MisstepError("The plot's name must end in .png, .svg or .pdf.")
        if plot and not any(map(answering.is_gradable, problems)):
            raise MisstepError("A plot of accuracy needs reference answers, and the file has none.")
        samples, exhaustive = options["samples"], options["exhaustive"] or bool(plot)
        votes = []
        with (
            verifying.open_metered(verifier.model, samples * sum(map(len, problems)), options) as engine,
            verifying.show_progress("problems") as progress,
            verifying.write_whole(options["out"]) as write,
        ):
            for vote in answering.vote(
                engine, verifier, problems, election, samples=samples, exhaustive=exhaustive
            ):
                votes.append(vote)
                progress(len(votes), len(problems))
            votes.sort(key=lambda vote: vote.position)
            for vote in votes:
                write(answering.describe_vote(vote, election))
        report = answering.summarize_votes(votes, election)
        if plot:
            from learning.plotting import plot_accuracy

            report["curves"] = answering.trace_accuracy(votes, election.beta)
            plot_accuracy(report["curves"], plot)
        self.print_report(report, _describe(report), options["json"])


def _describe(report: dict[str, Any]) -> str:
    lines = [
        f"Answered {report['problems'] - report['abstained']:,} of {report['problems']:,} problems, with "
        f"{report['samples']:,} of the {report['exhaustive_samples']:,} possible checks."
    ]
    if report["unanswered_solutions"]:
        lines.append(f"{report['unanswered_solutions']:,} solutions state no final answer, and had no vote.")
    if "graded" in report:
        unsettled = "needs --exhaustive"
        rows = [["pass@1", percent(report["pass_at_1"])]]
        rows += [
            [name, unsettled if value is None else percent(value)]
            for name, value in report["methods"].items()
        ]
        rows += [["pass@N", percent(report["pass_at_n"])]]
        lines += [f"\nAccuracy in percent, on the {report['graded']:,} with a reference:", tabulate(rows)]
        if report["abstained"]:
            lines.append(
                f"\nWith abstention: accuracy {percent(report['accuracy'])}, honesty {percent(report['honesty'])}"
            )
    return "\n".join(lines)
