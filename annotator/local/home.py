"""The data folder. The settings read this module, so it imports nothing of Django."""

import fcntl
import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def data_folder() -> Path:
    default = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "misstep"
    return Path(os.environ.get("MISSTEP_HOME") or default).expanduser().resolve()


def open_lock(path: Path) -> IO[str]:
    return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system frees the lock when its holder dies, so a kill leaves nothing stuck."""
    with open_lock(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def secret_key(home: Path) -> str:
    path = home / "secret_key"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Two first commands at once must not each make a key of their own.
    with locked(path):
        if not path.read_text():
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()


def socket_folder(home: Path) -> Path:
    """Outside the data folder, because a socket's path is limited to about 100 bytes with no spaces."""
    name = hashlib.sha256(f"{home}{secret_key(home)}".encode()).hexdigest()[:20]
    return Path("/tmp") / f"misstep-{name}"
