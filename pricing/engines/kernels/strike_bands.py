"""Europeans under Heston. Rows with one model and expiry are split into bands of strikes, each with one contour."""

import math
from typing import Any

import numpy as np

from pricing.engines.kernels.contours import UNDERFLOW, Valley, find_valley, log_size, rough_variance, tail_rates
from pricing.engines.kernels.heston_moments import CHUNK, POINTS, Model
from pricing.engines.kernels.quadrature import (
    FOR_GREEKS,
    NODES,
    Contour,
    checked_sum,
    fill_terms,
    lay_nodes,
    pole,
    weigh_terms,
)
from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import at_least, at_most, exp_and_complement
from pricing.kernels.intrinsics import on_stack
from pricing.kernels.rows import Block, Floats, lanes
from pricing.kernels.threads import threaded

_MOST_ROWS = 512  # that share contours
_QUEUE = lanes("waiting", "band", length=_MOST_ROWS, dtype=np.int64)
_CHUNK: Any = np.int64(CHUNK)  # not a literal, for which loops would be unrolled and not vectorised
_ONE: Any = np.int64(1)
_LEAST = 1e-40  # a total variance that counts as none, and a vol of vol that stands for none

_TRIES_ALONE, _TRIES_SHARED = 8, 2
_REACH = 6.0  # from a band's centre to its ends in log strike, times its valley's half width
_WRONG_SIDE = 0.5  # how far a strike's tail may turn against the tilt, over the rate at which it falls
_MOST_TILT, _SAFE_TILT = 0.6, 0.2  # each failed check moves it halfway to the second
_GAUSSIAN = 150.0  # how far ln M falls before its tail starts, where that halves the tilt
# Of the sum of the terms' sizes: the least share that a price in a band may be; the most that it counts for, over the
# price's bound; and the least, over the poles' shares, which nearly cancel where the variance is tiny.
_MOST_CANCELLING, _LARGEST_TERMS, _POLES_ROUNDING = 1e-4, 10.0, 1e-7
_SCALE = 1.1  # of a contour, over its valley's half width
_STEP_ALONE, _STEP_SHARED, _FINER = 0.125, 0.1, 0.7  # the last is for Greeks, and after each failed check


@inline
def _contour(model: Model, valley: Valley, turning: float, step: float) -> Contour:
    """A tilt narrows the sector in which a Gaussian fades, so it is small where the tail starts late."""
    falling, skew = tail_rates(model)
    lateness = (falling * falling + skew * skew) / (_GAUSSIAN * rough_variance(model))
    tilt = _MOST_TILT * turning / (math.sqrt(turning * turning + falling * falling + 1e-300) * (1.0 + lateness))
    return Contour(valley, _SCALE * valley.half_width, tilt, step)


@stage
def _integrate(
    contour: Contour, count: int, nodes: Block, band: Any, is_alone: bool, terms: Floats, out: Floats
) -> int:
    """Writes the band's results. Moves the rows that fail their checks to its front, and counts them."""
    wanted, failed, of_strike, of_forward = len(out) - 1, 0, pole(contour, 0.0), pole(contour, 1.0)
    for row in band:
        log_strike, larger_leg, sign = -terms[0, row], terms[2, row], terms[3, row]
        smaller, gap = exp_and_complement(-abs(log_strike))
        forward, strike = (smaller, 1.0) if log_strike > 0.0 else (1.0, smaller)
        fill_terms(log_strike, count, nodes)
        second, third = forward * of_forward.second, forward * of_forward.third
        sizes = _POLES_ROUNDING * second, _LARGEST_TERMS * smaller
        value, size = checked_sum(
            count, nodes.re, nodes.im, second - strike * of_strike.second, third - strike * of_strike.third, sizes
        )
        if log_strike > 0.0:
            value += forward * of_forward.call - strike * of_strike.call
        else:
            value += strike * of_strike.put - forward * of_forward.put
        is_met = value == value if is_alone else value >= _MOST_CANCELLING * size
        for line in range(wanted):
            weigh_terms(line, count, nodes)
            # Of the Greeks only delta has a pole. A gradient need only point the way, and is not checked.
            poles = (second, third) if line == 0 and wanted == FOR_GREEKS else (0.0, 0.0)
            sizes = (0.0 if wanted == FOR_GREEKS else math.inf), math.inf
            found = checked_sum(count, nodes.weighed_re, nodes.weighed_im, poles[0], poles[1], sizes)[0]
            out[1 + line, row], is_met = larger_leg * found, is_met and found == found
        if wanted == FOR_GREEKS:
            out[1, row] += larger_leg * forward * (of_forward.call if sign > 0.0 else -of_forward.put)
        if is_met:
            out[0, row] = larger_leg * (at_most(at_least(value, 0.0), smaller) + gap * (sign * log_strike < 0.0))
        else:
            band[failed], failed = row, failed + 1
    return failed


