"""Positions in any products, valued in one call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pricing.engines.auto import Auto
from pricing.engines.batch import Batch
from pricing.engines.executor import HERE, Runner
from pricing.engines.takes import Takes
from pricing.inputs.declared import Frozen
from pricing.inputs.fields import Field, is_series, limited_numbers
from pricing.market.market import Market
from pricing.products.csa import Csa
from pricing.products.european import European
from pricing.products.option import Option
from pricing.results import Pricer
from pricing.risk.valuation import Part, Valuation, value_parts

_NETTED = Takes("A netting set", (European,), thresholds=True, surfaces=False)
_AUTO = Auto()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Position(Frozen):
    """So many of each row of a trade; a short position has a negative `quantity`.

    Rows under thresholds with the same `netting_set`, in any positions, are valued together; None stands alone.
    A `market` of its own takes the place of the one that the book is valued in, and a `name` serves in messages.
    """

    trade: Option
    quantity: Field = 1.0
    netting_set: Field = None
    market: Market | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.trade, Option):
            raise ValueError(f"trade must be a product such as a European, but it is a {type(self.trade).__name__}")
        limited_numbers("quantity", self.quantity, (-1e100, 1e100))

    def batch(self, market: Market | None) -> Batch:
        market = self.market or market
        if not isinstance(market, Market):
            raise ValueError("a position with no market of its own needs one: give a Market to Book.value")
        if type(self.trade.csa) is Csa:
            _NETTED.check(self.trade, market)
        sets = self.netting_set  # a column of zeros stands in for its names, so that its shape and index are checked
        shape = (sets.isna() * 0.0) if is_series(sets) else np.zeros(np.shape(sets))
        return Batch(self.trade, market, quantity=self.quantity, netting_set=shape)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Book(Frozen):
    """Positions in any mix of products. A bare trade is a position of one.

    Rows come in the order of the positions, unless `places` gives each its own place from 0. Results are Series if
    `index` labels the places, or if every position holds Series.

    >>> market = Market(spot=100, vol=0.2, repo=0.04, collateral=0.03, funding=0.05)
    >>> spread = European(strike=[95, 105], expiry=1, kind="call", csa=Csa(threshold=20))
    >>> knock_out = Barrier(strike=100, expiry=1, kind="put", csa="zero", barrier=80)
    >>> book = Book(positions=[Position(trade=spread, quantity=[10, -10], netting_set="A"), knock_out])
    >>> book.value(market).to_frame()[["product", "quantity", "value", "status"]].round(2)
        product  quantity   value status
    0  European      10.0  128.64     OK
    1  European     -10.0  -76.56     OK
    2   Barrier       1.0    1.68     OK
    """

    positions: Sequence[Any]
    places: Field = None
    index: Any = None

    def __post_init__(self) -> None:
        given = [self.positions] if isinstance(self.positions, Position | Option) else self.positions
        self.__dict__["positions"] = tuple(p if isinstance(p, Position) else Position(trade=p) for p in given)
        if not self.positions:
            raise ValueError("a book needs a position")

    def __repr__(self) -> str:
        products = dict.fromkeys(type(position.trade).__name__ for position in self.positions)
        return f"{type(self).__name__}(positions: {len(self.positions):,}, in {', '.join(products)})"

    def value(
        self, market: Market | None = None, *, pricer: Pricer = _AUTO, greeks: bool = False, runner: Runner = HERE
    ) -> Valuation:
        """By any engine or network. Each position is simulated with its own seed, so that all errors are independent.

        A netting set of several rows goes to the PDE, as a FALLBACK, if the pricer has no `price_netted`.
        """
        import pandas as pd

        parts, names, count = [], [], 0
        for number, position in enumerate(self.positions):
            batch = position.batch(market)
            parts.append(Part(position.name or f"position {number}", slice(count, count + batch.count), batch))
            names.append(np.broadcast_to(np.asarray(position.netting_set, object), batch.shape).reshape(-1))
            count += batch.count
        order = slice(None) if self.places is None else np.argsort(self.places)
        if self.places is not None and not np.array_equal(np.asarray(self.places)[order], np.arange(count)):
            raise ValueError(f"places must hold each number from 0 to {count - 1} once")
        index, labels = self.index, list[Any](part.batch.index for part in parts)
        if index is None and all(own is not None for own in labels):
            index = labels[0].append(labels[1:])[order]

        sets = np.concatenate(names)
        products = np.array([type(part.batch.trade).__name__ for part in parts], object)
        lines = {"product": products.repeat([part.batch.count for part in parts]), "netting_set": sets}
        lines |= value_parts(parts, pd.factorize(sets)[0], pricer, greeks, runner)
        return Valuation.of(
            {name: line[order] if index is None else pd.Series(line[order], index) for name, line in lines.items()}
        )
