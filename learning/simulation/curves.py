"""F1 against labels: mean curves, the labels that a strategy saves, and the plot."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from msgspec import Struct

from learning.simulation.rounds import Point


class Curve(Struct):
    """`labels_to_match` is where this mean curve first reaches the first strategy's final F1."""

    strategy: str
    labels: list[float]
    mean_f1: list[float]
    seeds: list[list[Point]]
    labels_to_match: float | None
    saving: float | None


def summarize(runs: dict[str, list[list[Point]]]) -> list[Curve]:
    """The first strategy is the baseline."""
    curves: list[Curve] = []
    for name, seeds in runs.items():
        rounds = list(zip(*seeds, strict=True))
        labels = [fmean(point.labels for point in points) for points in rounds]
        means = [fmean(point.f1 for point in points) for points in rounds]
        needed = find_crossing(labels, means, curves[0].mean_f1[-1]) if curves else None
        curves.append(
            Curve(name, labels, means, seeds, needed, curves[0].labels[-1] / needed if needed else None)
        )
    return curves


def find_crossing(labels: Sequence[float], f1: Sequence[float], target: float) -> float | None:
    """Where the curve, drawn with straight lines, first reaches the target."""
    if f1[0] >= target:
        return 0
    for (x0, y0), (x1, y1) in pairwise(zip(labels, f1, strict=True)):
        if y1 >= target:
            return x0 + (x1 - x0) * (target - y0) / (y1 - y0)
    return None


def plot(curves: list[Curve], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.subplots()
    for curve in curves:
        (line,) = axes.plot(curve.labels, curve.mean_f1, marker="o", markersize=3, label=curve.strategy)
        spreads = [[point.f1 for point in points] for points in zip(*curve.seeds, strict=True)]
        low, high = list(map(min, spreads)), list(map(max, spreads))
        axes.fill_between(curve.labels, low, high, color=line.get_color(), alpha=0.12, linewidth=0)
    axes.axhline(curves[0].mean_f1[-1], color="grey", linestyle=":", linewidth=1)
    axes.set(xlabel="Labels from simulated experts", ylabel="Held-out ProcessBench F1")
    axes.set_title(
        f"{title}\nMean of {len(curves[0].seeds)} paired seeds, with their range",
        fontsize=11,
        parse_math=False,
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)
