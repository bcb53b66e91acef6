"""Exporting a verifier as a Hugging Face folder."""

import tarfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePath
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.core.files.storage import default_storage

from annotator.domain.downloads import Download
from annotator.domain.errors import NotFound, Refused
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.training.training_runs import clear_work, work_folder
from annotator.domain.verifiers.verifiers import find_verifier
from annotator.models.jobs import Job, Queue
from annotator.models.verifiers import Verifier
from annotator.storage import keep_folder, list_files

KIND = "export-verifier"
FOLDER = "exported-verifiers"
"""An export can be made again, so backups leave it out and pruning takes it."""


def start_export(verifier: Verifier, by: User | None = None) -> Job:
    if not verifier.model.trainable:
        raise Refused(f"{verifier} is only an endpoint, so it has no weights to export.")
    return jobs.enqueue(
        export_verifier, verifier.project, kind=KIND, queue=Queue.MODELS, by=by, name=verifier.name
    )


def export_verifier(run: Run, name: str) -> dict[str, Any]:
    from learning.training.exporting import export_folder

    verifier: Any = find_verifier(run.project, name)
    run.progress(0, "Merging the weights")
    provenance = verifier.provenance
    source = verifier.model.base or verifier.model.source
    facts = {
        # A folder's path says more about the server than about the model.
        "started_from": PurePath(source).name if PurePath(source).is_absolute() else source,
        "parent": verifier.parent and verifier.parent.name,
        "processbench_f1": {"validation": verifier.validation_f1, "bench": verifier.bench_f1},
    } | provenance
    if "rft" in provenance:
        facts["rft"] = {
            key: value for key, value in provenance["rft"].items() if key != "no_sample_solutions"
        }
    spec = msgspec.structs.replace(verifier.spec(), model=verifier.model.local_spec())
    export_folder(spec, name, facts, work_folder(run))
    run.progress(0.7, "Storing the folder")
    keep_folder(work_folder(run), stored_folder(verifier))
    clear_work(run)
    return {"verifier": name}


def stored_folder(verifier: Verifier) -> str:
    return f"{FOLDER}/{verifier.pk}"


def find_export(verifier: Verifier) -> Job | None:
    """The latest export, if it is finished and still stored. An earlier one's files are being replaced."""
    last = _last_export(verifier)
    finished = last and last.state == Job.State.SUCCEEDED
    # The card sorts first, so even a pruning that was cut short has taken it.
    return last if finished and default_storage.exists(f"{stored_folder(verifier)}/README.md") else None


def list_old_files(before: datetime) -> Iterator[str]:
    """The files of each verifier whose latest export ended before then."""
    for verifier in Verifier.objects.select_related("project"):
        if (last := _last_export(verifier)) and last.finished_at and last.finished_at < before:
            yield from list_files(stored_folder(verifier))


def _last_export(verifier: Verifier) -> Job | None:
    return verifier.project.jobs.filter(kind=KIND, params__name=verifier.name).order_by("pk").last()


def download_export(verifier: Verifier) -> Download:
    if not (job := find_export(verifier)):
        raise NotFound(f"{verifier} has no stored export. Export it first.")
    return Download(f"{verifier}.tar", "application/x-tar", f"export-{job.pk}", lambda: _stream_tar(verifier))


def _stream_tar(verifier: Verifier) -> Iterator[bytes]:
    """tarfile writes each member in one call, which would hold a file of weights in memory."""
    for stored in list_files(stored_folder(verifier)):
        with default_storage.open(stored) as file:
            member = tarfile.TarInfo(f"{verifier}/{PurePath(stored).name}")
            member.size, member.mtime = file.size, verifier.created_at.timestamp()
            yield member.tobuf()
            yield from file.chunks(2**20)
            yield bytes(-member.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)
