"""Records as a stream of bytes, in each format that the reader takes back."""

import gzip
import io
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from learning.records.csv_rows import guard_cell
from learning.records.record import FileError, Record

MEDIA_TYPES = {
    "jsonl": "application/x-ndjson",
    "json": "application/json",
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
}
FORMATS = tuple(MEDIA_TYPES)

T = TypeVar("T")
_encoder = msgspec.json.Encoder()


def encode_records(records: Iterable[Record], format: str) -> Iterator[bytes]:
    if format == "parquet":
        from learning.records.parquet import encode_parquet

        return encode_parquet(records)
    return {"jsonl": encode_lines, "json": _encode_array, "csv": _encode_csv}[format](records)


def write_records(path: Path | str, records: Iterable[Record]) -> None:
    """The name's ending gives the format, and a further `.gz` compresses it."""
    path = Path(path)
    chunks = encode_records(records, find_format(path.name.removesuffix(".gz")))
    with gzip.open(path, "wb") if path.suffix == ".gz" else path.open("wb") as file:
        file.writelines(chunks)


def find_format(name: str) -> str:
    format = name.rpartition(".")[2].lower()
    if format not in FORMATS:
        raise FileError(f"Cannot tell the format of {name}. End its name in .{', .'.join(FORMATS)}.")
    return format


def encode_lines(rows: Iterable[Any]) -> Iterator[bytes]:
    """JSON Lines of records, or of any other plain data."""
    return map(_encoder.encode_lines, batch(rows))


def encode_zip(files: Iterable[tuple[str, Iterable[bytes]]]) -> Iterator[bytes]:
    """The same files give the same bytes, since no member carries its time."""
    spool = Spool()
    with zipfile.ZipFile(spool, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, chunks in files:
            with archive.open(name, "w", force_zip64=True) as member:
                for chunk in chunks:
                    member.write(chunk)
                    yield spool.drain()
    yield spool.drain()


class Spool(io.RawIOBase):
    """A file for libraries that insist on one. It hands over what was written so far."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, chunk: Any) -> int:
        self.chunks.append(bytes(chunk))
        return len(chunk)

    def drain(self) -> bytes:
        written, self.chunks = b"".join(self.chunks), []
        return written


def _encode_array(records: Iterable[Record]) -> Iterator[bytes]:
    yield b"["
    separator = b"\n"
    for chunk in batch(records):
        yield separator + b",\n".join(map(_encoder.encode, chunk))
        separator = b",\n"
    yield b"\n]\n"


def _encode_csv(records: Iterable[Record]) -> Iterator[bytes]:
    # Without a byte-order mark, Excel reads UTF-8 as the local code page.
    yield (",".join(Record.__struct_fields__) + "\r\n").encode("utf-8-sig")
    for chunk in batch(records):
        yield "".join(map(_to_csv_row, chunk)).encode()


def _to_csv_row(record: Record) -> str:
    """Quoting every cell keeps leading spaces, and is several times as fast as the csv module's choosing."""
    cells = (_to_cell(value).replace('"', '""') for value in msgspec.structs.astuple(record))
    return '"' + '","'.join(cells) + '"\r\n'


def _to_cell(value: Any) -> str:
    if isinstance(value, str):
        return guard_cell(value)
    return "" if value is None or value == () else _encoder.encode(value).decode()


def batch(rows: Iterable[T], size: int = 100) -> Iterator[list[T]]:
    rows = iter(rows)
    while chunk := list(islice(rows, size)):
        yield chunk
