"""Total variance as cubic pieces in k = ln(strike / forward), linear in time between smiles.

`origins[smile, piece]` is where a piece starts, and `cubics[smile, piece]` its four powers of k - origin. Piece 0 is
the left wing. For lookups, each smile is padded to one length by repeating its right wing.
"""

import math
from typing import Any

import numpy as np

from pricing.kernels.compiler import inline, kernel, stage
from pricing.kernels.elementary import TINY, at_least, log_ratio
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.rows import BLOCK, Block, Floats, lanes
from pricing.kernels.threads import threaded

_SOONEST = 1e-100
_LANES = lanes("time", "k", "weight")
_PLACES = lanes("start", "smile", "early", "late", dtype=int)
_STRIKES, _HALVINGS = 16, 8  # steps across a cell, and halvings of one at a dip
_TIMES, _LOOKS = 8, 3  # likewise between two smiles
_SAFE = 0.1  # a density ratio that a closer look could not bring to 0

Least = tuple[float, float, float]  # a density ratio, its k, and the later smile's weight


@inline
def _narrow(count: int, knots: Floats, length: int, points: Floats, found: Any) -> None:
    """Moves each place on to the last of the next `length` knots that is at most its point. Lanes go in step."""
    while length > 1:
        half = length >> 1
        for i in range(count):
            found[i] += half * (knots[np.uintp(found[i] + half)] <= points[i])  # unsigned: no check for wrapping
        length -= half


@inline
def _value(cubics: Floats, place: int, x: float) -> float:
    first = 4 * place
    return fma(fma(fma(cubics[first + 3], x, cubics[first + 2]), x, cubics[first + 1]), x, cubics[first])


@stage
def _block(count: int, surface: Any, expiry: Floats, strike: Floats, rows: Block, at: Block, out: Floats) -> None:
    spot, starts, growths, rates, times, origins, cubics = surface
    width = len(origins) // len(times)
    for i in range(count):
        rows.time[i], rows.k[i] = at_least(expiry[i], _SOONEST), log_ratio(at_least(strike[i], TINY), spot)
        at.start[i] = at.smile[i] = 0
    _narrow(count, starts, len(starts), rows.time, at.start)
    _narrow(count, times, len(times) - 1, rows.time, at.smile)
    for i in range(count):
        start, smile, time = at.start[i], at.smile[i], rows.time[i]
        rows.k[i] -= fma(rates[start], time - starts[start], growths[start])
        rows.weight[i] = (time - times[smile]) / (times[smile + 1] - times[smile])
        at.early[i], at.late[i] = smile * width, (smile + 1) * width
    _narrow(count, origins, width, rows.k, at.early)
    _narrow(count, origins, width, rows.k, at.late)
    for i in range(count):
        early = _value(cubics, at.early[i], rows.k[i] - origins[at.early[i]])
        late = _value(cubics, at.late[i], rows.k[i] - origins[at.late[i]])
        rows.k[i] = fma(rows.weight[i], late - early, early)
    for i in range(count):
        is_valid = (expiry[i] >= 0.0) & (strike[i] >= 0.0)
        out[i] = math.sqrt(rows.k[i] / rows.time[i]) if is_valid else math.nan


@threaded(grain=BLOCK, worth_threads=2_000)
def fitted_vols(first: int, last: int, surface: Any, at: tuple[Floats, Floats], out: Floats) -> bool:
    """`surface` has spot; each carry segment's start, ln(forward / spot) there and rate; and the flattened smiles."""
    rows, places = on_stack(_LANES), on_stack(_PLACES)
    for start in range(first, last, BLOCK):
        _block(min(BLOCK, last - start), surface, at[0][start:], at[1][start:], rows, places, out[0, start:])
    return True


def density_terms(k: Any, w: Any, slope: Any, bend: Any) -> tuple[Any, Any]:
    """They sum to Durrleman's g: the density, over that of a flat smile with the same total variance w.

    What he squares is positive wherever there is no arbitrage. Its sign is kept, or a fit could settle on the far side.
    """
    lean = 1 - k * slope / (2 * w)
    return lean * abs(lean), bend / 2 - slope * slope * (0.25 / w + 0.0625)


_density_terms = inline(density_terms)


@inline
def _shape(cubic: Floats, x: float) -> tuple[float, float, float]:
    """The value and two derivatives."""
    return _value(cubic, 0, x), cubic[1] + x * (2 * cubic[2] + 3 * x * cubic[3]), 2 * cubic[2] + 6 * x * cubic[3]


@inline
def _lower(first: Least, second: Least) -> Least:
    return second if second[0] < first[0] else first


@stage
def _least_in_time(smiles: Any, k: float) -> Least:
    """Between two smiles the first term is monotone and the second concave, so their ends bound the ratio.

    Where that is not enough, time is sampled evenly in 1 / w, in which the first term is a parabola.
    """
    early, early_origin, late, late_origin = smiles
    (w, slope, bend), (w2, slope2, bend2) = _shape(early, k - early_origin), _shape(late, k - late_origin)
    (first, second), (first2, second2) = _density_terms(k, w, slope, bend), _density_terms(k, w2, slope2, bend2)
    least, weight, share = _lower((first + second, 0.0, 0.0), (first2 + second2, 1.0, 1.0))
    low, high = 0.0, 1.0
    for _ in range(0 if min(first, first2) + min(second, second2) > _SAFE else _LOOKS):
        step = (high - low) / _TIMES
        for j in range(1, _TIMES):
            s = low + step * j
            a = s * w / (s * w + (1 - s) * w2)
            one, two = _density_terms(k, w + a * (w2 - w), slope + a * (slope2 - slope), bend + a * (bend2 - bend))
            if one + two < least:
                least, weight, share = one + two, a, s
        low, high = max(share - step, 0.0), min(share + step, 1.0)
    return least, k, weight


@inline
def _bottom(smiles: Any, best: Least, step: float, low: float, high: float) -> Least:
    """Of the dip that lies within a step of `best`."""
    for _ in range(_HALVINGS):
        step, k = step / 2, best[1]
        best = _lower(best, _least_in_time(smiles, max(k - step, low)))
        best = _lower(best, _least_in_time(smiles, min(k + step, high)))
    return best


@kernel
def least_densities(origins: Floats, cubics: Floats, pieces: Any, ends: Floats, out: Floats) -> None:
    """A cell is a range of k in which two successive smiles are one piece each. Its column of `out` gets its Least.

    Every dip among the samples is followed down, unless it is too high and too shallow to reach 0.
    """
    for cell in range(out.shape[1]):
        early, late, low, high = pieces[0, cell], pieces[1, cell], ends[0, cell], ends[1, cell]
        smiles, step = (cubics[early], origins[early], cubics[late], origins[late]), (high - low) / _STRIKES
        best = before = here = _least_in_time(smiles, low)
        for i in range(1, _STRIKES + 2):
            after = _least_in_time(smiles, min(low + i * step, high))
            if here[0] <= min(before[0], after[0]):
                is_safe = here[0] - 2 * (max(before[0], after[0]) - here[0]) > _SAFE
                best = _lower(best, here if is_safe else _bottom(smiles, here, step, low, high))
            before, here = here, after
        out[0, cell], out[1, cell], out[2, cell] = best
