"""Dupire's local variance, (dw/dt) / g, over a step in time and the cells of a grid.

Where a density nearly touches 0, local variance has a spike that no grid resolves. So the rise in total variance w and
Durrleman's ratio g are averaged apart, and then divided. A grid's own differences of w give g's mean over a cell, and
each node then holds the chance that the surface gives to its cell, however rough the surface is within it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import TINY, at_least, at_most, exp_or_overflow, log_ratio
from pricing.kernels.interpolation import _segment
from pricing.kernels.intrinsics import fma
from pricing.kernels.rows import Floats
from pricing.market.kernels.smiles import density_terms

LEAST_RATIO = 1e-4  # below what any fit allows
MOST_LEVERAGE = 30.0  # of spot's vol to its martingale's, where dividends have left almost nothing

# A span's lines. Within one, k = ln(SCALE x spot / its growth + PAID), and w is linear in time between two smiles.
START, SCALE, PAID, PAID_TIMES, EARLY_TIME, LATE_TIME, EARLY_PIECE, LATE_PIECE, LAST_PIECE = range(9)
# Lines of the working space. The first holds minus the span, and the offset that the next six were filled for.
_KEY, _K, _PER_GAP, _EARLY, _LATE, _LEVERAGE, _PER_ROOT, _MIDDLE, RISE, RATIO = range(10)
CELL_LINES = 10

_CLOSEST = 1e-7  # in k; nearer nodes' differences are mostly rounding
_JUST_BEFORE = 1.0 - 2.0**-53
_density_terms = inline(density_terms)


class Smiles(NamedTuple):
    spans: Floats
    pieces: Floats  # a row for each: where it starts, and its cubic
    carry: Floats  # the segments of the surface's own repo less dividend


@inline
def span_at(spans: Floats, time: float) -> int:
    """The span, or a curve's segment, that holds the moment just before this time."""
    return _segment(spans[START], 0, spans.shape[1], time * _JUST_BEFORE)


@stage
def _smile(pieces: Floats, first: int, end: int, ks: Floats, out: Floats) -> None:
    """At rising k."""
    piece = np.uint64(first)
    for j in range(len(ks)):
        while piece + np.uint64(1) < end and pieces[piece + np.uint64(1), 0] <= ks[j]:
            piece += np.uint64(1)
        x = ks[j] - pieces[piece, 0]
        out[j] = fma(fma(fma(pieces[piece, 4], x, pieces[piece, 3]), x, pieces[piece, 2]), x, pieces[piece, 1])


@stage
def _place(smiles: Smiles, span: int, offset: float, levels: Floats, cells: Floats) -> None:
    spans, nodes = smiles.spans, len(levels)
    scale, paid = spans[SCALE, span] * exp_or_overflow(offset), spans[PAID, span]
    for j in range(nodes):
        spot = at_most(at_least(scale * levels[j], TINY), 1e300)
        cells[_K, j], cells[_PER_ROOT, j] = log_ratio(spot + paid, 1.0), 1.0 / math.sqrt(spot + paid)
        cells[_LEVERAGE, j] = at_most(1.0 + paid / spot, MOST_LEVERAGE) ** 2
    for j in range(nodes - 1):
        cells[_PER_GAP, j] = 1.0 / at_least(cells[_K, j + 1] - cells[_K, j], _CLOSEST)
    for side in range(2):
        first, end = int(spans[EARLY_PIECE + side, span]), int(spans[LATE_PIECE + side, span])
        _smile(smiles.pieces, first, end, cells[_K][:nodes], cells[_EARLY + side])


@stage
def fill_cells(smiles: Smiles, times: Any, offset: float, lift: float, levels: Floats, cells: Floats) -> None:
    """Each inner node's RISE and RATIO, between two times of one span, with every implied vol higher by `lift`.

    Spot at a node is its level times exp(offset), in units of the surface's spot and its growth. `cells` starts at 1.
    """
    (start, end), spans, nodes = times, smiles.spans, len(levels)
    span = span_at(spans, end)
    if not (cells[_KEY, 0] == -span and abs(cells[_KEY, 1] - offset) < 1e-13):
        cells[_KEY, 0], cells[_KEY, 1] = -span, offset
        _place(smiles, span, offset, levels, cells)
    early, late, middle, rise = cells[_EARLY], cells[_LATE], cells[_MIDDLE], cells[RISE]
    length = spans[LATE_TIME, span] - spans[EARLY_TIME, span]
    before, share = (start - spans[EARLY_TIME, span]) / length, (end - start) / length
    for j in range(nodes):
        rise[j] = share * (late[j] - early[j])
        middle[j] = fma(before + 0.5 * share, late[j] - early[j], early[j])
    for side in range(2 if lift else 0):
        time, sign = end if side else start, 2.0 * side - 1.0
        # The martingale's vol moves by less than spot's, as far as its path has been made of dividends.
        paid = spans[PAID, span] - spans[PAID_TIMES, span] / at_least(time, TINY)
        for j in range(nodes):
            move = lift * math.sqrt(time) * at_least(1.0 - paid * cells[_PER_ROOT, j], 0.1)
            deviation = math.sqrt(at_least(fma(before + side * share, late[j] - early[j], early[j]), 0.0))
            rise[j] += sign * move * (2.0 * deviation + move)
            middle[j] += 0.5 * move * (2.0 * deviation + move)
    for j in range(nodes - 2):
        per_below, per_above = cells[_PER_GAP, j], cells[_PER_GAP, j + 1]
        below, above = (middle[j + 1] - middle[j]) * per_below, (middle[j + 2] - middle[j + 1]) * per_above
        per_both = 1.0 / (per_below + per_above)
        slope = (below * per_below + above * per_above) * per_both
        bend = 2.0 * (above - below) * per_below * per_above * per_both
        first, second = _density_terms(cells[_K, j + 1], at_least(middle[j + 1], TINY), slope, bend)
        cells[RATIO, j + 1] = first + second
        rise[j + 1] = at_least(rise[j + 1], 0.0) * cells[_LEVERAGE, j + 1]
