"""The options that are timed, as plain arrays that any library can take."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pricing import American, Dividends, Market
from pricing.kernels.rows import Floats

STRIKE = 100.0
DIVIDEND_DAYS, DIVIDEND = tuple(range(30, 731, 91)), 1.0
RANGES = {"spot": (70, 130), "days": (7, 730), "vol": (0.1, 0.6), "rate": (0.0, 0.1), "dividend": (0.0, 0.1)}


@dataclass(frozen=True, eq=False)
class Vanillas:
    """Calls and puts on one strike, with every rate alike. `dividend` is a yield."""

    spot: Floats
    days: Floats  # whole, as QuantLib needs
    vol: Floats
    rate: Floats
    dividend: Floats
    sign: Floats

    def __len__(self) -> int:
        return len(self.spot)

    def first(self, count: int) -> "Vanillas":
        return Vanillas(*(line[:count] for line in self._lines()))

    def each(self) -> list["Vanillas"]:
        """Every row alone, in plain numbers."""
        return [Vanillas(*row) for row in zip(*(line.tolist() for line in self._lines()), strict=True)]

    def _lines(self) -> tuple[Floats, ...]:
        return self.spot, self.days, self.vol, self.rate, self.dividend, self.sign

    @functools.cached_property
    def kind(self) -> Any:
        words = np.where(self.sign > 0, "call", "put")
        return words if words.ndim else words.item()

    def trade(self, product: Any = American) -> Any:
        return product(strike=STRIKE, expiry=self.days / 365, kind=self.kind, csa="full")

    def market(self, dividends: Dividends | None = None) -> Market:
        rate, given = self.rate, {"spot": self.spot, "vol": self.vol, "dividend": self.dividend}
        return Market(repo=rate, collateral=rate, funding=rate, dividends=dividends, **given)

    def paying_market(self) -> Market:
        return self.market(Dividends(times=np.array(DIVIDEND_DAYS) / 365, amounts=DIVIDEND))


@functools.cache
def with_yields(count: int) -> Vanillas:
    """A shorter draw is the start of a longer one."""
    lows, highs = zip(*RANGES.values(), (-1, 1), strict=True)
    spot, days, vol, rate, dividend, side = np.random.default_rng(2027).uniform(lows, highs, (count, 6)).T.copy()
    return Vanillas(spot, days.round(), vol, rate, dividend, np.sign(side))


@functools.cache
def without_yields(count: int) -> Vanillas:
    """For cash dividends, of which each row meets one at least."""
    rows = with_yields(count)
    return replace(rows, days=np.maximum(rows.days, DIVIDEND_DAYS[0] + 1), dividend=np.zeros(count))
