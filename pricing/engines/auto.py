"""Chooses an engine for each row."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pricing.engines.batch import Batch
from pricing.engines.closed_form import ClosedForm
from pricing.engines.executor import HERE, Runner
from pricing.engines.formulas import has_formula
from pricing.engines.monte_carlo import MonteCarlo
from pricing.engines.pde import NettingEngine, Pde
from pricing.engines.takes import Takes
from pricing.inputs.fields import limited_numbers
from pricing.kernels.rows import Floats
from pricing.market.market import Market
from pricing.products.csa import Csa
from pricing.products.european import European
from pricing.products.option import PRODUCTS, Option
from pricing.results import Greeks, Prices, Values

_TAKES = Takes("Auto", PRODUCTS, thresholds=True, any_dynamics=True)
_GREEKS = Takes("Auto.greeks", (European,))
_EXACT = ClosedForm()
_FEWEST_STEPS, _MOST_STEPS = 8, 4096


@dataclass(frozen=True, kw_only=True)
class Auto(NettingEngine):
    """The fastest reference engine that takes each row: a formula, the PDE, or else `simulation`. Never a network.

    `tolerance` is a share of the strike; a simulated row states its `std_error` instead, and the others' is 0.

    >>> market = Market(spot=100, vol=0.2, repo=0.04, collateral=0.03, funding=0.05)
    >>> asians = Asian(strike=100, expiry=1, kind="call", csa="zero", average=["geometric", "arithmetic"])
    >>> Auto().price(asians, market).price.round(2).tolist()
    [5.63, 5.83]
    >>> Auto().engines(asians, market).tolist()
    ['closed-form', 'monte-carlo']
    """

    tolerance: float = 1e-6
    simulation: MonteCarlo = dataclasses.field(default_factory=MonteCarlo)

    def __post_init__(self) -> None:
        if np.ndim(limited_numbers("tolerance", self.tolerance, (1e-8, 1.0))):
            raise ValueError("tolerance must be one number")
        if not isinstance(self.simulation, MonteCarlo):
            raise ValueError(f"simulation must be a MonteCarlo, but it is {self.simulation!r}")

    def price(self, trade: Option, market: Market, runner: Runner = HERE) -> Prices:
        """Prices in currency. `runner` says where the slow engines' batches run."""
        _TAKES.check(trade, market)
        if type(trade.csa) is Csa:
            return self._each_alone(trade, market, runner)
        if type(trade) is European and market.is_lognormal:
            return _EXACT.price(trade, market)
        batch = Batch(trade, market)
        exact = has_formula(batch)
        if exact.all():
            return _EXACT.price(trade, market)
        if not exact.any():
            return self.simulation.price(trade, market, runner)
        price, error = np.zeros((2, batch.checked().count))
        price[exact] = _EXACT.price(*batch.subset(exact)).price
        simulated = self.simulation.price(*batch.subset(~exact), runner)
        price[~exact], error[~exact] = simulated.price, simulated.std_error
        return batch.prices(price, std_error=error)

    def greeks(self, trade: European, market: Market) -> Greeks:
        """For Europeans without thresholds, in closed form."""
        _GREEKS.check(trade, market)
        return _EXACT.greeks(trade, market)

    def engines(self, trade: Option, market: Market) -> Values:
        """The name of the engine that prices each row."""
        batch = _TAKES.batch(trade, market)
        names = np.full(batch.count, "pde") if type(trade.csa) is Csa else None
        return batch.shaped(np.where(has_formula(batch), "closed-form", "monte-carlo") if names is None else names)

    def set_values(self, batch: Batch, sets: NDArray[np.int64], runner: Runner) -> Floats:
        """Doubles each set's grid until two doublings in a row move its value little, since one can by chance."""
        size = np.abs(batch.column("quantities")) * np.maximum(batch.column("strike"), 1e-2 * batch.column("spot"))
        allowed = self.tolerance * np.bincount(sets, size)
        steps = max(2 ** math.floor(math.log2(0.02 / math.sqrt(self.tolerance))), _FEWEST_STEPS)
        values, moved = np.full((2, len(allowed)), np.inf)
        unsettled = np.ones(len(allowed), bool)
        while unsettled.any():
            if steps > _MOST_STEPS:
                row = np.argmax(unsettled[sets])
                raise ValueError(f"the PDE cannot reach a tolerance of {self.tolerance:g} in row {row}; ask for less")
            finer = Pde(steps=steps).set_values(batch, sets, runner, unsettled)
            last, change = moved[unsettled], np.abs(finer - values[unsettled])
            values[unsettled], moved[unsettled] = finer, change
            unsettled[unsettled] = ~(np.maximum(change, last / 8) <= allowed[unsettled])
            steps *= 2
        return values
