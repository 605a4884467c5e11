"""A step under local vol: ln(spot) moves by s z + c (z^2 - 1), less whatever keeps the forward exactly.

Each date has a table of s and c over spot. They give the step the variance and the skew that the diffusion has over it.
"""

import math

import numpy as np

from pricing.inputs.payoffs import Schedule, Terms, steps
from pricing.kernels.elementary import at_least, at_most, path_log
from pricing.kernels.intrinsics import fma
from pricing.kernels.paths import Move, StepRule, path_exp
from pricing.kernels.rows import Block, Floats, Record
from pricing.market.kernels.dupire import CELL_LINES, LEAST_RATIO, step_cells
from pricing.market.local_surface import LocalSurface
from pricing.market.martingale import per_spot

_NODES = 128
# A path that is y from the centre, in units of the table's width, is at y / (1 + |y|) among these.
_PLACES = np.linspace(-1, 1, _NODES + 4)[1:-1]
_DISTANCES = _PLACES / (1 - np.abs(_PLACES))
_HALF = (_NODES + 3) / 2
_WIDTH = 2.0  # deviations at the last date
_WIDEST = 5.0  # in ln(spot), so that no level overflows
_BLUR = 0.1  # of a step's variance
_MOST_BEND, _MOST_BEND_PER_DEVIATION = 0.2, 0.35
_MOST_VARIANCE = 25.0  # in one step


def _advance(date: Record, paths: Block, i: int, z: float) -> Move:
    before = paths.log_price[i]
    y = (before + paths.log_kept[i] - date.centre) * date.per_width
    place = at_most(at_least(fma(_HALF, y / (1.0 + abs(y)), _HALF - 2.0), 0.0), _NODES - 1.001)
    share, below = place - np.floor(place), np.uint32(np.int32(place))
    above = np.uint32(below + np.uint32(1))
    slope = fma(share, date.slopes[above] - date.slopes[below], date.slopes[below])
    bend = fma(share, date.bends[above] - date.bends[below], date.bends[below])
    room = fma(-2.0, bend, 1.0)
    drift = fma(0.5, path_log(room) - slope * slope / room, date.growth)
    after = paths.log_price[i] = fma(z, fma(bend, z, slope), before + drift)
    return Move(path_exp(after), after, before, abs(fma(bend, z, slope)))


STEP = StepRule(_advance, lanes=(("log_price", 0.0), ("log_kept", 0.0)))


def step_terms(local: LocalSurface, schedule: Schedule) -> Terms:
    """Rows with the same spot, dates and forwards share the work."""
    times, surface, rows = schedule.times, local.surface, schedule.times.shape[1]
    spots = np.broadcast_to(schedule.column("spot"), rows)
    log_forwards = np.broadcast_to(schedule.log_forwards, times.shape)
    vols = local.typical_vols(spots, times[-1])[0]
    widths = (_WIDTH * vols * np.sqrt(times[-1])).clip(1e-9, _WIDEST)
    growth, per_spots = steps(log_forwards), per_spot(surface, times)
    # Each table lies around the forward, net of the dividends that the surface expects.
    log_kept = np.log(surface.forward(times[-1] / 2) * per_spot(surface, times[-1] / 2))
    offsets = np.log(spots) + log_kept + np.vstack([np.full(rows, -math.log(surface.spot)), log_forwards])
    offsets[1:] += np.log(per_spots)
    tables, known = np.empty((2, *times.shape, _NODES)), {}
    for row in range(rows):
        lines = np.append(0.0, times[:, row]), offsets[:, row].copy()
        if (key := np.concatenate(lines).tobytes()) not in known:
            known[key] = _tables(local, *lines, widths[row] * _DISTANCES)
        tables[:, :, row] = known[key]
    return {
        "growth": growth,
        "tilt": vols * np.sqrt(steps(times)),
        "centre": log_forwards - growth + log_kept,
        "per_width": 1 / widths,
        "slopes": tables[0],
        "bends": tables[1],
    }


def _tables(local: LocalSurface, times: Floats, offsets: Floats, places: Floats) -> tuple[Floats, Floats]:
    """`places` are the nodes in ln(spot), with one more at each end."""
    sums, cells = np.zeros((2, len(times) - 1, _NODES)), np.ones((CELL_LINES, len(places)))
    step_cells(tuple(local.smiles), times, offsets, np.exp(places), cells, sums)
    # A step cannot keep out of a narrow gap in the density, as the diffusion does, so it must not meet the gap's vol.
    rise, ratio = _spread(places, _BLUR * sums[0], *sums)
    variance = np.minimum(rise / np.maximum(ratio, LEAST_RATIO), _MOST_VARIANCE)
    (expected,) = _spread(places, variance / 2, variance)
    (skew,) = _spread(places, variance / 2, variance * np.gradient(expected, places[1:-1], axis=1))
    most = np.minimum(_MOST_BEND, _MOST_BEND_PER_DEVIATION * np.sqrt(expected))
    bends = (skew / np.maximum(4 * expected, 1e-300)).clip(-most, most)
    return np.sqrt(np.maximum((1 - 2 * bends) * (expected + 2 * bends + np.log1p(-2 * bends)), 0.0)), bends


def _spread(places: Floats, variances: Floats, *tables: Floats) -> Floats:
    """What each table is expected to be after a martingale's move of this variance, by one implicit step."""
    from scipy.linalg.lapack import dgtsv

    down, up = -np.expm1(places[:-2] - places[1:-1]), np.expm1(places[2:] - places[1:-1])
    lower, upper = variances / (down * (down + up)), variances / (up * (down + up))
    lower[:, 0] = upper[:, -1] = 0.0
    bands = -lower.ravel()[1:], (1 + lower + upper).ravel(), -upper.ravel()[:-1]
    return dgtsv(*bands, np.reshape(tables, (len(tables), -1)).T)[3].T.reshape(len(tables), -1, _NODES)
