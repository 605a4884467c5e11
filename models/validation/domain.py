"""The trades that a model is signed off for, and points that cover them."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import exprel

from models.records import Record
from models.sampling import Fields, Range, Ranges, sobol_points, trade_and_market
from models.validation.products import Product
from pricing import Market
from pricing.kernels.rows import Floats

USUAL_FIXINGS = (1, 2, 4, 12, 24, 52, 252)
SCALING = ("spot", "collateral", "funding")  # they do little but scale a price

# The ends of each field's range may depend on the fields before it.
_ORDER = ("spot", "expiry", "dividend", "repo", "collateral", "funding", "vol", "fixings", "strike", "threshold")
_BY_LOGARITHM = ("spot", "strike", "fixings")
_POINTS_PER_EDGE_POINT = 16
_SPREAD_FIXINGS = 5
_SLACK = 1e-12  # a point on an edge stays inside after a ratio is rounded


@dataclass(frozen=True)
class Points:
    """Trades as plain numbers. `variant` is a position in the domain's pairs of kind and CSA."""

    fields: Fields
    variant: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.variant)

    def __getitem__(self, rows: Any) -> "Points":
        return Points({name: line[rows] for name, line in self.fields.items()}, self.variant[rows])

    def __add__(self, other: "Points") -> "Points":
        fields = {name: np.append(line, other.fields[name]) for name, line in self.fields.items()}
        return Points(fields, np.append(self.variant, other.variant))

    def moved(self, **fields: Floats) -> "Points":
        return Points(self.fields | fields, self.variant)

    @property
    def strike(self) -> Floats:
        return self.fields["strike"]


# From a field's name, its values, their ends and the fields before it, to the values that it takes.
Choice = Callable[[str, Floats, tuple[Floats, Floats], Fields], Floats]


