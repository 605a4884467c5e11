"""How well local vol gives back the surface that it was drawn from."""

from typing import Any

import msgspec
import numpy as np
from scipy.optimize import elementwise
from scipy.special import ndtri

from pricing import Auto, European, FittedSurface, LocalVol, Market, Pde, Pricer, implied_vol
from pricing.kernels.rows import Floats

DELTAS = np.linspace(0.1, 0.9, 9)
ENGINES: dict[str, Pricer] = {"Pde": Pde(), "MonteCarlo": Auto().simulation}

_MOST_EXPIRIES = 12


class Repricing(msgspec.Struct):
    """At one expiry, in vol."""

    expiry: float
    worst_miss: dict[str, float | None]  # by engine
    std_error: float | None  # the simulation's largest


def strikes_at(surface: FittedSurface, expiry: Floats, delta: Floats) -> Floats:
    """Where a call has this forward delta, at the surface's own vol there."""

    def excess(log_moneyness: Floats, expiry: Floats, delta: Floats) -> Floats:
        strike = surface.forward(expiry) * np.exp(-log_moneyness)
        deviation = surface.vol(expiry=expiry, strike=strike) * np.sqrt(expiry)
        return log_moneyness / deviation + deviation / 2 - ndtri(delta)

    return surface.forward(expiry) * np.exp(-elementwise.find_root(excess, (-10.0, 10.0), args=(expiry, delta)).x)


def repricings(surface: FittedSurface) -> list[Repricing]:
    """Between the 10-deltas, at its quoted expiries."""
    times = np.unique(surface.expiries)
    expiry = times[np.unique(np.linspace(0, len(times) - 1, _MOST_EXPIRIES).round().astype(int)), None]
    strike = strikes_at(surface, expiry, DELTAS)
    trade = European(strike=strike, expiry=expiry, kind=np.where(DELTAS < 0.5, "call", "put"), csa="full")
    carry: dict[str, Any] = {"spot": surface.spot, "repo": surface.repo or 0.0, "dividend": surface.dividend}
    market = Market(vol=LocalVol(surface), collateral=0.0, funding=0.0, **carry)
    found = {name: engine.price(trade, market) for name, engine in ENGINES.items()}
    vols = {name: implied_vol(prices.price, trade, market).vol for name, prices in found.items()}
    misses = {name: np.abs(vol - surface.vol(expiry=expiry, strike=strike)).max(axis=1) for name, vol in vols.items()}
    simulated = found["MonteCarlo"]
    errors = implied_vol(simulated.price + simulated.std_error, trade, market).vol - vols["MonteCarlo"]
    return [
        Repricing(time, {name: worst[i] for name, worst in misses.items()}, errors[i].max())
        for i, time in enumerate(expiry[:, 0].tolist())
    ]
