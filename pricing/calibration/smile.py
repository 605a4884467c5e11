"""What the solver sees of a dynamics and a pricer."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from pricing.calibration.quotes import out_of_the_money, vols_by
from pricing.engines.batch import Batch
from pricing.engines.kernels.quadrature import BY_PARAMETERS
from pricing.engines.kernels.strike_bands import heston_rows
from pricing.kernels.inversion import implied_vols
from pricing.kernels.rows import Floats, forward_terms
from pricing.market.market import Market

Ranges = dict[str, tuple[float, float]]

_UNIT = Market(spot=1.0, vol=1.0, repo=0.0, collateral=0.0, funding=0.0)
_BUMP = 1e-4  # of a parameter, or of 1 if it can be negative


class Smile(Protocol):
    """Vols at fixed quotes. A pricer with a method `smile(dynamics, expiries, log_moneyness)` gives its own."""

    ranges: Ranges  # that are searched, in the order of the dynamics' fields

    def __call__(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The vols, and a line of their derivatives for each parameter."""


class FourierSmile:
    """Heston's, with exact derivatives."""

    def __init__(self, ranges: Ranges, expiries: Floats, log_moneyness: Floats) -> None:
        self.ranges = ranges
        self._batch = Batch(out_of_the_money(expiries, np.exp(-log_moneyness), log_moneyness), _UNIT)
        self._terms, self._order = self._batch.run(forward_terms, 4), np.argsort(expiries)
        self._given = np.tile(expiries, (1 + BY_PARAMETERS, 1))
        # The kernel's time is in units of the expiry, which scales every parameter but rho.
        self._per_vega = np.vstack([self._given[2:], np.ones(len(expiries))])
        self._per_vega *= math.sqrt(2 * math.pi) / (self._terms[2] * self._terms[1])
        self._distance = np.abs(log_moneyness)

    def __call__(self, parameters: Floats) -> tuple[Floats, Floats]:
        self._given[1:], lines = parameters[:, None], np.empty_like(self._given)
        heston_rows(self._order, (self._terms, self._given), lines)
        vols = self._batch.run(implied_vols, 3, lines[0])[0]
        total_vol = vols * self._terms[1]
        far = self._distance / total_vol + 0.5 * total_vol
        return vols, lines[1:] * self._per_vega * np.exp(0.5 * far * far)


class BumpedSmile:
    """Any pricer's, by differences. Each call has the same rows, so a simulation repeats its draws."""

    def __init__(
        self,
        ranges: Ranges,
        dynamics: type,
        price: Callable[..., Any],
        market: Market,
        expiries: Floats,
        log_moneyness: Floats,
    ) -> None:
        self.ranges, self._dynamics, self._price = ranges, dynamics, price
        self._market = replace(market, dividends=None)
        strikes = self._market.forward(expiries) * np.exp(-log_moneyness)
        self._trade = out_of_the_money(expiries, strikes, log_moneyness)

    def _vols(self, parameters: Floats) -> Floats:
        model = self._dynamics(**dict(zip(self.ranges, parameters.tolist(), strict=True)))
        return vols_by(self._price, self._trade, replace(self._market, vol=model)).vol

    def __call__(self, parameters: Floats) -> tuple[Floats, Floats]:
        lows, highs = np.array(list(self.ranges.values())).T
        bumps = _BUMP * np.where(lows > 0, parameters, 1.0) * np.where(2 * parameters > lows + highs, -1, 1)
        vols, moved = self._vols(parameters), np.array([self._vols(parameters + bump) for bump in np.diag(bumps)])
        return vols, (moved - vols) / bumps[:, None]
