"""Roots of many rising functions at once, by secant steps inside a bracket.

SciPy's bracketing solvers take no first slope, and cannot be called from a kernel.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pricing.kernels.compiler import inline, kernel
from pricing.kernels.elementary import at_least, at_most
from pricing.kernels.rows import Floats

MOST_TRIES = 80
_PATIENCE = 8  # tries; where secants creep after so many, every other step halves the bracket


class Search(NamedTuple):
    """An entry for each function. The root is sought from `first` to `last`, and lies between `low` and `high`."""

    at: Floats  # the next point to try; in the end, the root
    tried: Floats
    miss: Floats  # there
    slope: Floats
    first: Floats
    last: Floats
    low: Floats
    high: Floats
    close: Floats  # a miss that is small enough


@inline
def advance(search: Any, i: int, miss: float, tries: int, longest: float) -> bool:
    """Takes the miss at the point to try, and says whether to go on. A miss of NaN counts as too high."""
    at = search.at[i]
    if not tries:
        search.low[i], search.high[i] = -math.inf, math.inf
    else:
        secant = (miss - search.miss[i]) / (at - search.tried[i])
        search.slope[i] = secant if secant > 0.0 else search.slope[i]
    search.tried[i], search.miss[i] = at, miss
    search.low[i], search.high[i] = (at, search.high[i]) if miss < 0.0 else (search.low[i], at)
    floor, cap = at_least(search.low[i], search.first[i]), at_most(search.high[i], search.last[i])
    aim = at + at_most(at_least(-miss / search.slope[i], -longest), longest)
    is_close = abs(miss) <= search.close[i]
    if is_close or (search.low[i] < aim < search.high[i] and (tries < _PATIENCE or tries % 2 == 0)):
        search.at[i] = at_most(at_least(aim, floor), cap)
    else:
        search.at[i] = 0.5 * (floor + cap)
    return not is_close and cap - floor > 1e-11 * (1.0 + abs(at))


@kernel
def _advance_all(table: Floats, rows: NDArray[np.int64], misses: Floats, tries: int) -> int:
    """Moves the rows that go on to the front, and counts them."""
    search, count = Search(table[0], table[1], table[2], table[3], table[4], table[5], table[6], table[7], table[8]), 0
    for k in range(len(rows)):
        rows[count] = rows[k]
        count += advance(search, rows[k], misses[k], tries, math.inf)
    return count


def rising_roots(miss: Callable[[Floats, NDArray[np.int64]], Floats], rows: NDArray[np.int64], **start: Any) -> Search:
    """Of `miss(x, rows)` on these rows, given the Search's `at`, `slope`, `first`, `last` and `close`."""
    search = Search(*(table := np.zeros((len(Search._fields), len(start["at"])))))
    for name, values in start.items():
        getattr(search, name)[:] = values
    for tries in range(MOST_TRIES):
        if rows.size:
            rows = rows[: _advance_all(table, rows, miss(search.at[rows], rows), tries)]
    return search
