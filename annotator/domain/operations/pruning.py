"""Freeing space. Labels, scores, evaluations, releases and verifiers' weights are never touched."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path, PurePosixPath

from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.files.storage import FileSystemStorage, default_storage
from django.db.models import Q
from django.utils import timezone
from msgspec import Struct

from annotator.domain.verifiers import verifier_exports
from annotator.domain.verifiers.verifications import prune_verifications
from annotator.local import disk
from annotator.models.bench import Release
from annotator.models.corpus import Upload
from annotator.models.jobs import Job
from annotator.models.verifications import VerificationBatch
from annotator.models.verifiers import LanguageModel
from annotator.storage import drop_file, list_files

IN_USE = timedelta(days=1)
"""A temporary file younger than this may still be being written or read."""


class Pruned(Struct):
    verification_batches: int
    checkpoints: int
    exported_files: int
    temporary_files: int
    bytes_on_disk: int


def prune(before: datetime, *, dry_run: bool = False) -> Pruned:
    checkpoints, temporary, strays = _find_checkpoints(before), _find_temporary(), _find_strays()
    exported = list(verifier_exports.list_old_files(before))
    size = sum(map(_measure, checkpoints + temporary)) + sum(map(default_storage.size, strays + exported))
    if dry_run:
        batches = VerificationBatch.objects.filter(created_at__lt=before).count()
    else:
        # Files first: on a full disk, they make the room that the database needs to delete anything.
        for path in checkpoints + temporary:
            disk.remove(path)
        for name in strays + exported:
            drop_file(name)
        batches = prune_verifications(before)
        Session.objects.filter(expire_date__lt=timezone.now()).delete()
    return Pruned(batches, len(checkpoints), len(exported), len(temporary) + len(strays), size)


def _find_checkpoints(before: datetime) -> list[Path]:
    """A job that succeeded needs none. One that failed or was cancelled may be resumed, until it is old."""
    stopped = Q(state__in=[Job.State.FAILED, Job.State.CANCELLED], finished_at__lt=before)
    spent = Job.objects.filter(stopped | Q(state=Job.State.SUCCEEDED)).values_list("pk", flat=True)
    return [folder for pk in spent if (folder := settings.WORK / f"job-{pk}").exists()]


def _find_temporary() -> list[Path]:
    """What killed programs left behind, and copies of S3's files, which are fetched again when needed."""
    paths = [*settings.SCRATCH.iterdir()]
    if not Job.objects.filter(state=Job.State.RUNNING).exists():
        paths += settings.CACHE.iterdir()
    if isinstance(default_storage, FileSystemStorage):
        paths += Path(default_storage.location).rglob(f"*{disk.PARTIAL}")
    return [path for path in paths if path.stat().st_mtime < (timezone.now() - IN_USE).timestamp()]


def _find_strays() -> list[str]:
    """Files that a killed program stored, but never got to name in the database."""
    # Listed before the rows are read, so that a file which gets its row meanwhile is kept.
    stored = [*list_files("uploads"), *list_files("releases"), *list_files("models")]
    named = {
        *Upload.objects.values_list("file", flat=True),
        *Release.objects.values_list("folder", flat=True),
        *chain(*LanguageModel.objects.values_list("weights", "adapter")),
    }
    strays = (name for name in stored if named.isdisjoint([name, *map(str, PurePosixPath(name).parents)]))
    return [name for name in strays if default_storage.get_modified_time(name) < timezone.now() - IN_USE]


def _measure(path: Path) -> int:
    files: Iterator[Path] = path.rglob("*") if path.is_dir() else iter([path])
    return sum(file.stat().st_size for file in files if file.is_file())
