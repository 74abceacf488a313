"""Draws a plot to a PNG file."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bench.results import Plot

_MARKERS = "osD^v<>"


def draw(plot: Plot, path: Path) -> None:
    # A percentile goes at 1 / (share of samples above it), which spreads the tail out.
    def place(x: float) -> float:
        return 100 / (100 - x) if plot.percentiles else x

    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for number, (label, points) in enumerate(plot.lines.items()):
        xs, ys = [place(x) for x, _ in points], [y for _, y in points]
        axes.plot(xs, ys, label=label, marker=_MARKERS[number % len(_MARKERS)], markersize=4)
    axes.set(title=plot.title, xlabel=plot.x_label, ylabel=plot.y_label, xscale="log")
    ticks = sorted({x for points in plot.lines.values() for x, _ in points})
    axes.set_xticks([place(x) for x in ticks], [f"{x:,.10g}" for x in ticks])
    axes.set_xticks([], minor=True)
    if plot.percentiles:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)
