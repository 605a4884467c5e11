"""The catalogue of products that networks are tested on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from models.sampling import TABLE_1, Range, Ranges
from pricing import ClosedForm, European, Market, Pricer


@dataclass(frozen=True)
class Product:
    name: str
    make: Callable[..., Any]  # a trade, from strike, expiry, kind, csa and the product's own terms
    reference: Pricer
    reference_name: str
    # For each row: the discounted forward of what the option is written on, the discount factor, and the sign.
    legs: Callable[[Any, Market], Any]
    checks: tuple[str, ...]  # the no-arbitrage relations that hold for it
    own_ranges: Mapping[str, Range] = field(default_factory=dict)
    kinds: tuple[str, ...] = ("call",)
    csas: tuple[str | float, ...] = ("zero", "full")
    points: int = 2**20  # what `bench validate` can afford to ask of the reference

    @property
    def ranges(self) -> Ranges:
        return Ranges({**TABLE_1.bounds, **self.own_ranges})


def _european_legs(trade: Any, market: Market) -> Any:
    discount = market.discount(trade.share, trade.expiry)
    return np.broadcast_arrays(discount * market.forward(trade.expiry), discount, trade.sign)


EUROPEAN = Product(
    name="european",
    make=European,
    reference=ClosedForm(),
    reference_name="Closed form",
    legs=_european_legs,
    checks=("bounds", "monotone", "convex", "calendar", "parity", "collateral"),
)
PRODUCTS = {product.name: product for product in (EUROPEAN,)}
