"""OPV-Bench releases: freezing the bench split's labels as files, and handing those out."""

import hashlib
import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Count, Exists, OuterRef, QuerySet
from django.utils.text import slugify

from annotator.domain.bench.exports import check_format
from annotator.domain.bench.release_facts import Tally, gather_facts, list_changes
from annotator.domain.corpus import decontamination
from annotator.domain.downloads import Download, make_etag, read_stored
from annotator.domain.errors import Conflict, NotFound, Refused
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.labeling.records import read_labelled, standing_labels
from annotator.domain.people.people import lock_project
from annotator.models.bench import Release
from annotator.models.jobs import Job
from annotator.models.labeling import Case, Label
from annotator.models.people import Project
from annotator.storage import local_file
from learning.card.sections import write_card
from learning.records import FORMATS, MEDIA_TYPES, Record, encode_lines, encode_records, make_storable
from learning.records.writers import encode_zip

KIND = "release"
CARD, SUMS, CHANGES = "README.md", "SHA256SUMS", "changes.jsonl"
DOWNLOADS = (*FORMATS, "zip", "md")

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_LICENSE = re.compile(r"[a-z0-9][a-z0-9.+-]{0,63}")


def list_releasable(project: Project, include_imported: bool) -> QuerySet[Label]:
    in_review = Case.objects.filter(solution=OuterRef("solution"), state__in=Case.IN_REVIEW)
    labels = standing_labels(project, split="bench").filter(
        ~Exists(in_review), solution__problem__contaminated=False
    )
    return labels if include_imported else labels.exclude(source=Label.Source.IMPORTED)


def count_releasable(project: Project) -> dict[str, int]:
    """By the label's source. Naming the label's own split keeps PostgreSQL from reading every bench problem."""
    labels = list_releasable(project, include_imported=True).filter(split="bench")
    return dict(labels.values_list("source").annotate(Count("pk")))


@transaction.atomic
def start_release(
    project: Project,
    name: str,
    by: User | None = None,
    *,
    include_imported: bool = False,
    license: str = "unknown",
    notes: str = "",
) -> Job:
    """`license` is a Hugging Face licence id, and `notes` is Markdown for the card."""
    if not _NAME.fullmatch(name):
        raise Refused("A name has up to 64 letters, digits, dots, dashes and underscores.", field="name")
    if not _LICENSE.fullmatch(license := license.strip().lower()):
        raise Refused(
            "Give the licence by its id on the Hugging Face Hub, such as cc-by-4.0.", field="license"
        )
    lock_project(project)  # Or two requests could both find the name free.
    if (
        project.releases.filter(name=name).exists()
        or list_pending(project).filter(params__name=name).exists()
    ):
        raise Conflict(
            f"Release {name} exists, and a release never changes. Choose another name.", field="name"
        )
    _check_ready(project, include_imported)
    params: dict[str, Any] = {
        "include_imported": include_imported,
        "license": license,
        "notes": make_storable(notes),
    }
    return jobs.enqueue(perform_release, project, kind=KIND, by=by, name=name, **params)


def _check_ready(project: Project, include_imported: bool) -> None:
    if not list_releasable(project, include_imported).exists():
        imported = list_releasable(project, include_imported=True).count()
        advice = f"Include its {imported:,} imported labels, or run" if imported else "Run"
        raise Conflict(f"The bench split has no agreed or adjudicated label yet. {advice} a round on it.")
    decontamination.require_checked(project)


def list_pending(project: Project) -> QuerySet[Job]:
    return project.jobs.filter(kind=KIND, state__in=[Job.State.QUEUED, Job.State.RUNNING, Job.State.PAUSED])


