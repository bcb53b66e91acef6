"""Taking a file in: keeping the upload, previewing it, and the job that imports it."""

import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import IO, Any

import msgspec
from django.contrib.auth.models import User
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotator import storage
from annotator.domain.access import require_site_admin
from annotator.domain.corpus import decontamination
from annotator.domain.corpus.corpus import Labels, add_records, batch_records
from annotator.domain.downloads import Download, read_stored
from annotator.domain.errors import NotFound
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.models.corpus import Upload
from annotator.models.jobs import Job
from annotator.models.people import Project
from learning.records import (
    MEDIA_TYPES,
    BadRow,
    FileError,
    Mapping,
    NeedsMapping,
    Reading,
    Record,
    limits,
    make_storable,
)
from learning.records.sources import HUB_PREFIX
from learning.types import MisstepError, Split

KIND = "import"
UPLOADS_KEPT = timedelta(days=7)
PREVIEW_RECORDS = 200
COLUMNS_SHOWN = 200
BAD_ROWS_SHOWN = 20
BAD_ROWS_READ = 10_000
"""An import that has already failed stops reading after so many bad rows."""


class Options(msgspec.Struct, forbid_unknown_fields=True):
    split: Split | None = None
    labels: Labels = "keep"
    skip_bad_rows: bool = False
    hold_out: bool = False
    source: str = ""
    mapping: Mapping = Mapping()


class ImportFailed(MisstepError):
    def __init__(self, message: str, result: dict[str, Any]) -> None:
        super().__init__(f"Nothing was imported. {message}")
        self.result = result


def keep_upload(project: Project, file: File) -> Upload:
    limits.check_size(file.size, file.size)
    _drop_stale_uploads(project)
    upload = Upload(
        project=project, name=make_storable(Path(file.name or "upload").name)[: limits.NAME_LENGTH]
    )
    upload.file.save(uuid.uuid4().hex, file)
    return upload


def name_dataset(project: Project, dataset: str, by: User | None) -> Upload:
    """A path on the server, or a name on the Hugging Face Hub. A command passes no user."""
    if by:
        require_site_admin(by, "import from the Hugging Face Hub or from a path on the server")
    if dataset.startswith("/"):
        return Upload.objects.create(project=project, name=Path(dataset).name, dataset=dataset)
    name = dataset.removeprefix(HUB_PREFIX)
    return Upload.objects.create(project=project, name=name, dataset=HUB_PREFIX + name)


def find_upload(project: Project, upload_id: int) -> Upload:
    if upload := project.uploads.filter(pk=upload_id).first():
        return upload
    raise NotFound(f"This upload was imported already, or is over {UPLOADS_KEPT.days} days old.")


def _drop_stale_uploads(project: Project) -> None:
    waiting = list_imports(project).filter(state__in=["queued", "running", "paused"])
    needed = [params["upload_id"] for params in waiting.values_list("params", flat=True)]
    for upload in project.uploads.filter(created_at__lt=timezone.now() - UPLOADS_KEPT).exclude(pk__in=needed):
        _drop(upload)


def _drop(upload: Upload) -> None:
    if name := upload.file.name:
        transaction.on_commit(lambda: storage.drop_file(name))
    upload.delete()


class Preview(msgspec.Struct):
    """What an import would make of a file's first rows."""

    columns: list[str] = []
    matched: dict[str, str] = {}
    sample: list[dict[str, Any]] = []
    warnings: list[str] = []
    records: list[Record] = []
    bad_rows: list[BadRow] = []
    error: str = ""


def preview_upload(upload: Upload, options: Options) -> Preview:
    if upload.dataset:
        # The library that reads datasets loads torch, so only a job does. The last one noted the columns.
        job = last_import(upload)
        result = (job and job.result) or {}
        return Preview(result.get("columns", []), result.get("mapping", {}), error=job.error if job else "")
    preview, reading = Preview(), _open(upload, options)
    try:
        for item in islice(reading, PREVIEW_RECORDS):
            if isinstance(item, BadRow):
                preview.bad_rows.append(item)
            else:
                preview.records.append(item)
        preview.error = str(reading.find_doubt() or "")
    except FileError as error:
        preview.error = make_storable(str(error))
    preview.columns, preview.matched = _list_columns(reading), reading.matched
    preview.sample, preview.warnings = reading.sample, reading.warnings
    return preview


def preview_file(project: Project, file: File, options: Options) -> Preview:
    """With no `sample`, since a raw row may hold values that JSON cannot."""
    upload = keep_upload(project, file)
    try:
        return msgspec.structs.replace(preview_upload(upload, options), sample=[])
    finally:
        _drop(upload)


def last_import(upload: Upload) -> Job | None:
    return list_imports(upload.project).filter(params__upload_id=upload.pk).first()


def _list_columns(reading: Reading) -> list[str]:
    return [make_storable(column) for column in reading.columns[:COLUMNS_SHOWN]]


def _open(upload: Upload, options: Options) -> Reading:
    source = upload.dataset or storage.local_file(upload.file.name)
    return Reading(source, options.mapping, labelled=options.labels != "ignore")


def start_import(upload: Upload, options: Options, by: User | None = None) -> Job:
    params = {"upload_id": upload.pk, "name": upload.name, "options": msgspec.to_builtins(options)}
    return jobs.enqueue(perform_import, upload.project, kind=KIND, by=by, **params)


def list_imports(project: Project) -> QuerySet[Job]:
    return project.jobs.filter(kind=KIND).order_by("-pk")


