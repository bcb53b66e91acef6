"""The files that every host shares, in a folder or on S3, under names that stay valid when they move."""

import hashlib
import posixpath
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage

from annotator.local import disk
from learning.types import MisstepError


class FolderStorage(FileSystemStorage):
    """Like S3, it shows a file whole or not at all, and saving a name again replaces it."""

    def _save(self, name: str, content: File) -> str:
        path = Path(self.path(name))
        disk.require_room(disk.private_folder(path.parent), content.size)
        with disk.replacing(path) as file:
            file.writelines(content.chunks(2**20))
        return name


def keep_folder(source: Path, name: str) -> None:
    """Copy a finished folder into storage, before any row names it. Repeating it is safe."""
    files = {f"{name}/{path.relative_to(source)}": path for path in source.rglob("*") if path.is_file()}
    for stale in set(list_files(name)) - files.keys():
        default_storage.delete(stale)
    for stored, path in files.items():
        with path.open("rb") as file:
            default_storage.save(stored, File(file))
    shutil.rmtree(_cached(name), ignore_errors=True)


def list_files(folder: str = "") -> Iterator[str]:
    try:
        folders, files = default_storage.listdir(folder)
    except FileNotFoundError:
        return
    yield from (posixpath.join(folder, file) for file in sorted(files) if not file.endswith(disk.PARTIAL))
    for inner in sorted(folders):
        yield from list_files(posixpath.join(folder, inner))


def local_folder(name: str) -> Path:
    """A stored folder on this host's disk. From S3 it is fetched once, so only jobs should ask."""
    if isinstance(default_storage, FileSystemStorage):
        return Path(default_storage.path(name))
    folder = _cached(name)
    if not folder.is_dir():
        with tempfile.TemporaryDirectory(disk.PARTIAL, dir=disk.private_folder(folder.parent)) as scratch:
            fetched = Path(scratch, "fetched")
            for stored in list_files(name):
                _fetch(stored, fetched / stored.removeprefix(f"{name}/"))
            if not fetched.is_dir():
                raise MisstepError(f"The storage holds no folder {name}. Check MISSTEP_FILES on this host.")
            try:
                fetched.rename(folder)
            except OSError:
                # Another job on this host was faster.
                if not folder.is_dir():
                    raise
    return folder


def local_file(name: str) -> Path:
    """A stored file on this host's disk, for readers that need a path."""
    if isinstance(default_storage, FileSystemStorage):
        return Path(default_storage.path(name))
    if not (path := _cached(name)).is_file():
        _fetch(name, path)
    return path


def drop_file(name: str) -> None:
    default_storage.delete(name)
    _cached(name).unlink(missing_ok=True)


def _cached(name: str) -> Path:
    return settings.CACHE / hashlib.sha256(f"{settings.FILES}/{name}".encode()).hexdigest()[:32]


def _fetch(name: str, path: Path) -> None:
    with default_storage.open(name) as stored:
        disk.require_room(disk.private_folder(path.parent), stored.size)
        with disk.replacing(path) as file:
            stored.obj.download_fileobj(file)  # type: ignore[attr-defined]
