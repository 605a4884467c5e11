"""The interface between finance and a network."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from models.sampling import Fields, trade_and_market
from pricing import European, Market, Runner
from pricing.batch import Batch, require
from pricing.kernels.rows import Floats

OUTSIDE = -1


@dataclass(frozen=True)
class Features:
    """Each row's price is `offset + scale * network(matrix)`, by the network of its `head`.

    The network's output is first held between 0 and `ceiling`.
    """

    matrix: Floats  # one line for each input
    offset: Floats
    scale: Floats
    head: NDArray[Any]  # a position in the map's `heads`, or OUTSIDE the trained domain
    ceiling: Floats | None = None


class FeatureMap(abc.ABC):
    inputs: int
    heads: tuple[str, ...]  # a model holds one ensemble for each
    domain: dict[str, Any]  # what the weights are trained on, as a manifest records it; `features` may trust less
    reference: Any  # prices the rows outside the domain
    product = "european"
    make: Callable[..., Any] = European  # a trade, from plain fields
    # Where labels are slow, they are made once, and the fit is weighted by what each error would cost.
    has_slow_labels = False

    @abc.abstractmethod
    def features(self, batch: Batch) -> Features: ...

    @abc.abstractmethod
    def sample(self, head: str, count: int, seed: int) -> Fields:
        """Trades to train that head on, with their kind and CSA."""

    def labels(self, fields: Fields, runner: Runner) -> Floats:
        """The prices of a sample, where they are slow."""
        return self.reference.price(*self.build(fields), runner).price

    def batch(self, trade: Any, market: Market) -> Batch:
        """Refuses what is not this map's product."""
        require("This network", trade, market, European)
        return Batch(trade, market)

    def build(self, fields: Fields) -> tuple[Any, Market]:
        return trade_and_market(fields, type(self).make)
