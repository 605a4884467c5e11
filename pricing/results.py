"""What pricers return, and the interface they share."""

import enum
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

# A float for scalar inputs, a Series if any input was one, and otherwise an array of the broadcast shape.
Values: TypeAlias = Any


class Status(enum.IntEnum):
    """How a row got its answer, or why it has none and is NaN."""

    OK = 0
    FALLBACK = 1  # outside a network's domain, and priced by the reference pricer
    TOO_FEW_PATHS = 2  # from a user's simulation that cannot resolve the row
    # Of a quote given to implied_vol:
    MISSING = 3
    BELOW_BOUND = 4  # less than its discounted intrinsic value
    ABOVE_BOUND = 5  # as much as the discounted forward (a call) or strike (a put), or more
    NO_TIME_VALUE = 6  # its intrinsic value to within rounding; the vol is 0
    # Of a book priced from a file of quotes:
    EXTRAPOLATED = 7  # it has a price, but its strike or expiry lies well beyond the quotes


class Unsupported(ValueError):
    """The pricer cannot price this kind of trade or market."""


@dataclass(slots=True, eq=False)
class Prices:
    """Prices in the currency of spot and strike. Only simulations have a `std_error`."""

    price: Values
    status: Values
    std_error: Values = None


@dataclass(slots=True, eq=False)
class Greeks:
    """Derivatives of the price, per unit of each input: vega is per 1.00 of vol, and a rho per 1.00 of its rate.

    Theta is per year that passes, with the row's own vol and zero rates held. A simulation's `std_error`
    is another Greeks.
    """

    price: Values
    delta: Values
    gamma: Values
    vega: Values
    theta: Values
    vanna: Values
    volga: Values
    rho_repo: Values
    rho_collateral: Values
    rho_funding: Values
    rho_dividend: Values
    status: Values
    std_error: "Greeks | None" = None


@dataclass(slots=True, eq=False)
class ImpliedVols:
    """`bound` is the price bound that a quote breaks, and NaN where it breaks none."""

    vol: Values
    status: Values
    bound: Values


class Pricer(Protocol):
    def price(self, trade: Any, market: Any) -> Prices: ...
