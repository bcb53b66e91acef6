"""Opening a file, a folder or a Hub dataset as a stream of numbered rows. Content decides the format."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, TextIO

from learning.records import limits
from learning.records.csv_rows import read_csv
from learning.records.json_rows import is_json_lines, read_json_lines, read_json_values
from learning.records.record import FileError

HUB_PREFIX = "hf:"

_HEAD_LENGTH = 2**16
_JSON_UNDER_A_HEADING = re.compile(r"\s*(?:(?:```|//|/\*|#)[^\n]*\n\s*+)++[\[{]")
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook. Unpack it, or save the sheet as CSV UTF-8",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV UTF-8",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"BZh9": "compressed with bzip2. Unpack it, or use gzip",
    b"\x1f\x8b": "compressed twice. Unpack it once",
    b"%PDF": "a PDF, which holds no records",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file itself with `git lfs pull`",
}


class Rows:
    """Iterating gives (number, row). A row that could not be parsed comes as a `BadRow`."""

    def __init__(self, source: Path | str, is_known: Callable[[str], bool] = bool) -> None:
        self.source = source
        self.is_known = is_known
        self.progress = 0.0

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        for number, row in self._read():
            limits.check_rows(number)
            yield number, row

    def _read(self) -> Iterator[tuple[int, Any]]:
        path = Path(self.source)
        if str(self.source).startswith(HUB_PREFIX) or path.is_dir():
            from learning.records.hub_rows import read_dataset

            yield from enumerate(read_dataset(str(self.source).removeprefix(HUB_PREFIX)), 1)
            return
        try:
            with path.open("rb") as file:
                yield from self._read_file(file, path.stat().st_size)
        except UnicodeError:
            raise FileError(
                "The file is not UTF-8 or UTF-16 text. Save it as UTF-8 (in Excel, “CSV UTF-8”)."
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FileError(f"The gzip file is damaged or cut short: {error}.") from None
        except OSError as error:
            raise FileError(f"Cannot read {path}: {error.strerror or error}.") from None

    def _read_file(self, file: io.BufferedReader, size: int) -> Iterator[tuple[int, Any]]:
        if file.peek(4).startswith(b"PAR1"):
            from learning.records.parquet import read_parquet

            for number, (row, self.progress) in enumerate(read_parquet(file, size), 1):
                yield number, row
            return
        unpacked = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file

        def watch(position: int) -> None:
            limits.check_size(position, size)
            self.progress = file.tell() / size if size else 0.0

        stream = _Watched(unpacked, watch)  # type: ignore[arg-type]
        for magic, advice in _OTHER_FORMATS.items():
            if stream.head.startswith(magic):
                raise FileError(f"This file is {advice}.")
        encoding = json.detect_encoding(stream.head)
        head = stream.head.decode(encoding, "ignore")
        text = io.TextIOWrapper(io.BufferedReader(stream, 2**18), encoding, "surrogatepass", newline="")
        if is_json_lines(head.replace("\r", "\n")):
            yield from read_json_lines(_read_lines(text))
        elif head.lstrip().startswith(("[", "{")):
            yield from read_json_values(text)
        elif _JSON_UNDER_A_HEADING.match(head):
            raise FileError(
                "Line 1 is a comment or a code fence, which JSON does not allow. Remove such lines."
            )
        elif head.strip():
            yield from read_csv(head, _read_lines(text), self.is_known)


class _Watched(io.RawIOBase):
    """A stream whose head can be seen without seeking, and that reports how far it has been read."""

    def __init__(self, stream: IO[bytes], watch: Callable[[int], None]) -> None:
        self.stream, self.watch, self.position = stream, watch, 0
        self.head = stream.read(_HEAD_LENGTH)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self.head[self.position : self.position + len(buffer)] or self.stream.read(len(buffer))
        buffer[: len(chunk)] = chunk
        self.position += len(chunk)
        self.watch(self.position)
        return len(chunk)


def _read_lines(text: TextIO) -> Iterator[str]:
    number = blank = 0
    while line := text.readline(limits.ROW_LENGTH + 1):
        number += 1
        if len(line) > limits.ROW_LENGTH:
            raise FileError(f"Line {number} is longer than {limits.ROW_LENGTH:,} characters.")
        if (blank := blank + 1 if line.isspace() else 0) > limits.BLANK_LINES:
            raise FileError(f"Line {number:,} ends a run of more than {limits.BLANK_LINES:,} blank lines.")
        yield line