@stage
def _price_group(model: Model, count: int, queue: Block, terms: Floats, out: Floats) -> None:
    """Takes bands from the rows that wait, lowest strikes first. One that its band fails is left as NaN."""
    is_alone = count == 1
    points, nodes, wanted = on_stack(POINTS), on_stack(NODES), len(out) - 1
    (falling, skew), reach = tail_rates(model), 0.5 * _REACH * math.sqrt(rough_variance(model))
    while count:
        low, high = math.inf, -math.inf
        for row in queue.waiting[:count]:
            low, high = at_most(low, -terms[0, row]), at_least(high, -terms[0, row])
        centre = at_most(low + 0.9 * reach, 0.5 * (low + high))
        valley, side = find_valley(model, centre, _CHUNK, points), math.copysign(1.0, centre + skew)
        taken, left, low, high = 0, 0, math.inf, -math.inf
        for row in queue.waiting[:count]:
            log_strike = -terms[0, row]
            if valley.half_width > 0.0:
                suits = abs(log_strike - centre) * valley.half_width <= _REACH
                suits &= side * (log_strike + skew) >= -_WRONG_SIDE * falling
            else:
                suits = log_size(valley.log_moment, valley.centre, log_strike) < UNDERFLOW
            if suits or log_strike == centre:
                queue.band[taken], taken = row, taken + 1
                low, high = at_most(low, log_strike), at_least(high, log_strike)
            else:
                queue.waiting[left], left = row, left + 1
        count, reach = left, _REACH / valley.half_width if taken and valley.half_width > 0.0 else 0.0
        step = (_STEP_ALONE if low == high else _STEP_SHARED) * (_FINER if wanted == FOR_GREEKS else 1.0)
        contour = _contour(model, valley, (high if side > 0.0 else low) + skew, step)
        for _ in range((_TRIES_ALONE if is_alone else _TRIES_SHARED) * (taken > 0 and valley.centre == valley.centre)):
            laid = lay_nodes(model, contour, (low, high), wanted, _CHUNK, points, nodes) if contour.scale else 0
            if laid >= 0:
                taken = _integrate(contour, laid, nodes, queue.band[:taken], is_alone, terms, out)
            if not taken:
                break
            contour = Contour(valley, contour.scale, 0.5 * (contour.tilt + side * _SAFE_TILT), _FINER * contour.step)


@inline
def _model_of(given: Floats, row: int) -> Model:
    expiry = given[0, row]
    v0, kappa, theta, xi = (
        given[1, row] * expiry,
        given[2, row] * expiry,
        given[3, row] * expiry,
        given[4, row] * expiry,
    )
    return Model(v0, kappa, theta, at_least(xi, _LEAST), given[5, row])


@threaded(grain=16, worth_threads=2_000)
def heston_rows(first: int, last: int, order: Any, arrays: tuple[Floats, Floats], out: Floats) -> bool:
    """Writes each row's price, and its derivatives if `out` has the lines; or NaN, if no rule passes the checks.

    The arrays are lines of `forward_terms`, and of the expiry and Heston's fields. Neighbours in `order` share work.
    """
    (terms, given), queue, valid = arrays, on_stack(_QUEUE), True
    position = first
    while position < last:
        model, count = _model_of(given, order[position]), 0
        diffuses = rough_variance(model) > _LEAST
        while position < last and count < _MOST_ROWS and _model_of(given, order[position]) == model:
            row, position = order[position], position + 1
            if diffuses and terms[0, row] < math.inf:
                queue.waiting[count], count, out[0, row] = row, count + 1, math.nan
            else:
                _pay_intrinsic(terms, row, out)
        _price_group(model, count, queue, terms, out)
    for row in order[first:last]:
        if out[0, row] != out[0, row]:
            queue.waiting[0] = row
            _price_group(_model_of(given, row), _ONE, queue, terms, out)
        valid &= out[0, row] == out[0, row]
    return valid


@inline
def _pay_intrinsic(terms: Floats, row: int, out: Floats) -> None:
    log_moneyness, larger_leg, sign = terms[0, row], terms[2, row], terms[3, row]
    smaller, gap = exp_and_complement(-abs(log_moneyness))
    for line in range(len(out)):
        out[line, row] = 0.0
    if sign * log_moneyness > 0.0:
        out[0, row] = larger_leg * gap
    if len(out) - 1 == FOR_GREEKS and sign * log_moneyness >= 0.0:
        out[1, row] = sign * larger_leg * (0.5 if log_moneyness == 0.0 else 1.0 if sign > 0.0 else smaller)
