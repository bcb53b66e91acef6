"""Writing files so that a kill or a full disk leaves no half of one."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from learning.types import MisstepError

RESERVE_BYTES = 128 * 2**20
"""No file may take a disk's last bytes, which the database needs to go on taking labels."""
PARTIAL = ".partial"
FULL = "The server's disk is full. What was saved before is safe. Free some space, then try again."


class DiskFull(MisstepError):
    pass


def has_room(place: Path | int, size: int = 0) -> bool:
    """`place` is a folder, or an open file's descriptor."""
    return shutil.disk_usage(place).free >= size + RESERVE_BYTES


def require_room(place: Path | int, size: int) -> None:
    if not has_room(place, size):
        raise DiskFull("The disk is too full to take this file. Free some space, then try again.")


def is_full_disk(error: BaseException | None) -> bool:
    """Whether the system or PostgreSQL (class 53100) gave that as the cause."""
    if error is None:
        return False
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return True
    return getattr(error, "sqlstate", None) == "53100" or is_full_disk(error.__cause__ or error.__context__)


def private_folder(folder: Path) -> Path:
    """Make a folder, and any that are missing above it, for this user alone."""
    if not folder.is_dir():
        private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that takes its name once it is whole and on the disk."""
    handle, partial = tempfile.mkstemp(PARTIAL, dir=private_folder(path.parent))
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
