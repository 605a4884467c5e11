"""From forwards back to the growth that gives them, net of cash dividends."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pricing.inputs.fields import Column
from pricing.market.dividends import Dividends
from pricing.market.rates import Rate, log_growth

_MOST_ROUNDS = 1_000
_SETTLED = 1e-14


def net_of_cash(growth_to: Callable[[Any], Rate], forward: Column, expiry: Column, dividends: Dividends | None) -> Any:
    """The growth that gives these forwards once the dividends are paid. `growth_to` gives it where none are."""
    gross, growth = forward, growth_to(forward)
    if dividends is None:
        return growth
    for _ in range(_MOST_ROUNDS):
        paid = dividends.spot_value(growth, 0.0, expiry) * np.exp(log_growth(growth, 0.0, expiry))
        last, gross = gross, forward + paid
        growth = growth_to(gross)
        if np.all(np.abs(gross - last) <= _SETTLED * gross):
            return growth
    raise ValueError("no repo rate gives the forward, as the cash dividends before it are far larger")
