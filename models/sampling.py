"""Points to train and test on."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pricing import European, Market
from pricing.inputs.fields import Field
from pricing.kernels.rows import Floats

Range = tuple[float, float]
Fields = dict[str, Any]  # the numbers of a trade and a market, by name

_SLACK = 1e-12  # a point on an edge stays inside after a ratio is rounded


@dataclass(frozen=True)
class Ranges:
    """Ranges of trades. A name such as `strike_over_spot` ties a field to an earlier one: a wedge, not a box."""

    bounds: Mapping[str, Range]

    def fields(self, unit: Floats) -> Fields:
        """The fields at points of the unit cube, which has one line for each range."""
        fields: Fields = {}
        for (name, (low, high)), line in zip(self.bounds.items(), unit, strict=True):
            field, _, tied_to = name.partition("_over_")
            fields[field] = (low + (high - low) * line) * fields.get(tied_to, 1.0)
        return fields

    def within(self, name: str, fields: Fields) -> NDArray[np.bool_]:
        field, _, tied_to = name.partition("_over_")
        low, high = self.bounds[name]
        with np.errstate(all="ignore"):
            low, high = (end * fields.get(tied_to, 1.0) for end in (low - _SLACK * abs(low), high + _SLACK * abs(high)))
        return (fields[field] >= np.minimum(low, high)) & (fields[field] <= np.maximum(low, high))

    def contains(self, fields: Fields) -> NDArray[np.bool_]:
        return np.all(np.broadcast_arrays(*(self.within(name, fields) for name in self.bounds)), axis=0)

    def uniform(self, count: int, seed: int) -> Fields:
        return self.fields(np.random.default_rng(seed).random((len(self.bounds), count)))

    def at(self, unit: Floats, kind: Field, csa: Field) -> tuple[European, Market]:
        return trade_and_market(self.fields(unit) | {"kind": kind, "csa": csa})

    def draw(self, count: int, seed: int, kind: Field = "call", csa: Field = "zero") -> tuple[European, Market]:
        return trade_and_market(self.uniform(count, seed) | {"kind": kind, "csa": csa})


def trade_and_market(fields: Fields, make: Callable[..., Any] = European) -> tuple[Any, Market]:
    terms = {name: value for name, value in fields.items() if name not in Market.FIELDS}
    return make(**terms), Market(**{name: fields[name] for name in fields if name not in terms})


# Table 1 of du Plooy and Venter (2021).
TABLE_1 = Ranges(
    {
        "spot": (10_000.0, 150_000.0),
        "strike_over_spot": (0.6, 1.4),
        "expiry": (7 / 365, 3.5),
        "repo": (0.03, 0.35),
        "collateral_over_repo": (0.6, 0.8),
        "funding_over_repo": (1.2, 1.4),
        "vol": (0.02, 0.8),
    }
)


def sobol_points(dimensions: int, count: int, seed: int) -> Floats:
    """Scrambled Sobol points in the unit cube, one line for each dimension."""
    from scipy.stats import qmc  # slow to import, and pricing does not need it

    return qmc.Sobol(dimensions, rng=seed).random_base2(math.ceil(math.log2(count)))[:count].T.copy()


def edge_dense_points(dimensions: int, count: int, seed: int) -> Floats:
    """Sobol points with Chebyshev's density: a least-squares fit is otherwise worst at the edges."""
    return (1 - np.cos(np.pi * sobol_points(dimensions, count, seed))) / 2
