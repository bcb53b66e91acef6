"""A chart as plain data. The browser draws it, and partials/chart.html lists its numbers."""

from typing import Literal

import msgspec
from msgspec import Struct


class Point(Struct, frozen=True, omit_defaults=True):
    """`low` and `high` bound the interval of `y`."""

    x: float | str
    y: float
    low: float | None = None
    high: float | None = None
    note: str = ""


class Series(Struct, frozen=True):
    name: str
    points: list[Point]
    tone: Literal["accent", "muted", "good", "warn", "bad"] = "accent"


class Chart(Struct, frozen=True):
    """`x` and `y` name the axes. The x values of bars are categories, in the order of their first use."""

    title: str
    x: str
    y: str
    series: list[Series]
    kind: Literal["line", "bar"] = "line"
    log: bool = False
    note: str = ""
    cut: Point | None = None
    """A dashed rule after the category `cut.x`, labelled with `cut.note`."""

    def as_json(self) -> str:
        return msgspec.json.encode(self).decode()

    def has_intervals(self) -> bool:
        return any(point.low is not None for series in self.series for point in series.points)
