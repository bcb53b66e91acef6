"""Write a project's labels, a release of OPV-Bench, or a training set."""

import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotator.domain.access import find_project
from annotator.domain.bench import exports, releases, training_exports
from annotator.domain.downloads import Download
from annotator.local.disk import replacing
from annotator.management.base import MisstepCommand
from annotator.models.corpus import Split
from learning.types import MisstepError


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("--project", required=True, metavar="SLUG")
        what = parser.add_mutually_exclusive_group()
        what.add_argument("--release", metavar="NAME", help="a release, in place of every current label")
        what.add_argument("--training", choices=training_exports.SHAPES, help="the train split, for TRL")
        what.add_argument("--split", choices=Split.values, default="", help="the labels of one split")
        add("--subset", default="")
        add("--out", type=Path, metavar="PATH", help="by default standard output")
        add(
            "--format",
            choices=[*releases.DOWNLOADS, "folder"],
            help="by default the ending of PATH, or jsonl",
        )

    def handle(self, *, project: str, out: Path | None, format: str | None, subset: str, **what: Any) -> None:
        found = find_project(project)
        format = format or (out and out.suffix[1:].lower()) or "jsonl"
        if what["training"]:
            exports.check_format(format, ["jsonl"])
            save(training_exports.export_training_set(found, what["training"], subset), out)
        elif not what["release"]:
            save(exports.export_labels(found, format, subset, what["split"]), out)
        elif format != "folder":
            save(releases.export_release(releases.find_release(found, what["release"]), format, subset), out)
        elif out and not subset:
            releases.copy_release(releases.find_release(found, what["release"]), out)
        else:
            raise MisstepError("A release's folder needs --out, and takes no --subset.")


def save(download: Download, out: Path | None) -> None:
    if out is None:
        sys.stdout.buffer.writelines(download.open())
        return
    # A device, a pipe or a link is written to as it is. A file appears whole or not at all.
    special = out.is_symlink() or (out.exists() and not out.is_file())
    try:
        with out.open("wb") if special else replacing(out) as file:
            file.writelines(download.open())
    except OSError as error:
        raise MisstepError(f"Cannot write {out}: {error.strerror}.") from None
