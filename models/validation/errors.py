"""Price errors over a domain: their size, where they lie, and the worst that a search can find."""

from collections.abc import Callable

import numpy as np
from scipy.stats import binned_statistic_2d

from models.records import Record
from models.validation.domain import SCALING, Domain, Points
from models.validation.products import EUROPEAN
from models.validation.subject import Comparison, Subject
from pricing import ClosedForm
from pricing.kernels.rows import Floats

SMALLEST_VEGA = 0.01  # as a share of strike: below it, a price says little about vol
WORST_TRADES = 50

_TABLE_BINS, _MAP_BINS = 5, 24
_CELLS = 4  # along each range
_CLIMBERS = 32
_RADII = np.geomspace(0.1, 1e-5, 48)
_FEW_RADII = _RADII[:24:2]  # for a small budget: each step is a call, which costs a simulation its tables of draws
_SMALL_BUDGET = 1_024


def summary(sizes: Floats) -> Record:
    if not sizes.size:
        return {"rows": 0}
    return {
        "rows": sizes.size,
        "rmse": np.sqrt(np.mean(sizes**2)),
        "p999": np.quantile(sizes, 0.999),
        "worst": sizes.max(),
    }


def error_sizes(subject: Subject, found: Comparison) -> Record:
    """Of the model's own rows, since a fallback's would flatter it."""
    found = found[found.own & np.isfinite(found.error)]
    size, points = found.size, found.points
    sizes = {"strike": summary(size), "currency": summary(size * points.strike)}
    if subject.domain.product is EUROPEAN:
        (vega,) = subject.gather(points, lambda *row: ClosedForm().greeks(*row).vega, 1) / points.strike
        sizes["vol_points"] = summary(100 * size[vega > SMALLEST_VEGA] / vega[vega > SMALLEST_VEGA])
    if not size.size:
        return {"sizes": sizes}
    return {"sizes": sizes, "table": _binned(points, size, _TABLE_BINS), "map": _binned(points, size, _MAP_BINS)}


def _binned(points: Points, size: Floats, bins: int) -> Record:
    """A line for each range of strike over spot, even in its logarithm, and a column for each range of expiry."""
    place = np.log(points.strike / points.fields["spot"]).round(12), points.fields["expiry"]
    mean_square, moneyness, expiry, cell = binned_statistic_2d(*place, size**2, "mean", bins, expand_binnumbers=True)
    worst = np.full((bins, bins), np.nan)
    np.fmax.at(worst, tuple(cell - 1), size)
    return {"moneyness": np.exp(moneyness), "expiry": expiry, "rmse": np.sqrt(mean_square), "worst": worst}


def worst_apart(domain: Domain, found: Comparison, count: int) -> Comparison:
    """The worst points, with no two in one cell of a coarse grid. Prices that are not finite come first."""
    rank = np.where(np.isnan(found.price), np.inf, found.size)
    found = found[np.argsort(-rank, kind="stable")[: 1_000 * count]]
    lines = [field not in SCALING for field in (*domain.range_names, "variant")]
    cells = np.minimum(domain.place(found.points)[lines] * _CELLS, _CELLS - 1).astype(int)
    return found[np.sort(np.unique(cells, axis=1, return_index=True)[1])[:count]]


def search(
    subject: Subject, found: Comparison, budget: int, seed: int, progress: Callable[[float], None]
) -> Comparison:
    """Climbs from the worst samples by random steps that shrink. It needs no gradient, and never leaves the cube."""
    domain, rng = subject.domain, np.random.default_rng([seed, 1])
    radii = _FEW_RADII if budget < _SMALL_BUDGET else _RADII
    peaks = worst_apart(domain, found, min(_CLIMBERS, max(budget // len(radii) // 8, 1)))
    climbers = np.arange(len(peaks.points))
    tries = max(budget // len(radii) // len(climbers), 4)
    for step, radius in enumerate(radii):
        progress(step / len(radii))
        best = domain.place(peaks.points)
        shape = (*best.shape, tries)
        # Some tries move few coordinates, and some far or near, which follows ridges and edges.
        moves = radius * rng.lognormal(size=shape[1:]) * rng.normal(size=shape) * (rng.random(shape) < 0.6)
        moves[-1] = 0
        tried = subject.compare(domain.at((best[:, :, None] + moves).clip(0, 1).reshape(len(best), -1)))
        top = climbers * tries + tried.size.reshape(shape[1:]).argmax(axis=1)
        peaks = (peaks + tried)[np.where(tried.size[top] > peaks.size, len(climbers) + top, climbers)]
    return peaks


def worst_trades(domain: Domain, found: Comparison) -> list[Record]:
    worst = worst_apart(domain, found, WORST_TRADES)
    return [worst.row(domain, row) for row in np.flatnonzero((worst.size > 0) | np.isnan(worst.price))]


def spread_coverage(subject: Subject, found: Comparison) -> Record:
    """How often the error lies within the members' spread. Rows on which all members agree are left out."""
    found, members = found[found.own], subject.model.pricer.members()
    points = found.points
    prices = subject.gather(points, lambda *row: [member.price(*row).price for member in members], len(members))
    rows = np.ptp(prices, axis=0) > 0
    prices, error, reference = prices[:, rows], (found.size * points.strike)[rows], found.reference[rows]
    deviation = prices.std(axis=0, ddof=1)
    covered = {
        "Two standard errors of the mean": error <= 2 * deviation / np.sqrt(len(members)),
        "One standard deviation": error <= deviation,
        "Two standard deviations": error <= 2 * deviation,
        "Lowest to highest member": (prices.min(axis=0) <= reference) & (reference <= prices.max(axis=0)),
    }
    return {"rows": rows.sum(), "covered": {name: mask.mean() if mask.size else None for name, mask in covered.items()}}
