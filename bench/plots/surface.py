"""The smiles of a file of quotes, with its arbitrage marked; and the fit to them."""

import matplotlib
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from bench.desk.inspection import Inspection
from bench.files.quotes import Quotes
from bench.plots.canvas import THOUSANDS, canvas, png
from pricing import FittedSurface, VolSurface

_MOST_SMILES, _MOST_FITS = 60, 8
_MARKS = {"calendar": "s", "butterfly": "x", "spread": "+"}


def draw(record: Inspection, quotes: Quotes) -> dict[str, bytes]:
    return {"smiles.png": _smiles(record, quotes.surface), "fit.png": _fits(record, quotes)}


def _fits(record: Inspection, surface: FittedSurface) -> bytes:
    """Of many expiries, some from first to last, and the one that is met least."""
    smiles, quoted = record.smiles, FittedSurface.to_frame(surface)
    least = int(np.argmin([(smile.met or 0) / smile.quotes for smile in smiles]))
    spread = np.linspace(0, len(smiles) - 1, min(len(smiles), _MOST_FITS)).round().astype(int)
    spread[np.abs(spread - least).argmin()] = least
    figure, panels = canvas(len(spread), 3, height := 0.7 + 1.9 * len(spread))
    figure.set_layout_engine(None)  # measuring so many panels takes longer than drawing them
    figure.subplots_adjust(left=0.07, right=0.98, bottom=0.5 / height, top=1 - 0.35 / height)
    for smile, (vols, misses, density) in zip((smiles[i] for i in spread), panels, strict=True):
        rows, expiry = quoted[quoted["expiry"] == smile.expiry], smile.expiry
        deviation = min(surface.vol(expiry=expiry, strike=smile.forward) * np.sqrt(expiry), 0.6)
        bulk = smile.forward * np.exp(deviation * np.array([-4.5, 2.5]))
        strike = np.linspace(min(0.97 * smile.lowest_strike, bulk[0]), max(1.03 * smile.highest_strike, bulk[1]), 400)
        vols.plot(strike, 100 * surface.vol(expiry=expiry, strike=strike), "k", linewidth=1, label="Fit")
        sides = {"Ask": ("ask_vol", "C3v"), "Bid": ("bid_vol", "C0^")}
        for name, (column, style) in ({"Quote": ("vol", "C0o")} if surface.bid_vols is None else sides).items():
            vols.plot(rows["strike"], 100 * rows[column], style, markersize=2, label=name)
            misses.plot(rows["strike"], 100 * (rows[column] - rows["fitted_vol"]), style, markersize=2)
        misses.axhline(0, color="k", linewidth=0.8)
        misses.set_yscale("symlog", linthresh=0.1)
        misses.set_ylim(np.multiply(max(0.1, *np.abs(misses.get_ylim())), (-1.3, 1.3)))
        misses.yaxis.set_major_formatter(THOUSANDS)
        vols.axvline(smile.forward, color="0.7", linewidth=0.6)
        vols.set_ylabel(f"{expiry:.4g} years")
        strike = np.linspace(bulk[0], bulk[1], 400)
        density.fill_between(strike, smile.forward * surface.density(expiry=expiry, strike=strike), alpha=0.6)
        density.set_ylim(bottom=0)
        for panel in (vols, misses, density):
            panel.tick_params(labelsize=8)
            panel.locator_params("x", nbins=5)
    titles = "Implied vol (%)", "Quote less fit (vol points)", "Density, times the forward"
    for top, bottom, title in zip(panels[0], panels[-1], titles, strict=True):
        top.set_title(title)
        bottom.set_xlabel("Strike")
    panels[0, 0].legend(fontsize=8)
    return png(figure)


def _smiles(record: Inspection, surface: VolSurface) -> bytes:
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
    return png(figure)