def perform_release(run: Run, name: str, include_imported: bool, license: str, notes: str) -> dict[str, Any]:
    project, tally = run.project, Tally()
    if project.releases.filter(name=name).exists():
        raise Conflict(f"Another job has made release {name} meanwhile.")
    _check_ready(project, include_imported)
    labels = list_releasable(project, include_imported)
    previous = project.releases.order_by("pk").last()
    # Each attempt has a folder of its own, so a superseded one cannot write over a finished release.
    folder = _Folder(f"releases/{uuid.uuid4().hex}")
    try:
        folder.add("bench.jsonl", encode_records(map(tally.count, read_labelled(labels)), "jsonl"))
        for done, format in enumerate(FORMATS[1:], 1):
            run.progress(done / (len(FORMATS) + 1), f"Writing {format}")
            folder.add(f"bench.{format}", encode_records(_read_frozen(folder.name), format))
        changes = list_changes(previous, tally)
        folder.add(CHANGES, encode_lines(changes))
        facts = gather_facts(project, labels, tally, previous, changes)
        facts.name, facts.license, facts.notes, facts.sha256 = (
            name,
            license,
            notes,
            folder.checksums["bench.jsonl"],
        )
        folder.add(CARD, [write_card(facts).encode()])
        folder.add(SUMS, [f"{digest}  {file}\n".encode() for file, digest in folder.checksums.items()])
        result = {"name": name, "solutions": facts.solutions, "sha256": facts.sha256}
        with run.writing():
            project.releases.create(
                name=name,
                job=run.job,
                folder=folder.name,
                checksums=folder.checksums,
                facts=msgspec.to_builtins(facts),
                solution_ids=list(tally.labels),
                labels=list(tally.labels.values()),
            )
            run.succeed(result)
    except BaseException:
        folder.discard()
        raise
    return result


class _Folder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.checksums: dict[str, str] = {}

    def add(self, name: str, chunks: Iterable[bytes]) -> None:
        digest = hashlib.sha256()
        with tempfile.TemporaryFile() as file:
            for chunk in chunks:
                digest.update(chunk)
                file.write(chunk)
            default_storage.save(f"{self.name}/{name}", File(file))
        self.checksums[name] = digest.hexdigest()

    def discard(self) -> None:
        for name in self.checksums:
            default_storage.delete(f"{self.name}/{name}")


def _read_frozen(folder: str) -> Iterator[Record]:
    decode = msgspec.json.Decoder(Record).decode
    with local_file(f"{folder}/bench.jsonl").open("rb") as file:
        yield from map(decode, file)


def list_releases(project: Project) -> QuerySet[Release]:
    return project.releases.defer("solution_ids", "labels").order_by("-pk")


def find_release(project: Project, name: str) -> Release:
    if _NAME.fullmatch(name) and (release := list_releases(project).filter(name=name).first()):
        return release
    raise NotFound(f"There is no release “{name}”.")


def export_release(release: Release, format: str, subset: str = "") -> Download:
    """The frozen file itself, one subset of it, the card (`md`), or the whole folder (`zip`)."""
    check_format(format, DOWNLOADS)
    stem = f"{release.project.slug}-{release.name}"
    if subset:
        check_format(format)
        if subset not in release.facts["subsets"]:
            known = ", ".join(filter(None, release.facts["subsets"])) or "none"
            raise NotFound(f"Release {release} has no subset “{subset}”. Its subsets: {known}.")
        return Download(
            f"{stem}-{slugify(subset)}.{format}",
            MEDIA_TYPES[format],
            make_etag(release.sha256, format, subset),
            lambda: encode_records(
                (each for each in _read_frozen(release.folder) if each.subset == subset), format
            ),
        )
    if format == "zip":
        files = ((f"{stem}/{name}", _read_chunks(release, name)) for name in sorted(release.checksums))
        return Download(f"{stem}.zip", "application/zip", release.checksums[SUMS], lambda: encode_zip(files))
    name = CARD if format == "md" else f"bench.{format}"
    return Download(
        f"{stem}.{format}",
        MEDIA_TYPES.get(format, "text/markdown; charset=utf-8"),
        release.checksums[name],
        lambda: _read_chunks(release, name),
        default_storage.size(f"{release.folder}/{name}"),
    )


def read_card(release: Release) -> str:
    """The card's text, without the metadata that the Hub reads."""
    return b"".join(_read_chunks(release, CARD)).decode().partition("\n---\n")[2]


def copy_release(release: Release, target: Path) -> None:
    """Write the folder that is ready for the Hub."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise Conflict(f"{target} exists and is not an empty folder.")
    target.mkdir(parents=True, exist_ok=True)
    for name in release.checksums:
        with (target / name).open("wb") as file:
            file.writelines(_read_chunks(release, name))


def _read_chunks(release: Release, name: str) -> Iterator[bytes]:
    return read_stored(f"{release.folder}/{name}")
