"""Looks for the worst error, starting from the worst samples."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from models.domain import Domain, Points
from models.validation.comparison import Comparison
from pricing.kernels.rows import Floats

_CELLS = 4  # along each range
_CLIMBERS = 32
_RADII = np.geomspace(0.1, 1e-5, 48)
_FEW_RADII = _RADII[:24:2]  # for a small budget: each step is a call, which costs a simulation its tables of draws
_SMALL_BUDGET = 1_024
_LEAST_TRIES = 4
LEAST_BUDGET = _LEAST_TRIES * len(_FEW_RADII)  # a search keeps within any budget from this up


def worst_apart(domain: Domain, found: Comparison, count: int) -> Comparison:
    """The worst points, with no two in one cell of a coarse grid. Values that are not finite come first."""
    rank = np.where(np.isnan(found.value), np.inf, found.size)
    return found[rows_apart(domain, found.points, rank, count)]


def rows_apart(domain: Domain, points: Points, rank: Floats, count: int) -> NDArray[np.intp]:
    rows = np.argsort(-rank, kind="stable")[: 1_000 * count]
    lines = [name not in domain.MINOR for name in (*domain.names, "variant")]
    cells = np.minimum(domain.place(points[rows])[lines] * _CELLS, _CELLS - 1).astype(int)
    return rows[np.sort(np.unique(cells, axis=1, return_index=True)[1])[:count]]


def search(
    domain: Domain,
    compare: Callable[[Points], Comparison],
    found: Comparison,
    budget: int,
    seed: int,
    progress: Callable[[float], None] = lambda _: None,
) -> Comparison:
    """Climbs from the worst samples by random steps that shrink. It needs no gradient, and never leaves the cube."""
    rng = np.random.default_rng([seed, 1])
    radii = _FEW_RADII if budget < _SMALL_BUDGET else _RADII
    peaks = worst_apart(domain, found, min(_CLIMBERS, max(budget // len(radii) // 8, 1)))
    climbers = np.arange(len(peaks.points))
    tries = max(budget // len(radii) // len(climbers), _LEAST_TRIES)
    for step, radius in enumerate(radii):
        progress(step / len(radii))
        best = domain.place(peaks.points)
        shape = (*best.shape, tries)
        # Some tries move few coordinates, and some far or near, which follows ridges and edges.
        moves = radius * rng.lognormal(size=shape[1:]) * rng.normal(size=shape) * (rng.random(shape) < 0.6)
        moves[-1] = 0
        moves[:-1] = [domain.tied(name, lines) for name, lines in zip(domain.names, moves[:-1], strict=True)]
        tried = compare(domain.at((best[:, :, None] + moves).clip(0, 1).reshape(len(best), -1)))
        top = climbers * tries + tried.size.reshape(shape[1:]).argmax(axis=1)
        peaks = (peaks + tried)[np.where(tried.size[top] > peaks.size, len(climbers) + top, climbers)]
    return peaks
