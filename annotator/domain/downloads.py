"""A file that a page, a REST route or a command hands out."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from django.core.files.storage import default_storage


class Download(NamedTuple):
    """A file to send. Nothing is read until `open` is called, so a caller that has the `etag` costs little."""

    name: str
    media_type: str
    etag: str
    open: Callable[[], Iterable[bytes]]
    size: int | None = None


def read_stored(name: str) -> Iterator[bytes]:
    with default_storage.open(name) as file:
        yield from file.chunks(2**18)


def make_etag(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
