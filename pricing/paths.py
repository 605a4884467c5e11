"""How a path-dependent product plugs in to the closed-form and Monte Carlo pricers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pricing.batch import Batch
from pricing.kernels.black import price_rows
from pricing.kernels.rows import Floats
from pricing.market import Market
from pricing.sampler import Payoffs
from pricing.trades import European, Option

MAX_DATES = 10_000


@dataclass(frozen=True)
class Simulation:
    """The price is `offset + scale * mean payoff`. The kernel's outputs are as `Moments.controlled` needs them."""

    payoffs: Payoffs
    control: Floats  # the exact mean of the control variate
    scale: Floats
    offset: Floats | float = 0.0


class PathOption(Option):
    """A product that inherits this, in a file of its own, is priced by ClosedForm and MonteCarlo."""

    def closed_form(self, batch: Batch) -> Floats:
        """The prices, or Unsupported if any row has no formula."""
        raise NotImplementedError

    def simulations(self, batch: Batch, controlled: bool) -> Iterator[Simulation]:
        """They cover every row once."""
        raise NotImplementedError


def black(forward: Floats, strike: Floats, total_vol: Floats, sign: Floats) -> Floats:
    """Undiscounted."""
    trade = European(strike=strike, expiry=1.0, kind=np.where(sign > 0, "call", "put"), csa="full")
    market = Market(spot=np.maximum(forward, 1e-300), vol=total_vol, repo=0.0, collateral=0.0, funding=0.0)
    return Batch(trade, market).run(price_rows, 1)[0]
