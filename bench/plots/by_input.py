"""A panel for each input, with the size of the errors along it."""

import math

import numpy as np

from bench.plots.canvas import canvas, label, png
from bench.views.by_input import stretch_in_words
from models.functions.by_input import ByInput

_COLUMNS = 4
_MOST_TICKS = 12


def by_input_figure(errors: ByInput, tolerance: float | None = None) -> bytes | None:
    """None if there is no error to draw."""
    if not any(stretch.worst for stretches in errors.values() for stretch in stretches):
        return None
    rows = math.ceil(len(errors) / _COLUMNS)
    figure, axes = canvas(rows, math.ceil(len(errors) / rows), 0.6 + 2.2 * rows, sharey=True)
    for spare in axes.ravel()[len(errors) :]:
        spare.remove()
    for panel, (name, stretches) in zip(axes.flat, errors.items(), strict=False):
        if all(stretch.low == stretch.high for stretch in stretches):
            places, line = np.arange(len(stretches), dtype=float), "none"
            words = [label(stretch_in_words(stretch)) for stretch in stretches]
            every = math.ceil(len(words) / _MOST_TICKS)
            panel.set_xticks(places[::every], words[::every], rotation=45 * (len("".join(words)) > 20))
            panel.set_xlim(-0.5, len(words) - 0.5)
        else:
            ends = np.array([(stretch.low, stretch.high) for stretch in stretches], float)
            places, line, widths = ends.mean(axis=1), "-", np.diff(ends)
            panel.locator_params("x", nbins=4)
            if ends[0, 0] > 0 and widths[-1] > 4 * widths[0] > 0:
                panel.set_xscale("log")
        for measure, title, colour, marker in (("worst", "Worst error", "C3", "^"), ("rmse", "RMSE", "C0", "o")):
            sizes = [getattr(stretch, measure) or np.nan for stretch in stretches]
            panel.plot(places, sizes, color=colour, linestyle=line, marker=marker, markersize=4, label=title)
        if tolerance:
            panel.axhline(tolerance, color="0.3", linestyle="--", linewidth=1, label="Tolerance")
        panel.set_xlabel(label(name))
        panel.grid(axis="y", color="0.9")
    axes[0, 0].set_yscale("log")
    for panel in axes[:, 0]:
        panel.set_ylabel("Size of error")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return png(figure)
