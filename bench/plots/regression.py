"""The history of the regression gate."""

import math

from bench.plots.canvas import canvas, label, png
from bench.speed.history import Run
from bench.views.regression import short_commit, short_name

_COLUMNS = 4
_RUNS_SHOWN = 100


def history(runs: list[Run]) -> bytes:
    runs, names = runs[-_RUNS_SHOWN:], list(runs[-1].seconds)
    rows = max(math.ceil(len(names) / _COLUMNS), 1)
    figure, axes = canvas(rows, _COLUMNS, 0.6 + 1.5 * rows, sharex=True)
    for panel, name in zip(axes.flat, names, strict=False):
        panel.plot([1e6 * run.seconds.get(name, math.nan) for run in runs], ".-")
        panel.set_ylim(0, 1.2 * panel.get_ylim()[1])
        panel.set_title(label(short_name(name)), fontsize=9)
    for panel in axes.flat[len(names) :]:
        panel.set_yticks([])
    ticks = range(0, len(runs), math.ceil(len(runs) / 5))
    for panel in axes[-1]:
        panel.set_xticks(ticks, [label(short_commit(runs[tick].commit)) for tick in ticks], rotation=60, fontsize=8)
    figure.supxlabel("Commit")
    figure.supylabel("Time (µs)")
    return png(figure)
