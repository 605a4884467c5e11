"""Implied vol, by Householder's third-order method on the logarithm of Black's formula.

A quote with little time value is matched on that; one near its upper bound is matched on the room left
below the bound. Either is the Gaussian factor times a Mills ratio term, so its logarithm never underflows.
"""

import math

from pricing.kernels.black import REFLECT_BELOW, intrinsic_and_smaller, mills_and_gap
from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import TINY, at_least, at_most, log_ratio
from pricing.kernels.greeks import NORMAL_PEAK
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.rows import Arrays, Block, Floats, lanes, row_kernel, store
from pricing.kernels.status import Status

_OK, _MISSING, _NO_TIME_VALUE, _BELOW, _ABOVE = map(
    float, (Status.OK, Status.MISSING, Status.NO_TIME_VALUE, Status.BELOW_BOUND, Status.ABOVE_BOUND)
)
_ROUNDING = 4 * 2.0**-52
_SMALLEST_SHARE = 1e-300
# The two forms meet where `near` is this, and each may overstep it by as much again.
_SPLIT = REFLECT_BELOW / 2
_LAST_STEP = 5e-5  # the error after a step is about its fourth power
_MAX_STEPS = 40

_QUOTES = lanes(
    *("price", "status", "bound", "distance", "smaller", "value", "room"),
    *("high", "limit", "total_vol", "near", "far", "mills", "moving", "vol"),
)


@inline
def _total_vol_at(near: float, distance: float) -> float:
    return math.sqrt(fma(near, near, 2.0 * distance)) - near


@stage
def _classify(count: int, rows: Block, quotes: Block) -> None:
    """Sets each status. A row with no vol to find gets a harmless problem, so that no loop need branch."""
    for i in range(count):
        price, larger = quotes.price[i], rows.larger_leg[i]
        intrinsic, smaller = intrinsic_and_smaller(rows.log_moneyness[i], rows.sign[i])
        lower = larger * intrinsic
        upper = lower if rows.expiry[i] == 0.0 else larger if intrinsic > 0.0 else larger * smaller
        slack = _ROUNDING * larger if intrinsic > 0.0 else 0.0
        per_larger = 1.0 / larger
        value, room = (price - lower) * per_larger, (upper - price) * per_larger
        status = _OK if price < upper else _ABOVE
        has_none = (price <= lower + at_most(slack, _ROUNDING * price)) | (abs(value) < _SMALLEST_SHARE)
        status = _NO_TIME_VALUE if has_none else status
        status = _BELOW if price < lower - slack else status
        status = status if price == price else _MISSING
        solvable = status == _OK
        quotes.status[i] = status
        quotes.bound[i] = lower if status == _BELOW else upper if status == _ABOVE else math.nan
        quotes.distance[i], quotes.smaller[i] = (abs(rows.log_moneyness[i]), smaller) if solvable else (0.0, 1.0)
        quotes.value[i], quotes.room[i] = (value, at_least(room, TINY)) if solvable else (0.01, 0.99)


@stage
def _guess(count: int, quotes: Block) -> None:
    for i in range(count):
        total_vol = _total_vol_at(_SPLIT, quotes.distance[i])
        _, gap = mills_and_gap(_SPLIT, _SPLIT + total_vol, total_vol, False)
        quotes.mills[i] = math.exp(-0.5 * _SPLIT**2) * quotes.smaller[i] * gap  # time value at the split
        quotes.high[i] = quotes.value[i] > quotes.mills[i]
    for i in range(count):
        high, distance = quotes.high[i] > 0.0, quotes.distance[i]
        scaled = quotes.value[i] / math.sqrt(quotes.smaller[i])
        apart = at_least(distance, 1e-6 * scaled)
        top = quotes.smaller[i] - quotes.mills[i] if high else scaled + apart
        log = log_ratio(at_least(top, TINY), quotes.room[i] if high else scaled)
        # Low: Bachelier's formula, inverted to 2%. High: ln Phi(-u) is nearly -0.693 - 0.717 u - 0.416 u^2.
        low_vol = apart / log * math.sqrt(2 * math.pi + log * log / fma(2.0, log, 12.5))
        near = (0.717 - math.sqrt(fma(4 * 0.416, log, (0.717 - 2 * 0.416 * _SPLIT) ** 2))) / (2 * 0.416)
        limit = _total_vol_at(0.0 if high else REFLECT_BELOW, distance)
        quotes.total_vol[i] = _total_vol_at(near, distance) if high else at_most(low_vol, limit)
        quotes.value[i] = quotes.room[i] if high else quotes.value[i]
        quotes.limit[i], quotes.moving[i] = limit, 1.0


@stage
def _step(count: int, quotes: Block) -> bool:
    """One step for each row that is still moving, so that no row depends on its neighbours. True when none is."""
    for i in range(count):
        total_vol, high = quotes.total_vol[i], quotes.high[i] > 0.0
        z = quotes.distance[i] / total_vol
        near, far = fma(-0.5, total_vol, z), fma(0.5, total_vol, z)
        mills, gap = mills_and_gap(near, far, total_vol, high)
        quotes.near[i], quotes.far[i], quotes.mills[i] = near, far, fma(2.0, mills, -gap) if high else gap
    moving = 0
    for i in range(count):
        total_vol, near, far, high = quotes.total_vol[i], quotes.near[i], quotes.far[i], quotes.high[i] > 0.0
        miss = fma(-0.5 * far, far, log_ratio(at_least(quotes.mills[i], TINY), quotes.value[i]))
        # Derivatives of the logarithm with respect to a relative change in total vol.
        slope = (-NORMAL_PEAK if high else NORMAL_PEAK) * total_vol / quotes.mills[i]
        second = fma(near, far, -slope)
        third = second * (second - slope) - 0.75 * (near + far) ** 2 - 0.25 * total_vol * total_vol
        top = -miss * slope * fma(-0.5 * second, miss, slope)
        bottom = slope * (slope * fma(-second, miss, slope) + third * miss * miss * (1 / 6))
        is_far = abs(miss) > 0.3 * abs(slope)  # where Newton's plain step is safer
        step = at_most(at_least((-miss if is_far else top) / (slope if is_far else bottom), -0.5), 1.0)
        moved = fma(total_vol, step, total_vol)
        moved = at_least(moved, quotes.limit[i]) if high else at_most(moved, quotes.limit[i])
        quotes.total_vol[i] = moved if quotes.moving[i] > 0.0 else total_vol
        quotes.moving[i] = quotes.moving[i] if abs(step) > _LAST_STEP else 0.0
        moving += quotes.moving[i] > 0.0
    return moving == 0


@stage
def _finish(count: int, rows: Block, quotes: Block) -> None:
    for i in range(count):
        no_vol = 0.0 if quotes.status[i] == _NO_TIME_VALUE else math.nan
        quotes.vol[i] = quotes.total_vol[i] / math.sqrt(rows.expiry[i]) if quotes.status[i] == _OK else no_vol


@row_kernel(worth_threads=256)
def implied_vols(start: int, count: int, rows: Block, arrays: Arrays, out: Floats) -> None:
    """Writes each row's vol, its status and any bound that its price breaks to the three rows of `out`."""
    quotes = on_stack(_QUOTES)
    store(arrays[-1][start:], count, quotes.price)
    _classify(count, rows, quotes)
    _guess(count, quotes)
    for _ in range(_MAX_STEPS):
        if _step(count, quotes):
            break
    _finish(count, rows, quotes)
    store(quotes.vol, count, out[0, start:])
    store(quotes.status, count, out[1, start:])
    store(quotes.bound, count, out[2, start:])
