"""The members' errors on the three trades."""

import numpy as np

from bench.paper.reproduction import Reproduction
from bench.plots.canvas import canvas, png


def draw(record: Reproduction) -> dict[str, bytes]:
    figure, axes = canvas(1, 3, 3.8)
    for k, panel in enumerate(axes[0]):
        for place, odds in enumerate(record.seed_odds.values()):
            errors, band = np.asarray(odds.member_errors)[:, k], odds.band[k]
            panel.fill_between([place - 0.4, place + 0.4], -band, band, color="0.87", label="Band around the reference")
            panel.plot(place + np.linspace(-0.35, 0.15, len(errors)), errors, ".", color="C0", label="Members")
            mean = (place + 0.28, odds.error[k], 2 * odds.std_error[k])
            panel.errorbar(*mean, fmt="o", color="C1", capsize=3, label="Ensemble ± 2 SE")
        panel.set_xticks(range(len(record.seed_odds)), record.seed_odds)
        panel.set(title=f"Trade {k + 1}")
    axes[0, 0].set_ylabel("Price less reference (currency)")
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles=dict(zip(labels, handles, strict=True)).values(), loc="outside lower center", ncols=3)
    return {"luck.png": png(figure)}
