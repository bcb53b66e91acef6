"""The plot of voting accuracy against N and M, as a file."""

from pathlib import Path

from matplotlib.figure import Figure

from learning.answering import AXES, LINES


def plot_accuracy(curves: dict[str, list[dict[str, float]]], path: Path) -> None:
    figure = Figure(figsize=(9, 3.8), dpi=150, layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (name, title) in zip(panels, AXES.items(), strict=True):
        counts = [point["count"] for point in curves[name]]
        for (line, label), style in zip(LINES.items(), ("o-", "s-", "^-", "k:"), strict=True):
            axes.plot(counts, [point[line] for point in curves[name]], style, label=label, markersize=4)
        axes.set_xscale("log", base=2)
        axes.set_xticks(counts, map(str, counts))
        axes.set_xlabel(title)
        axes.grid(alpha=0.25)
    panels[0].set_ylabel("Accuracy (%)")
    panels[0].legend(frameon=False)
    figure.savefig(path)
