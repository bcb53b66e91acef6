"""One wording for a number that is out of range, whichever door it came through."""

from annotator.domain.errors import Refused


def check_range(value: float | None, least: float, most: float, *, field: str) -> None:
    if value is not None and not least <= value <= most:
        raise Refused(f"{field} must be from {least:,} to {most:,}, not {value:,}.", field=field)
