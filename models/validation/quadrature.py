"""Arithmetic Asians with no noise, for the few points that a simulation leaves too close to call."""

from dataclasses import dataclass

import numpy as np

from models.features.averages import average_option
from pricing import Asian, Market, Prices
from pricing.engines.batch import Batch
from pricing.engines.formulas import average_terms

_MOST_FIXINGS = 1_000  # the work grows as their square


@dataclass(frozen=True)
class Quadrature:
    """For even fixings on flat rates. A row with too many fixings, or no vol, is NaN."""

    def price(self, trade: Asian, market: Market) -> Prices:
        batch = Batch(trade, market)
        spot, strike, sign = map(batch.column, ("spot", "strike", "sign"))
        growth, total_vol = batch.log_growth(), batch.terms().total_vol
        fixings, puts = batch.column("fixings").astype(int), np.full(batch.count, np.nan)
        for row in np.flatnonzero((fixings <= _MOST_FIXINGS) & (total_vol > 0)):
            puts[row] = average_option(-1, strike[row] / spot[row], fixings[row], total_vol[row], growth[row])
        # A call comes by parity, since its value may lie beyond the grid's reach.
        forward, _, discount = average_terms(batch)
        return batch.prices(discount * (spot * puts + (sign > 0) * (forward - strike)))
