"""The interface between finance and a network."""

from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from pricing import European, Market, Pricer
from pricing.batch import Batch
from pricing.kernels.rows import Floats

OUTSIDE = -1


@dataclass(frozen=True)
class Features:
    """Each row's price is `offset + scale * network(matrix)`, by the network of its `head`."""

    matrix: Floats  # one line for each input
    offset: Floats
    scale: Floats
    head: NDArray[Any]  # a position in the map's `heads`, or OUTSIDE the trained domain


class FeatureMap(Protocol):
    product: str
    inputs: int
    heads: tuple[str, ...]  # a model holds one ensemble for each
    domain: dict[str, Any]  # as recorded in a manifest
    reference: Pricer  # gives the labels, and prices the rows outside the domain

    def features(self, batch: Batch) -> Features: ...

    def sample(self, head: str, count: int, seed: int) -> tuple[European, Market]:
        """Trades to train that head on."""
        ...
