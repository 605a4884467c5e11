"""The market that trades are priced in."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pricing.inputs.fields import IRREGULAR, Column, Field, Inputs, Rule, as_numbers, number_field
from pricing.kernels.rows import csa_rate
from pricing.market.term_structures import Curve, VolSurface

RATES = ("repo", "collateral", "funding", "dividend")


def _vol_field(name: str, value: Field) -> Any:
    return value if value is None or type(value) is VolSurface else number_field(name, value)


def _rate_field(name: str, value: Field) -> Any:
    return value if type(value) is Curve else number_field(name, value)


@dataclass(frozen=True, kw_only=True, eq=False)
class Market(Inputs):
    """Spot, vol and Piterbarg's rates. Rates are continuous and, like vols, decimal: 7% is 0.07.

    The forward grows at `repo - dividend`. The collateralised share of a price is discounted at
    `collateral`, and the rest at `funding`. A rate may be a Curve, and `vol` a VolSurface.
    """

    spot: Field
    vol: Field = None
    repo: Field
    collateral: Field
    funding: Field
    dividend: Field = 0.0

    RULES = (Rule("spot"), Rule("vol", _vol_field), *(Rule(name, _rate_field) for name in RATES))

    def columns_at(self, strike: Column, expiry: Column) -> tuple[Column, ...]:
        """Each row's own vol and average rates, which are all that a European price depends on."""
        if self.vol is None:
            raise ValueError("vol is missing: only implied_vol takes a Market without one")
        if self.rows != IRREGULAR:
            return self.columns
        return tuple(_number_at(column, strike, expiry) for column in self.columns)

    def at(self, trade: Any) -> "Market":
        """This market with its curves and surface read off at the trade's expiries and strikes."""
        read_off = zip(self.FIELDS, self.columns, self.columns_at(*trade.columns[:2]), strict=True)
        return replace(self, **{name: number for name, column, number in read_off if number is not column})

    def forward(self, expiry: Field) -> Column:
        expiry = as_numbers("expiry", expiry)
        spot, _, repo, _, _, dividend = self.columns
        return spot * np.exp((_number_at(repo, 0.0, expiry) - _number_at(dividend, 0.0, expiry)) * expiry)

    def discount(self, share: Field, expiry: Field) -> Column:
        """The discount factor where this share of the value is collateralised."""
        expiry = as_numbers("expiry", expiry)
        collateral, funding = (_number_at(column, 0.0, expiry) for column in self.columns[3:5])
        return np.exp(-csa_rate(share, collateral, funding) * expiry)

    def rates_in_usual_order(self, trade: Any) -> bool:
        """Whether collateral <= repo <= funding to every expiry. Other orders are priced all the same."""
        repo, collateral, funding = (_number_at(column, *trade.columns[:2]) for column in self.columns[2:5])
        return bool(np.all(collateral <= repo) and np.all(repo <= funding))


def _number_at(column: Any, strike: Column, expiry: Column) -> Column:
    if type(column) is VolSurface:
        return column.vol(expiry=expiry, strike=strike)
    return column.rate(expiry) if type(column) is Curve else column
