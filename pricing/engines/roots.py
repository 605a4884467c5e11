"""Roots of many rising functions at once, where each evaluation is a call to an engine."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pricing.kernels.rows import Floats

_MOST_STEPS = 80


class Roots(NamedTuple):
    at: Floats  # the last point tried: an end of the range, if the root lies beyond it
    miss: Floats
    slope: Floats


@np.errstate(divide="ignore", invalid="ignore")
def rising_roots(
    miss: Callable[[Floats, NDArray[np.int64]], Floats], start: Floats, slope: Any, ends: Any, close: Any
) -> Roots:
    """Secant steps inside a bracket, until each `miss(x, rows)` is `close` to 0. A miss of NaN counts as too high.

    SciPy's bracketing solvers take no start and slope, and so need about three times the evaluations.
    """
    at, slopes, low, high, close = (np.broadcast_to(x, start.shape).astype(float) for x in (start, slope, *ends, close))
    misses, rows = np.full(len(at), np.nan), np.arange(len(at))
    before, (low_is_open, high_is_open) = at.copy(), np.ones((2, len(at)), bool)
    for step in range(_MOST_STEPS):
        if not rows.size:
            break
        x, earlier = at[rows], misses[rows]
        misses[rows] = found = miss(x, rows)
        secant = (found - earlier) / (x - before[rows])
        slopes[rows], before[rows] = np.where(secant > 0, secant, slopes[rows]), x
        under, over = rows[found < 0], rows[~(found < 0)]
        low[under], low_is_open[under], high[over], high_is_open[over] = at[under], False, at[over], False
        moving = ~(np.abs(found) <= close[rows]) & (high[rows] - low[rows] > 1e-11 * (1 + np.abs(x)))
        rows, aim = rows[moving], (x - found / slopes[rows])[moving]
        floor, cap = low[rows], high[rows]
        # An end is tried once, when a step would pass it. Where secants creep, every other step halves the bracket.
        fits = ((aim > floor) | low_is_open[rows]) & ((aim < cap) | high_is_open[rows]) & (aim == aim)
        at[rows] = np.where(fits & (step < 8 or step % 2 == 0), aim.clip(floor, cap), (floor + cap) / 2)
    return Roots(before, misses, slopes)
