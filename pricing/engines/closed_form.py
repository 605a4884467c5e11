"""Piterbarg's prices for European options: equations 10 to 12 of du Plooy and Venter (2021)."""

from dataclasses import dataclass

from pricing.engines.batch import Batch, require
from pricing.engines.formulas import continuous_barriers, geometric_asians
from pricing.engines.schedules import checked_for_paths
from pricing.inputs.fields import SCALAR
from pricing.kernels.black import price_one, price_rows
from pricing.kernels.greeks import GREEKS, black_greeks
from pricing.market.market import Market
from pricing.products.asian import Asian
from pricing.products.barrier import Barrier
from pricing.products.option import European, Option
from pricing.results import Greeks, Prices, Status

_OK = Status.OK
_FORMULAS = {Asian: geometric_asians, Barrier: continuous_barriers}


@dataclass(frozen=True)
class ClosedForm:
    """Black's formula on the repo forward, discounted at the rate that the CSA implies.

    It also prices geometric Asians, and continuous barriers on flat rates.
    """

    def price(self, trade: Option, market: Market) -> Prices:
        if type(trade) is European and type(market) is Market and trade.rows == SCALAR == market.rows:
            price = price_one(*trade.columns, *market.columns)
            if price == price:  # an overflow is NaN, and is explained below
                return Prices(price, _OK)
        require("ClosedForm", trade, market, European, *_FORMULAS)
        batch = Batch(trade, market)
        if type(trade) is not European:
            return batch.prices(_FORMULAS[type(trade)](checked_for_paths("ClosedForm", batch)))
        return batch.prices(batch.run(price_rows, 1)[0])

    def greeks(self, trade: European, market: Market) -> Greeks:
        require("ClosedForm.greeks", trade, market, European)
        batch = Batch(trade, market)
        return batch.greeks(batch.run(black_greeks, 1 + len(GREEKS)))
