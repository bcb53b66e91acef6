"""Reading and writing many rows at once, in PostgreSQL's binary form."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from django.db import connection
from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL

_TEXT_OID = 25
_ARRAY_HEAD = struct.Struct("!5i")


def query(sql: str, *params: Any) -> list[Any]:
    """In binary, which Django's cursor cannot do: long arrays then cost little to send."""
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.execute(sql, params, binary=True, prepare=False)
        return cursor.fetchall() if cursor.description else []


def fetch(rows: QuerySet[Any, Any]) -> list[Any]:
    """The rows of a `values_list` of plain columns."""
    sql, params = rows.query.sql_with_params()
    return query(sql, *params)


def among(ids: list[int]) -> RawSQL:
    """For `pk__in`. One array costs Django far less than a parameter for each id."""
    return RawSQL("SELECT unnest(%s::int8[])", [ids])


def pack_texts(texts: Sequence[str]) -> bytes:
    """A `text[]` to copy as `bytea`. psycopg packs arrays several times as slowly."""
    parts = [_ARRAY_HEAD.pack(1, 0, _TEXT_OID, len(texts), 1)]
    for text in map(str.encode, texts):
        parts += len(text).to_bytes(4), text
    return b"".join(parts)


def reserve_ids(table: type[Model], count: int) -> list[int]:
    sql = "SELECT nextval((SELECT pg_get_serial_sequence(%s, 'id')::regclass)) FROM generate_series(1, %s)"
    return [id for (id,) in query(sql, table._meta.db_table, count)] if count else []


def copy_rows(table: type[Model], columns: dict[str, str], rows: Iterable[Sequence[Any]]) -> None:
    """`columns` gives each column's PostgreSQL type, or `bytea` for a value that is in binary form already."""
    sql = f"COPY {table._meta.db_table} ({', '.join(columns)}) FROM STDIN (FORMAT BINARY)"
    with connection.cursor() as cursor, connection.wrap_database_errors, cursor.copy(sql) as copy:
        copy.set_types(list(columns.values()))
        for row in rows:
            copy.write_row(row)


@contextmanager
def loading() -> Iterator[None]:
    """Set the open transaction up for a long run of inserts."""
    with connection.cursor() as cursor:
        # A foreign-key check planned while a table was small would scan it whole for every later row.
        cursor.execute("SET LOCAL enable_seqscan = off")
        # lz4, where the server has it, compresses steps several times as fast as the default.
        cursor.execute(
            "SELECT set_config(name, 'lz4', true) FROM pg_settings "
            "WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
        )
        # Deferred checks would pile up in the server's memory until the commit.
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        yield
        cursor.execute("SET CONSTRAINTS ALL DEFERRED; SET LOCAL enable_seqscan TO DEFAULT")