def perform_import(run: Run, upload_id: int, name: str, options: dict[str, Any]) -> dict[str, Any]:
    upload, chosen = find_upload(run.project, upload_id), msgspec.convert(options, Options)
    with tempfile.TemporaryFile() as bad_file:
        sieve = _Sieve(run, _open(upload, chosen), bad_file, chosen.skip_bad_rows)
        try:
            with run.writing():
                added = add_records(
                    run.project,
                    _read_ahead(sieve),
                    split=chosen.split,
                    labels=chosen.labels,
                    source=chosen.source or name,
                    hold_out=chosen.hold_out,
                )
                result = msgspec.to_builtins(added) | sieve.report()
                _drop(upload)
                if added.problems.added or added.problems.held_out:
                    decontamination.recheck(run.project, run.job.created_by)
                run.succeed(result)
        except FileError as error:
            result = {"added": 0, "duplicates": 0, "needs_mapping": isinstance(error, NeedsMapping)}
            raise ImportFailed(sieve.explain(error), result | sieve.report()) from None
    return result


class _Sieve:
    """Lets a reading's records through, and writes its bad rows to a file."""

    def __init__(self, run: Run, reading: Reading, bad_file: IO[bytes], skip: bool) -> None:
        self.run, self.reading, self.bad_file, self.skip = run, reading, bad_file, skip
        self.bad_count = 0
        self.first_bad: list[dict[str, Any]] = []

    def __iter__(self) -> Iterator[Record]:
        for item in self.reading:
            if isinstance(item, BadRow):
                self._keep(item)
            elif self.skip or not self.bad_count:
                yield item
        if self.bad_count and (not self.skip or self.bad_count == self.reading.row_count):
            raise FileError(f"{self.bad_count:,} of {self.reading.row_count:,} rows cannot be read.")

    def _keep(self, bad: BadRow) -> None:
        self.bad_count += 1
        self.bad_file.write(msgspec.json.encode(bad) + b"\n")
        if len(self.first_bad) < BAD_ROWS_SHOWN:
            self.first_bad.append({"row": bad.row, "cause": bad.cause})
        if self.bad_count == BAD_ROWS_READ and not self.skip:
            raise self.reading.find_doubt() or FileError(f"At least {BAD_ROWS_READ:,} rows cannot be read.")

    def explain(self, error: FileError) -> str:
        rows = [f"Row {bad['row']}: {bad['cause']}" for bad in self.first_bad[:3]]
        return make_storable(" ".join([str(error), *rows]))

    def report(self) -> dict[str, Any]:
        if self.bad_count:
            default_storage.save(_bad_rows_name(self.run.job), File(self.bad_file))
        reading = self.reading
        return {
            "rows": reading.row_count,
            "bad_rows": self.bad_count,
            "first_bad_rows": self.first_bad,
            "warnings": reading.warning_count,
            "first_warnings": reading.warnings,
            "columns": _list_columns(reading),
            "mapping": {field: make_storable(column) for field, column in reading.matched.items()},
            "unread_columns": [make_storable(column) for column in reading.unread_columns[:COLUMNS_SHOWN]],
        }


def _read_ahead(sieve: _Sieve) -> Iterator[Record]:
    """Parse the next batch while the database takes this one."""
    batches = batch_records(sieve)
    with ThreadPoolExecutor(max_workers=1) as reader:
        coming = reader.submit(next, batches, None)
        while batch := coming.result():
            coming = reader.submit(next, batches, None)
            sieve.run.progress(0.98 * sieve.reading.rows.progress, "Importing")
            yield from batch


def describe_result(result: dict[str, Any]) -> list[str]:
    """A finished import's result in sentences, for a page or a terminal."""
    problems, labels = result["problems"], result["labels"]
    splits = ", ".join(f"{count:,} {split}" for split, count in problems["by_split"].items())
    counted = {
        f"New problems: {{:,}} ({splits}).": problems["added"],
        "New labels: {:,}.": labels["added"],
        "Raw traces, which need a summary before experts can label them: {:,}.": result["traces"],
        "Traces that were cut off, and are marked unfinished: {:,}.": result["unfinished"],
        "Solutions whose labels disagree, now with the reviewers: {:,}.": labels["disputed"],
        "Labels that were not taken, since experts have labelled or are labelling the solution: {:,}.": labels[
            "overruled"
        ],
        "Known problems that moved out of train: {:,}.": problems["held_out"],
        "Known problems that keep their split, though the import named another: {:,}.": problems[
            "kept_split"
        ],
        "Rows whose reference answer differs from the one that their problem keeps: {:,}.": problems[
            "other_answers"
        ],
        "Bad rows that were skipped: {:,}.": result["bad_rows"],
        "Warnings about damaged text: {:,}.": result["warnings"],
    }
    lines = [f"Added {result['added']:,}. Duplicates, which added nothing: {result['duplicates']:,}."]
    lines += [text.format(count) for text, count in counted.items() if count]
    if result["unread_columns"]:
        lines.append(f"Columns that were not read: {', '.join(result['unread_columns'])}.")
    return lines


def export_bad_rows(project: Project, job_id: int) -> Download:
    """JSON Lines of `row`, `cause` and `content`."""
    job = list_imports(project).filter(pk=job_id).first()
    if not (job and job.result and job.result["bad_rows"]):
        raise NotFound(f"There is no import {job_id} with bad rows.")
    name, etag = _bad_rows_name(job), f"{job.pk}-{job.attempt}"
    return Download(f"import-{job.pk}-bad-rows.jsonl", MEDIA_TYPES["jsonl"], etag, lambda: read_stored(name))


def _bad_rows_name(job: Job) -> str:
    return f"imports/{job.pk}-bad-rows.jsonl"