@dataclass(frozen=True)
class Domain:
    """`limits` cut the ranges as a network's manifest does: by `total_vol`, `growth` and `log_moneyness`."""

    product: Product
    ranges: Ranges
    kinds: tuple[str, ...]
    csas: tuple[str | float, ...]
    limits: Mapping[str, Range] = dataclasses.field(default_factory=dict)
    source: str = "the default, as the model declares none"

    @property
    def variants(self) -> list[tuple[str, str | float]]:
        return list(itertools.product(self.kinds, self.csas))

    @property
    def range_names(self) -> dict[str, str]:
        """Each field's range, such as `strike_over_spot` for `strike`, in the order of the unit cube's lines."""
        names = {name.partition("_over_")[0]: name for name in self.ranges.bounds}
        return {field: names[field] for field in _ORDER if field in names}

    @property
    def fixing_counts(self) -> Floats:
        """The usual counts and a few others. Each costs the reference a table of draws, so it is spared the rest."""
        low, high = self.ranges.bounds["fixings"]
        counts = np.union1d(USUAL_FIXINGS, np.geomspace(low, high, _SPREAD_FIXINGS).round())
        return counts[(low <= counts) & (counts <= high)]

    def ends(self, field: str, fields: Fields) -> tuple[Floats, Floats]:
        name = self.range_names[field]
        ends = [end * fields.get(name.partition("_over_")[2], 1.0) for end in self.ranges.bounds[name]]
        low, high = np.minimum(*ends), np.maximum(*ends)
        least, most = self._limit(field, fields)
        return np.maximum(low, least), np.minimum(high, most)

    def _limit(self, field: str, fields: Fields) -> Any:
        # A little inside, so that rounding does not hand the edge to a fallback.
        limits = {name: np.array(ends) * (1 - 1e-9) for name, ends in self.limits.items()}
        if field == "vol" and "total_vol" in limits:
            return [end / np.sqrt(fields["expiry"]) for end in limits["total_vol"]]
        if field == "repo" and "growth" in limits:
            return [fields["dividend"] + end / fields["expiry"] for end in limits["growth"]]
        if field == "strike" and "log_moneyness" in limits:
            return [forward_of(fields) * np.exp(-end) for end in limits["log_moneyness"][::-1]]
        return -np.inf, np.inf

    def contains(self, fields: Fields) -> NDArray[np.bool_]:
        inside = np.ones(len(fields["strike"]), bool)
        for field in self.range_names:
            low, high = self.ends(field, fields)
            inside &= (low - _SLACK * abs(low) <= fields[field]) & (fields[field] <= high + _SLACK * abs(high))
        return inside

    def at(self, unit: Floats, choose: Choice | None = None) -> Points:
        """The cube has a line for each range, and a last one that picks the variant."""
        fields: Fields = {}
        for field, line in zip(self.range_names, unit[:-1], strict=True):
            low, high = ends = self.ends(field, fields)
            value = low * (high / low) ** line if _by_logarithm(field, low) else low + (high - low) * line
            value = np.where(line == 1, high, value.clip(low, high))
            if field == "fixings":
                value = self.fixing_counts[np.abs(np.log(value[:, None] / self.fixing_counts)).argmin(axis=1)]
            fields[field] = choose(field, value, ends, fields) if choose else value
        variant = np.minimum(unit[-1] * len(self.variants), len(self.variants) - 1).astype(np.int64)
        return Points(fields, variant)

    def place(self, points: Points) -> Floats:
        """Where the points lie in the cube."""
        lines = []
        for field in self.range_names:
            value, (low, high) = points.fields[field], self.ends(field, points.fields)
            if _by_logarithm(field, low):
                value, low, high = np.log(value), np.log(low), np.log(high)
            lines.append((value - low) / np.where(high > low, high - low, 1.0))
        return np.array([*lines, (points.variant + 0.5) / len(self.variants)]).clip(0, 1)

    def cover(self, count: int, seed: int) -> Floats:
        """`count` Sobol points; then more on faces and edges; then corners."""
        sides, rng = len(self.range_names), np.random.default_rng(seed)
        edges = rng.random((sides + 1, count // _POINTS_PER_EDGE_POINT))
        edges[:-1] = np.where(rng.random(edges[:-1].shape) < rng.random(edges.shape[1]), edges[:-1].round(), edges[:-1])
        return np.hstack([sobol_points(sides + 1, count, seed), edges, self._corners(count)])

    def _corners(self, count: int) -> Floats:
        """Each has the middle strike too, where time value is largest.

        If they outnumber the Sobol points, only the least discounted are kept, each with one variant.
        """
        levels = {field: [0.0, 0.5, 1.0] if field == "strike" else [0.0, 1.0] for field in self.range_names}
        levels |= {field: [0.0] for field, name in self.range_names.items() if not np.ptp(self.ranges.bounds[name])}
        variants = (np.arange(len(self.variants)) + 0.5) / len(self.variants)
        if np.prod([*map(len, levels.values()), len(variants)]) <= count:
            return np.array(list(itertools.product(*levels.values(), variants))).T
        corners = np.array(list(itertools.product(*(levels | dict.fromkeys(SCALING, (0.0,))).values()))).T
        return np.vstack([corners, np.random.default_rng(0).choice(variants, corners.shape[1])])

    def build(self, fields: Fields, kind: Any, csa: Any) -> tuple[Any, Market]:
        return trade_and_market(fields | {"kind": kind, "csa": csa}, self.product.make)

    def row(self, points: Points, position: int | np.intp) -> Record:
        """One trade, with the columns of a book."""
        kind, csa = self.variants[points.variant[position]]
        names = dict.fromkeys(["spot", "strike", *points.fields])
        return {"kind": kind, "csa": csa, **{name: float(points.fields[name][position]) for name in names}}

    def record(self) -> Record:
        return {
            "product": self.product.name,
            "kinds": self.kinds,
            "csas": self.csas,
            "ranges": dict(self.ranges.bounds),
            "limits": dict(self.limits),
            "source": self.source,
        }


def forward_of(fields: Fields) -> Floats:
    """The forward of the spot at expiry, or of its average over even fixings."""
    growth = (fields["repo"] - fields["dividend"]) * fields["expiry"]
    first = growth / fields.get("fixings", 1.0)
    return fields["spot"] * np.exp(first) * (exprel(growth) / exprel(first))


def _by_logarithm(field: str, low: Floats) -> bool:
    return field in _BY_LOGARITHM and bool(np.all(low > 0))
