"""Each contender's error on each pricer, with a panel for each number of labels."""

import numpy as np

from bench.plots.canvas import canvas, png
from bench.speed.learning.race import TARGET, LearningRace
from bench.views.race import FIGURE, OURS, contenders


def draw(race: LearningRace) -> dict[str, bytes]:
    sizes = sorted({heat.samples for heat in race.heats})
    figure, axes = canvas(1, len(sizes), 1.6 + 0.4 * len(race.heats) / len(sizes), sharex=True, sharey=True)
    for panel, size in zip(axes.flat, sizes, strict=True):
        heats = [heat for heat in race.heats if heat.samples == size]
        errors = np.array([[result.rmse for _, result in contenders(heat)] for heat in heats], dtype=float)
        titles = [heat.title for heat in heats]
        for (name, _), line, marker in zip(contenders(heats[0]), errors.T, "os^D", strict=False):
            panel.plot(line, titles, marker, markersize=8, fillstyle="full" if name == OURS else "none", label=name)
        if heats[0].peers:
            panel.plot(np.fmin.reduce(errors[:, 1:], axis=1) / TARGET, titles, "k|", markersize=16, label="Target")
        panel.set(xscale="log", xlabel="RMSE", title=f"{size:,} labels", ylim=(len(heats) - 0.5, -0.5))
        panel.grid(color="0.9")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return {FIGURE: png(figure)}
