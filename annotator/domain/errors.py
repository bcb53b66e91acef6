"""Refusals. Each carries the message that the user reads, and the status that a page or route answers with."""

from typing import Any, TypeVar

import msgspec

from learning.types import MisstepError

T = TypeVar("T")


class Refused(MisstepError):
    status = 400

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    status = 404


class Conflict(Refused):
    """The request is well formed, but the present state does not allow it."""

    status = 409


def as_refusal(error: MisstepError) -> Refused:
    return error if isinstance(error, Refused) else Refused(str(error))


def parse_field(data: Any, shape: type[T], *, field: str) -> T:
    """Plain data as one of the library's structs, or a refusal that names the field."""
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        raise Refused(str(error), field=field) from error
