"""The smiles of a file of quotes, with its arbitrage marked."""

import matplotlib
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from bench.desk.arbitrage import Inspection
from bench.plots.canvas import canvas, png
from pricing import VolSurface

_MOST_SMILES = 60
_MARKS = {"calendar": "s", "butterfly": "x", "spread": "+"}


def draw(record: Inspection, surface: VolSurface) -> dict[str, bytes]:
    figure, ((vols, variances),) = canvas(1, 2, 4.6)
    smiles = record.smiles[:: len(record.smiles) // _MOST_SMILES + 1]
    colours = ScalarMappable(Normalize(0, smiles[-1].expiry), matplotlib.colormaps["viridis"])
    for smile in smiles:
        chosen, colour = surface.expiries == smile.expiry, colours.to_rgba(np.array(smile.expiry))
        strike, vol = surface.strikes[chosen], surface.vols[chosen]
        vols.plot(strike, 100 * vol, ".-", color=colour, markersize=3, linewidth=1)
        variances.plot(np.log(strike / smile.forward), vol**2 * smile.expiry, color=colour, linewidth=1)
    for name, marker in _MARKS.items():
        if found := record.arbitrage[name]:
            expiry, strike = np.array([(breach.expiry, breach.strike) for breach in found]).T
            style = {"color": "red", "fillstyle": "none", "markersize": 4, "markeredgewidth": 0.6}
            vols.plot(
                strike, 100 * surface.vol(expiry=expiry, strike=strike), marker, label=f"{name} arbitrage", **style
            )
            vols.legend()
    vols.set(xlabel="Strike", ylabel="Implied vol (%)", title="Smiles")
    variances.set(xlabel="ln(strike / forward)", ylabel="Total variance", title="Lines cross at calendar arbitrage")
    variances.locator_params("x", nbins=5)
    figure.colorbar(colours, ax=variances, label="Expiry (years)")
    return {"smiles.png": png(figure)}
