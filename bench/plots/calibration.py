"""A calibrated model's smiles beside its quotes."""

import math

import msgspec
import numpy as np
import pandas as pd

from bench.files.calibrations import CalibrationRecord
from bench.plots.canvas import THOUSANDS, canvas, png

_MOST_SMILES, _ACROSS = 12, 3


def draw(record: CalibrationRecord) -> dict[str, bytes]:
    """Of many expiries, some from first to last, and the one that is fitted worst."""
    smiles = [smile for smile in record.expiries if smile.fitted]
    quotes = pd.DataFrame(map(msgspec.structs.asdict, record.quotes), dtype=float)
    worst = int(np.argmax([smile.rmse or 0.0 for smile in smiles]))
    shown = np.linspace(0, len(smiles) - 1, min(len(smiles), _MOST_SMILES)).round().astype(int)
    shown[np.abs(shown - worst).argmin()] = worst
    across = 2 if len(shown) == 4 else min(len(shown), _ACROSS)
    down = math.ceil(len(shown) / across)
    figure, panels = canvas(down, across, 1.0 + 2.5 * down)
    for panel, smile in zip(panels.flat, (smiles[i] for i in shown), strict=False):
        rows = quotes[quotes["expiry"] == smile.expiry]
        strike, points = rows["strike"], 100 * rows
        if rows["bid_vol"].notna().any():
            panel.vlines(strike, points["bid_vol"], points["ask_vol"], "C0", alpha=0.4, label="Bid to ask")
        panel.plot(strike, points["vol"], "C0o", markersize=3 if len(rows) < 50 else 1.5, label="Quote")
        panel.plot(strike, points["model_vol"], "k_" if len(rows) == 1 else "k", linewidth=1, label="Model")
        if rows["reference_vol"].notna().any():
            panel.plot(strike, points["reference_vol"], "C3--", linewidth=1, label="Repriced by simulation")
        panel.axvline(smile.forward, color="0.7", linewidth=0.6, label="Forward")
        panel.set_title(f"{smile.expiry:.4g} years: RMSE {100 * (smile.rmse or 0):.2f} points", fontsize=10)
        panel.tick_params(labelsize=8)
        panel.locator_params("x", nbins=5)
        panel.xaxis.set_major_formatter(THOUSANDS)
    for panel in panels.flat[len(shown) :]:
        panel.remove()
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    some = f"\n{len(shown)} of {len(smiles)} expiries are shown, the worst fitted among them"
    figure.supxlabel("Strike" + some * (len(shown) < len(smiles)), fontsize=10)
    figure.supylabel("Implied vol (%)", fontsize=10)
    return {"smiles.png": png(figure)}
