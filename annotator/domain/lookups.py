"""The queries of every request and every answer. Building and planning one takes longer than running it."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import psycopg
from django.db import connection, models
from psycopg.rows import RowFactory, dict_row, tuple_row

M = TypeVar("M", bound=models.Model)
Parameters = Sequence[Any] | Mapping[str, Any]
RUNS_BEFORE_PREPARING = 5


def run_prepared(sql: str, parameters: Parameters) -> list[Any]:
    """The rows of a statement whose plan PostgreSQL keeps. One plan must suit any parameters."""
    cursor = _execute(sql, parameters)
    return [] if cursor.rownumber is None else cursor.fetchall()


def find_prepared(model: type[M], sql: str, parameters: Parameters) -> M | None:
    """The first row, as `model.objects.raw` would give it."""
    row = _execute(sql, parameters, dict_row).fetchone()
    if row is None:
        return None
    names = [field.attname for field in model._meta.concrete_fields if field.attname in row]
    found = model.from_db(connection.alias, names, [row.pop(name) for name in names])
    vars(found).update(row)
    return found


def _execute(sql: str, parameters: Parameters, rows: RowFactory[Any] = tuple_row) -> Any:
    """Django's own cursor writes the values into the text, and so never prepares."""
    wrapper = connection.cursor()
    connection.connection.prepare_threshold = RUNS_BEFORE_PREPARING
    wrapper.cursor = psycopg.Cursor(connection.connection, row_factory=rows)
    return wrapper.execute(sql, parameters)


class Lookup(Generic[M]):
    """`model.objects.select_related(relation).filter(where).first()`, with its SQL written once.

    In `where`, the model's table is `own` and the related one is `other`.
    """

    def __init__(self, model: type[M], relation: str, where: str) -> None:
        key: Any = model._meta.get_field(relation)
        self.model, self.relation, self.related = model, relation, key.related_model
        tables = {"own": model._meta, "other": self.related._meta}
        columns = (f'{alias}."{f.column}"' for alias, meta in tables.items() for f in meta.concrete_fields)
        self.sql = (
            f"SELECT {', '.join(columns)} FROM {model._meta.db_table} own "
            f"JOIN {self.related._meta.db_table} other ON other.id = own.{key.column} WHERE {where}"
        )

    def find(self, *parameters: Any) -> M | None:
        for row in run_prepared(self.sql, parameters):
            found = _build(self.model, row)
            setattr(found, self.relation, _build(self.related, row[len(self.model._meta.concrete_fields) :]))
            return found
        return None


def _build(model: type[M], row: tuple[Any, ...]) -> M:
    fields: Any = model._meta.concrete_fields
    values = [
        field.from_db_value(value, None, connection) if hasattr(field, "from_db_value") else value
        for field, value in zip(fields, row, strict=False)
    ]
    return model.from_db(connection.alias, [field.attname for field in fields], values)
