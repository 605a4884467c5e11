"""Growth and discounting to any times, on flat rates or curves."""

from typing import Any

import numpy as np

from pricing.inputs.fields import Column
from pricing.kernels.rates import discount_rate, growth_rate
from pricing.market.term_structures import Curve

Rate = Column | Curve


def average_rate(rate: Rate, times: Column) -> Column:
    return rate.rate(times) if isinstance(rate, Curve) else rate


def log_growth(repo: Rate, dividend: Rate, times: Column) -> Any:
    """ln(forward / spot)."""
    return growth_rate(average_rate(repo, times), average_rate(dividend, times)) * times


def interest(share: Column, collateral: Rate, funding: Rate, times: Column) -> Any:
    """Minus the logarithm of the discount factor."""
    return discount_rate(share, average_rate(collateral, times), average_rate(funding, times)) * times


def combined(first: float | Curve, second: float | Curve, sign: int) -> Curve:
    """The first rate plus or minus the second, at every time."""
    times = np.unique(np.concatenate([[1.0], *(rate.times for rate in (first, second) if isinstance(rate, Curve))]))
    rates = average_rate(first, times) + sign * average_rate(second, times)
    return Curve(times=times, rates=np.broadcast_to(rates, times.shape))
