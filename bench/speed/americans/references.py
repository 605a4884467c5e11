"""Each side's error, against QuantLib at settings far finer than any that is raced."""

import functools
from dataclasses import replace

import numpy as np

from bench.speed.americans.peers import quantlib
from bench.speed.americans.rows import STRIKE, Vanillas, with_yields, without_yields
from bench.speed.duels import Judge
from pricing import European
from pricing.kernels.rows import Floats

_BUMP = 1e-3


@functools.cache
def prices(rows: Vanillas) -> Floats:
    """Good to 2e-9 of strike."""
    return quantlib.by_scheme(rows, quantlib.fine_scheme(32))()


@functools.cache
def greeks(rows: Vanillas) -> Floats:
    """Central differences, good to 1e-5 of each one's size."""

    def price(**changes: Floats) -> Floats:
        return quantlib.by_scheme(replace(rows, **changes), quantlib.fine_scheme(16))()

    def slope(name: str, step: Floats | float) -> Floats:
        return (price(**{name: getattr(rows, name) + step}) - price(**{name: getattr(rows, name) - step})) / (2 * step)

    step = _BUMP * rows.spot
    base, up, down = price(), price(spot=rows.spot + step), price(spot=rows.spot - step)
    by_spot = (up - down) / (2 * step), (up + down - 2 * base) / step**2
    others = -365 * slope("days", 1), slope("vol", _BUMP * rows.vol), slope("rate", _BUMP * rows.rate)
    return np.column_stack([base, *by_spot, *others])


@functools.cache
def prices_with_cash(rows: Vanillas, product: type) -> Floats:
    """Good to 4e-7 of strike."""
    return quantlib.extrapolated(rows, product, 200 if product is European else 500, 600)()


def _vol_gaps(answer: Floats, rows: Vanillas) -> Floats:
    price, *_, vega, _ = greeks(rows).T
    time_value = price - np.maximum(rows.sign * (rows.spot - STRIKE), 0)
    return (answer - rows.vol)[(vega > 1e-2 * STRIKE) & (time_value > 1e-3 * STRIKE)]


PRICES = Judge(
    "RMSE over strike, against QuantLib's fixed-point scheme on 32 nodes",
    with_yields,
    1_000,
    lambda answer, rows: (answer - prices(rows)) / STRIKE,
)
GREEKS = Judge(
    "the worst relative RMSE of price, delta, gamma, theta, vega and rho, against QuantLib's bumped prices",
    with_yields,
    256,
    lambda answer, rows: (answer - greeks(rows)) / np.sqrt(np.mean(greeks(rows) ** 2, axis=0)),
)
VOLS = Judge(
    "RMSE of the vol that made the quote, where vega is above 1% of strike and time value above 0.1%",
    with_yields,
    256,
    _vol_gaps,
)


def with_cash(product: type) -> Judge:
    meaning = "RMSE over strike, against QuantLib's finite differences, extrapolated from 600 and 1,200 nodes"
    return Judge(meaning, without_yields, 64, lambda answer, rows: (answer - prices_with_cash(rows, product)) / STRIKE)
