"""Growth and discounting to any times, on flat rates or curves."""

from typing import Any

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
