"""Total variance as cubic pieces in k = ln(strike / forward), linear in time between smiles.

`origins[smile, piece]` is where a piece starts, and `cubics[smile, piece]` its four powers of k - origin. Piece 0 is
the left wing. For lookups, each smile is padded to one length by repeating its right wing.
"""

import math
from typing import Any

from pricing.kernels.compiler import inline, kernel, stage
from pricing.kernels.elementary import TINY, at_least, log_ratio
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.rows import BLOCK, Block, Floats, lanes
from pricing.kernels.threads import threaded

_SOONEST = 1e-100
_LANES = lanes("time", "k", "weight")
_PLACES = lanes("start", "smile", "early", "late", dtype=int)
_SAMPLES = 6  # intervals along k, and along time, in each look at a cell
_LOOKS = 5
_SAFE = 0.15  # a density ratio that a closer look could not bring to 0


@inline
def _narrow(count: int, knots: Floats, length: int, points: Floats, found: Any) -> None:
    """Moves each place on to the last of the next `length` knots that is at most its point. Lanes go in step."""
    while length > 1:
        half = length >> 1
        for i in range(count):
            found[i] += half * (knots[found[i] + half] <= points[i])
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


def density_ratio(k: Any, w: Any, slope: Any, bend: Any) -> Any:
    """Durrleman's g: the density, over that of a flat smile with the same total variance w."""
    return (1 - k * slope / (2 * w)) ** 2 - slope * slope * (0.25 / w + 0.0625) + bend / 2


_density_ratio = inline(density_ratio)


@inline
def _shape(cubic: Floats, x: float) -> tuple[float, float, float]:
    """The value and two derivatives."""
    return _value(cubic, 0, x), cubic[1] + x * (2 * cubic[2] + 3 * x * cubic[3]), 2 * cubic[2] + 6 * x * cubic[3]


@inline
def _around(best: float, low: float, high: float) -> tuple[float, float]:
    step = (high - low) / _SAMPLES
    return max(best - step, low), min(best + step, high)


@inline
def _least_density(early: Floats, late: Floats, shift: float, origin: float, low: float, high: float) -> Any:
    """The least ratio in a cell, its k, and the later smile's weight. Time is sampled evenly in 1 / w, since the
    ratio's one convex term is a parabola in that.
    """
    least, where, weight, share, sooner, later = math.inf, low, 0.0, 0.0, 0.0, 1.0
    for _ in range(_LOOKS):
        for i in range(_SAMPLES + 1):
            k = low + (high - low) * (i / _SAMPLES)
            (w, slope, bend), (w2, slope2, bend2) = _shape(early, k - origin), _shape(late, k - origin + shift)
            for j in range(_SAMPLES + 1):
                s = sooner + (later - sooner) * (j / _SAMPLES)
                a = s * w / (s * w + (1 - s) * w2)
                g = _density_ratio(k, w + a * (w2 - w), slope + a * (slope2 - slope), bend + a * (bend2 - bend))
                if g < least:
                    least, where, weight, share = g, k, a, s
        if least > _SAFE:
            break
        (low, high), (sooner, later) = _around(where, low, high), _around(share, sooner, later)
    return least, where, weight


@kernel
def least_densities(origins: Floats, cubics: Floats, pieces: Any, ends: Floats, out: Floats) -> None:
    """A cell is a range of k in which two successive smiles are one piece each. Its results fill a column of `out`."""
    for cell in range(out.shape[1]):
        early, late = pieces[0, cell], pieces[1, cell]
        out[0, cell], out[1, cell], out[2, cell] = _least_density(
            cubics[early], cubics[late], origins[early] - origins[late], origins[early], ends[0, cell], ends[1, cell]
        )
