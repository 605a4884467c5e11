"""The market that trades are priced in."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pricing.fields import Column, Field, Inputs, as_numbers, number_field
from pricing.term_structures import Curve, VolSurface

RATES = ("repo", "collateral", "funding", "dividend")

# What may stand in a field in place of numbers.
_STRUCTURES: dict[str, tuple[type, ...]] = {"spot": (), "vol": (VolSurface, type(None))} | dict.fromkeys(
    RATES, (Curve,)
)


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

    FIELDS = ("spot", "vol", *RATES)

    def __post_init__(self) -> None:
        state, columns, structures = self.__dict__, [], []
        for name, allowed in _STRUCTURES.items():
            if type(state[name]) in allowed:
                structures.append(name)
                columns.append(state[name])
            else:
                columns.append(number_field(name, state[name]))
        state["structures"] = structures
        self._set_columns(tuple(columns))

    def columns_at(self, strike: Column, expiry: Column) -> tuple[Column, ...]:
        """Each row's own vol and average rates, which are all that a European price depends on."""
        if self.vol is None:
            raise ValueError("vol is missing: only implied_vol takes a Market without one")
        return tuple(_number_at(column, strike, expiry) for column in self.columns)

    def at(self, trade: Any) -> "Market":
        """This market with its curves and surface read off at the trade's expiries and strikes."""
        numbers = dict(zip(self.FIELDS, self.columns_at(*trade.columns[:2]), strict=True))
        return Market(**{name: numbers[name] if name in self.structures else getattr(self, name) for name in numbers})

    def forward(self, expiry: Field) -> Column:
        expiry = as_numbers("expiry", expiry)
        spot, _, repo, _, _, dividend = self.columns
        return spot * np.exp((_number_at(repo, 0.0, expiry) - _number_at(dividend, 0.0, expiry)) * expiry)

    def rates_in_usual_order(self, trade: Any) -> bool:
        """Whether collateral <= repo <= funding to every expiry. Other orders are priced all the same."""
        repo, collateral, funding = (_number_at(column, *trade.columns[:2]) for column in self.columns[2:5])
        return bool(np.all(collateral <= repo) and np.all(repo <= funding))


def _number_at(column: Any, strike: Column, expiry: Column) -> Column:
    if type(column) is VolSurface:
        return column.vol(expiry=expiry, strike=strike)
    return column.rate(expiry) if type(column) is Curve else column
