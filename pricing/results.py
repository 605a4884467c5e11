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
    TOO_FEW_PATHS = 2  # a call so volatile that its value lies where the paths do not reach


class Unsupported(ValueError):
    """The pricer cannot price this kind of trade or market."""


@dataclass(slots=True, eq=False)
class Prices:
    """Prices in the currency of spot and strike. Only simulations have a `std_error`."""

    price: Values
    status: Values
    std_error: Values = None


class Pricer(Protocol):
    def price(self, trade: Any, market: Any) -> Prices: ...
