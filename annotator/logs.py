"""Log lines, as text or as one JSON object each, with nothing in them that would let a reader in."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Any

SECRETS = re.compile(
    r"""
    (?<=mst_)[\w-]{8,}                                      # an API token
    | (?<=/join/)[\w-]+ | (?<=/reset/)[\w-]+/[\w-]+         # a one-time link
    | (?<=://)[^/\s@]*:[^/\s]+(?=@)                         # a password in an address
    | (?<=password=)\S+ | (?<=Bearer\ )\S+
    """,
    re.VERBOSE,
)


def redact(text: str) -> str:
    return SECRETS.sub("***", text)


def facts(**values: Any) -> dict[str, Any]:
    """For a log call's `extra`: values that become fields of their own."""
    return {"facts": values}


class TextLines(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def formatMessage(self, record: logging.LogRecord) -> str:
        pairs = (f"{name}={value}" for name, value in getattr(record, "facts", {}).items())
        return " ".join([super().formatMessage(record), *pairs])

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": redact(record.getMessage()),
            **getattr(record, "facts", {}),
        }
        if record.exc_info:
            line["traceback"] = redact(self.formatException(record.exc_info))
        return json.dumps(line, default=str)
