"""The trades that a model is signed off for, and points that cover them."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.experiments.records import Record
from bench.products import Product
from models.sampling import Fields, Ranges, sobol_points, trade_and_market
from pricing import Market
from pricing.kernels.rows import Floats

_POINTS_PER_EDGE_POINT = 16
_FIXING_COUNTS = 10


@dataclass(frozen=True)
class Points:
    """Trades as plain numbers. `variant` is a position in the domain's pairs of kind and CSA."""

    fields: Fields
    variant: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.variant)

    def __getitem__(self, rows: Any) -> "Points":
        return Points({name: line[rows] for name, line in self.fields.items()}, self.variant[rows])

    def moved(self, **fields: Floats) -> "Points":
        return Points(self.fields | fields, self.variant)

    @property
    def strike(self) -> Floats:
        return self.fields["strike"]


@dataclass(frozen=True)
class Domain:
    product: Product
    ranges: Ranges
    kinds: tuple[str, ...]
    csas: tuple[str | float, ...]

    @classmethod
    def of(cls, product: Product) -> "Domain":
        return cls(product, product.ranges, product.kinds, product.csas)

    @property
    def variants(self) -> list[tuple[str, str | float]]:
        return list(itertools.product(self.kinds, self.csas))

    def at(self, unit: Floats) -> Points:
        """The cube has a line for each range, and a last one that picks the variant."""
        variant = np.minimum(unit[-1] * len(self.variants), len(self.variants) - 1).astype(np.int64)
        fields = self.ranges.fields(unit[:-1])
        if "fixings" in fields:  # a few counts, evenly spread in their logarithm: each costs the reference a table
            low, high = self.ranges.bounds["fixings"]
            rung = np.round(unit[list(self.ranges.bounds).index("fixings")] * (_FIXING_COUNTS - 1)) / (
                _FIXING_COUNTS - 1
            )
            fields["fixings"] = np.clip(np.round(low * (high / low) ** rung), low, high)
        return Points(fields, variant)

    def cover(self, count: int, seed: int) -> Floats:
        """`count` Sobol points; then more on faces and edges; then every corner of every variant."""
        sides, variants = len(self.ranges.bounds), len(self.variants)
        rng = np.random.default_rng(seed)
        edges = rng.random((sides + 1, count // _POINTS_PER_EDGE_POINT))
        edges[:-1] = np.where(rng.random(edges[:-1].shape) < rng.random(edges.shape[1]), edges[:-1].round(), edges[:-1])
        corners = np.indices([2] * sides + [variants], float).reshape(sides + 1, -1)
        corners[-1] = (corners[-1] + 0.5) / variants
        return np.hstack([sobol_points(sides + 1, count, seed), edges, corners])

    def build(self, fields: Fields, kind: Any, csa: Any) -> tuple[Any, Market]:
        return trade_and_market(fields | {"kind": kind, "csa": csa}, self.product.make)

    def row(self, points: Points, position: int) -> Record:
        """One trade, with the columns of a book."""
        kind, csa = self.variants[points.variant[position]]
        numbers = {name: float(line[position]) for name, line in points.fields.items()}
        return {"kind": kind, "csa": csa, **numbers}

    def record(self) -> Record:
        return {
            "product": self.product.name,
            "kinds": self.kinds,
            "csas": self.csas,
            "ranges": dict(self.ranges.bounds),
        }
