"""Price errors over a domain: their size, where they lie, and the worst that a search can find."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binned_statistic_2d

from bench.experiments.records import Record
from bench.products import EUROPEAN
from bench.validation.domain import Points
from bench.validation.subject import Comparison, Subject
from pricing import ClosedForm
from pricing.kernels.rows import Floats

SMALLEST_VEGA = 0.01  # as a share of strike: below it, a price says little about vol
WORST_TRADES = 50

_TABLE_BINS, _MAP_BINS = 5, 24
_CELLS = 4  # along each range
_SCALING_LINES = (0, 4, 5)  # spot and the two discount rates only scale a price
_CLIMBERS = 32
_STEPS = 48
_WIDEST_STEP, _NARROWEST_STEP = 0.1, 1e-5


def summary(sizes: Floats) -> Record:
    if not sizes.size:
        return {"rows": 0}
    return {
        "rows": sizes.size,
        "rmse": np.sqrt(np.mean(sizes**2)),
        "p999": np.quantile(sizes, 0.999),
        "worst": sizes.max(),
    }


def error_sizes(subject: Subject, points: Points, found: Comparison) -> Record:
    own = found.answer.own & np.isfinite(found.error)
    size, points = found.size[own], points[own]
    sizes = {"strike": summary(size), "currency": summary(size * points.strike)}
    if subject.domain.product is EUROPEAN:
        (vega,) = subject.gather(points, lambda *row: ClosedForm().greeks(*row).vega, 1) / points.strike
        sizes["vol_points"] = summary(100 * size[vega > SMALLEST_VEGA] / vega[vega > SMALLEST_VEGA])
    if not own.any():
        return {"sizes": sizes}
    return {"sizes": sizes, "table": _binned(points, size, _TABLE_BINS), "map": _binned(points, size, _MAP_BINS)}


def _binned(points: Points, size: Floats, bins: int) -> Record:
    """A line for each range of strike over spot, and a column for each range of expiry."""
    place = (points.strike / points.fields["spot"]).round(12), points.fields["expiry"]
    mean_square, moneyness, expiry, cell = binned_statistic_2d(*place, size**2, "mean", bins, expand_binnumbers=True)
    worst = np.full((bins, bins), np.nan)
    np.fmax.at(worst, tuple(cell - 1), size)
    return {"moneyness": moneyness, "expiry": expiry, "rmse": np.sqrt(mean_square), "worst": worst}


def worst_apart(unit: Floats, found: Comparison, count: int) -> NDArray[np.int64]:
    """The worst points, with no two in one cell of a coarse grid. Prices that are not finite come first."""
    rank = np.where(np.isnan(found.answer.price), np.inf, found.size)
    order = np.argsort(-rank, kind="stable")[: 1_000 * count]
    cells = np.minimum(np.delete(unit[:, order], _SCALING_LINES, axis=0) * _CELLS, _CELLS - 1).astype(int)
    return order[np.sort(np.unique(cells, axis=1, return_index=True)[1])][:count]


def search(
    subject: Subject, unit: Floats, found: Comparison, budget: int, seed: int, progress: Callable[[float], None]
) -> Floats:
    """Climbs from the worst samples by random steps that shrink. It needs no gradient, and never leaves the cube."""
    starts = worst_apart(unit, found, min(_CLIMBERS, max(budget // _STEPS // 8, 1)))
    best, height, rng = unit[:, starts], found.size[starts], np.random.default_rng([seed, 1])
    tries, climbers = max(budget // _STEPS // len(starts), 4), np.arange(len(starts))
    for step, radius in enumerate(np.geomspace(_WIDEST_STEP, _NARROWEST_STEP, _STEPS)):
        progress(step / _STEPS)
        shape = (len(unit), len(starts), tries)
        # Some tries move few coordinates, and some far or near, which follows ridges and edges.
        moves = radius * rng.lognormal(size=shape[1:]) * rng.normal(size=shape) * (rng.random(shape) < 0.6)
        moves[-1] = 0
        tried = (best[:, :, None] + moves).clip(0, 1)
        heights = subject.compare(subject.domain.at(tried.reshape(len(unit), -1))).size.reshape(shape[1:])
        top = heights.argmax(axis=1)
        best = np.where(heights[climbers, top] > height, tried[:, climbers, top], best)
        height = np.maximum(height, heights[climbers, top])
    return best


def worst_trades(subject: Subject, unit: Floats, found: Comparison) -> list[Record]:
    points = subject.domain.at(unit)
    return [
        subject.domain.row(points, row)
        | {"model_price": found.answer.price[row], "reference_price": found.reference[row], "error": found.error[row]}
        for row in worst_apart(unit, found, WORST_TRADES)
        if found.size[row] > 0 or np.isnan(found.answer.price[row])
    ]


def spread_coverage(subject: Subject, points: Points, found: Comparison) -> Record:
    """How often the error lies within the members' spread. Rows on which all members agree are left out."""
    members = subject.model.pricer.members()
    prices = subject.gather(points, lambda *row: [member.price(*row).price for member in members], len(members))
    rows = found.answer.own & (np.ptp(prices, axis=0) > 0)
    prices, error, reference = prices[:, rows], (found.size * points.strike)[rows], found.reference[rows]
    deviation = prices.std(axis=0, ddof=1)
    covered = {
        "Two standard errors of the mean": error <= 2 * deviation / np.sqrt(len(members)),
        "One standard deviation": error <= deviation,
        "Two standard deviations": error <= 2 * deviation,
        "Lowest to highest member": (prices.min(axis=0) <= reference) & (reference <= prices.max(axis=0)),
    }
    return {"rows": rows.sum(), "covered": {name: mask.mean() if mask.size else None for name, mask in covered.items()}}
