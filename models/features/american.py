"""American calls and puts on flat rates."""

from typing import Any

import numpy as np

from models.domain import Fields, Range, edge_dense_points
from models.features.base import FeatureMap
from models.features.trades import Trades, trade_and_market
from models.kernels.american import EXCESS, HEADS, LINES, RANGES, WIDTH, american_features
from models.problem import OUTSIDE, Features
from pricing import American, Auto, ExerciseBoundary, Runner
from pricing.engines.auto import needs_grid
from pricing.engines.batch import Batch
from pricing.engines.takes import Takes
from pricing.kernels.rows import Floats

# `rate` is the CSA's discount rate, and `yield` is that less (repo - dividend).
DOMAIN = Trades({name: Range(*ends, per="spot" * (name == "strike")) for name, ends in RANGES.items()})

_LABELS = ExerciseBoundary(tolerance=1e-8)
_CANDIDATES = 24  # for each sample


class AmericanMap(FeatureMap):
    """Calls are puts with rate and yield swapped, so only puts are trained on."""

    width = WIDTH
    heads = HEADS
    product = "american"
    make = American
    takes = Takes("This network", (American,), thresholds=True, dividends=True)

    def features(self, batch: Batch) -> Features:
        out = batch.run(american_features, len(LINES))
        offset, scale, floor, head = out[WIDTH:]
        if (on_grid := needs_grid(batch)) is not False:
            head[np.broadcast_to(on_grid, batch.count)] = OUTSIDE
        return Features(out[:WIDTH], offset, scale, head, floor=floor)

    def sample(self, head: str, count: int, seed: int) -> Fields:
        """Denser where more is at stake, at low vols, and at rates near zero, where the boundary moves fastest."""
        size, rng = _CANDIDATES * count, np.random.default_rng(seed)
        across, later, along, higher, richer = edge_dense_points(len(RANGES), size, seed)
        (lowest, highest), (kind, span) = RANGES["rate"], rng.random((2, size))
        later, along = np.where(span > 0.8, [np.cbrt(later), along**2 / 2], [later, along])  # where drift outruns vol
        if head in ("rate", "yield"):
            larger = highest * np.where(kind < 0.25, richer**3, richer)
            least = -np.minimum(larger, -lowest) if head == "rate" else 0.0
            smaller = least + (larger - least) * np.where(kind > 0.8, higher**3, higher)
            rate, dividend = (larger, smaller) if head == "rate" else (smaller, larger)
        else:
            dividend = lowest * np.sqrt(richer)
            share = higher if head == "between" else 2 * higher - 1
            rate = dividend * np.where(kind < 0.4, share**3, share)
        fields: Fields = {
            "strike": _spread("strike", across),
            "expiry": np.where(span < 0.15, _spread("expiry", later), np.interp(later, (0, 1), RANGES["expiry"])),
            "vol": _spread("vol", along),
            **dict.fromkeys(("repo", "collateral", "funding"), rate),
            "dividend": dividend,
        }
        fixed = {"spot": 1.0, "kind": "put", "csa": "full"}
        features = self.features_at(fields | fixed)
        cost = features.scale / fields["strike"]
        chance = cost**0.25 * (cost > 1e-10) * (features.head == self.heads.index(head))
        if head == "between":  # its kinks lie in a small part of its rows
            chance *= np.where(features.matrix[EXCESS] > -0.05, 25.0, 1.0)
        chosen = rng.permutation(rng.choice(size, count, replace=False, p=chance / chance.sum()))
        return {name: line[chosen] for name, line in fields.items()} | fixed

    def labels(self, fields: Fields, runner: Runner) -> Floats:
        return _LABELS.price(*trade_and_market(fields, American)).price

    def weights(self, fields: Fields, features: Features) -> Floats:
        """Nearly what each error would cost. Cheap ones count for a little more, which keeps the fit sane there."""
        cost = features.scale / fields["strike"]
        return (cost / cost.mean()) ** 0.8


AMERICAN = AmericanMap("american", DOMAIN, Auto())


def _spread(name: str, unit: Floats) -> Any:
    low, high = RANGES[name]
    return low * (high / low) ** unit
