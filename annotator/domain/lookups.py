"""Look-ups that every request makes. The ORM takes far longer to build such a query than to run it."""

from typing import Any, Generic, TypeVar

from django.db import connection, models

M = TypeVar("M", bound=models.Model)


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
        with connection.cursor() as cursor:
            cursor.execute(self.sql, parameters)
            row = cursor.fetchone()
        if row is None:
            return None
        found = _build(self.model, row)
        setattr(found, self.relation, _build(self.related, row[len(self.model._meta.concrete_fields) :]))
        return found


def _build(model: type[M], row: tuple[Any, ...]) -> M:
    fields: Any = model._meta.concrete_fields
    values = [
        field.from_db_value(value, None, connection) if hasattr(field, "from_db_value") else value
        for field, value in zip(fields, row, strict=False)
    ]
    return model.from_db(connection.alias, [field.attname for field in fields], values)
