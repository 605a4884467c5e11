"""Dividends that are paid in cash."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pricing.inputs.declared import Frozen
from pricing.inputs.fields import Column, Field, as_numbers, check_limits, read_only
from pricing.kernels.rows import LIMITS
from pricing.market.rates import Rate, log_growth

MAX_DIVIDENDS = 2_000

_SAME_TIME = 1e-12  # relative; so that days / 365 and a sum of shorter spans are one date


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dividends(Frozen):
    """Cash dividends: at each of the `times`, in years, spot drops by the amount, in currency, but not below zero.

    The times are ex-dates, and lie ahead. What expires or fixes on one sees spot after the drop, and an American can be
    exercised just before it. Amounts on one date add up, and one amount serves for all dates.

    >>> Dividends(times=[0.75, 0.25], amounts=0.5)
    Dividends(times=[0.25, 0.75], amounts=[0.5, 0.5])
    """

    times: Field
    amounts: Field

    def __post_init__(self) -> None:
        times, amounts = np.atleast_1d(as_numbers("times", self.times)), as_numbers("amounts", self.amounts)
        if times.ndim > 1 or np.shape(amounts) not in ((), times.shape):
            raise ValueError(
                "dividends are one list for all rows, with an amount for each time, "
                f"but times has the shape {times.shape} and amounts {np.shape(amounts)}"
            )
        if len(times) > MAX_DIVIDENDS:
            raise ValueError(f"there may be {MAX_DIVIDENDS:,} dividends, but there are {len(times):,}")
        check_limits("times, as spot is already net of today's and past dividends,", times, (1e-9, LIMITS["expiry"][1]))
        check_limits("amounts", amounts, LIMITS["strike"])
        dates, place = np.unique(times, return_inverse=True)
        totals = np.bincount(place, np.broadcast_to(amounts, times.shape), len(dates)).astype(float)
        self.__dict__.update(times=read_only(dates[totals > 0]), amounts=read_only(totals[totals > 0]))

    def count_by(self, time: Column) -> Any:
        """How many have gone ex by each time, those on it included."""
        return np.searchsorted(self.times, time * (1 + _SAME_TIME), side="right")

    def spot_value(self, repo: Rate, dividend: Rate, time: Column) -> Any:
        """The part of today's spot, in currency, that pays those which have gone ex by each time."""
        count, value = self.count_by(time), np.zeros(())
        for number in range(np.max(count, initial=0)):
            paid = self.amounts[number] * np.exp(-log_growth(repo, dividend, float(self.times[number])))
            value = value + np.where(number < count, paid, 0.0)
        return value
