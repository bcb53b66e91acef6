"""Import solutions or problems from a file, a dataset's folder or the Hugging Face Hub."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.core.management.base import CommandParser

from annotator.domain.access import find_project
from annotator.domain.corpus import imports
from annotator.management.base import MisstepCommand
from annotator.management.commands.export import save
from annotator.management.following import follow
from annotator.models.corpus import Split, Upload
from annotator.models.people import Project
from learning.records import parse_mapping
from learning.records.mapping import Mapping
from learning.records.sources import HUB_PREFIX
from learning.types import MisstepError


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("file", help="a file, a folder, hf:OWNER/NAME[:CONFIG[:SPLIT]], or - for standard input")
        add("--project", required=True, metavar="SLUG")
        add("--split", choices=Split.values, help="for new problems; by default a hash of each decides")
        add("--labels", choices=["keep", "ignore", "gold"], default="keep")
        add(
            "--map",
            action="append",
            default=[],
            metavar="FIELD=COLUMN",
            dest="pairs",
            help=f"may be repeated; FIELD is one of {', '.join(Mapping.__struct_fields__)}",
        )
        add("--mapping", default="", metavar="JSON", help="the same, as the JSON that REST takes")
        add("--skip-bad-rows", action="store_true", help="import the other rows, where the default is none")
        add("--bad-rows", type=Path, metavar="FILE", help="write the bad rows here, as JSON Lines")
        add("--hold-out", action="store_true", help="move known, unused train problems to the named split")
        add("--source", default="", help="the credit on a release's card; by default the file's name")
        add("--json", action="store_true", dest="as_json", help="print the result as JSON")

    def handle(self, *, file: str, project: str, bad_rows: Path | None, as_json: bool, **given: Any) -> None:
        names = ("split", "labels", "skip_bad_rows", "hold_out", "source")
        mapping = parse_mapping(given["mapping"], given["pairs"])
        options = imports.Options(mapping=mapping, **{name: given[name] for name in names})
        job = imports.start_import(_take(find_project(project), file), options)
        try:
            result = follow(job)
        finally:
            if bad_rows and job.result and job.result["bad_rows"]:
                save(imports.export_bad_rows(job.project, job.pk), bad_rows)
        if as_json:
            self.stdout.write(json.dumps(result))
            return
        for row in result["first_bad_rows"]:
            self.stderr.write(f"Row {row['row']}: {row['cause']}")
        for warning in result["first_warnings"]:
            self.stderr.write(warning)
        self.stdout.write("\n".join(imports.describe_result(result)))


def _take(project: Project, name: str) -> Upload:
    """A file is copied into storage, where a worker on any host finds it."""
    path = Path(name)
    if name.startswith(HUB_PREFIX) or path.is_dir():
        return imports.name_dataset(project, str(path.resolve()) if path.is_dir() else name, None)
    try:
        with sys.stdin.buffer if name == "-" else path.open("rb") as file, tempfile.TemporaryFile() as copy:
            if not file.seekable():  # The storage asks for the size first, and a pipe has none.
                shutil.copyfileobj(file, copy)
            upload = UploadedFile(
                file if file.seekable() else copy, "standard input" if name == "-" else path.name
            )
            upload.size = upload.seek(0, os.SEEK_END)
            return imports.keep_upload(project, upload)
    except OSError as error:
        hint = (
            f" For a dataset on the Hub, write {HUB_PREFIX}{name}."
            if not path.suffix and name.count("/") == 1
            else ""
        )
        raise MisstepError(f"Cannot read {name}: {error.strerror}.{hint}") from None
