"""Parquet, in and out. Arrow is slow to import, so only this module does."""

from collections.abc import Iterable, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.json as pj
import pyarrow.parquet as pq

from learning.records import limits
from learning.records.record import FileError, Record
from learning.records.writers import Spool, encode_lines

_READ_BATCH = 64
_GROUP_BYTES = 8 * 2**20
_ANSWER = pa.struct([("pseudonym", pa.string()), ("index", pa.int64()), ("explanation", pa.string())])
_TYPES = {
    "steps": pa.list_(pa.string()),
    "label": pa.int64(),
    "final_answer_correct": pa.bool_(),
    "annotations": pa.list_(_ANSWER),
}
SCHEMA = pa.schema([(name, _TYPES.get(name, pa.string())) for name in Record.__struct_fields__])


def read_parquet(file: IO[bytes], size: int) -> Iterator[tuple[dict[str, Any], float]]:
    """Each row, with the share of the file read so far."""
    try:
        table = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        done = unpacked = 0
        for chunk in table.iter_batches(_choose_batch(table.metadata, size), use_threads=False):
            # The metadata counts a value once, however many rows repeat it.
            done, unpacked = done + len(chunk), unpacked + sum(map(_measure, chunk.columns))
            limits.check_size(unpacked, size)
            for row in chunk.to_pylist():
                yield row, done / table.metadata.num_rows
    except (pa.ArrowException, OSError) as error:
        raise FileError(f"The Parquet file is damaged or cut short: {error}") from None


def _measure(column: pa.Array) -> int:
    return (column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).nbytes


def _choose_batch(metadata: Any, size: int) -> int:
    unpacked = sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
    limits.check_rows(metadata.num_rows)
    limits.check_size(unpacked, size)
    # A file that is packed this tightly may repeat one huge value in every row.
    return 1 if unpacked > max(limits.SOLUTION_LENGTH, 50 * size) else _READ_BATCH


def encode_parquet(records: Iterable[Record]) -> Iterator[bytes]:
    sink, lines = Spool(), bytearray()
    with pq.ParquetWriter(sink, SCHEMA, compression="zstd") as writer:
        for chunk in encode_lines(records):
            lines += chunk
            if len(lines) >= _GROUP_BYTES:
                writer.write_table(_to_table(lines))
                lines = bytearray()
                yield sink.drain()
        if lines:
            writer.write_table(_to_table(lines))
    yield sink.drain()


def _to_table(lines: bytearray) -> pa.Table:
    """By way of JSON, which Arrow parses much faster than it converts Python's objects."""
    reading = pj.ReadOptions(use_threads=False, block_size=len(lines))
    return pj.read_json(pa.BufferReader(lines), reading, pj.ParseOptions(explicit_schema=SCHEMA))
