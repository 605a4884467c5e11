"""Continuous barriers in closed form, by the reflection principle (Reiner and Rubinstein, 1991).

x is ln(price / spot) at expiry, with mean `drift` and deviation `s`. `side` is 1 for a barrier below spot, or -1.
"""

import math

import numpy as np

from pricing.kernels.compiler import stage
from pricing.kernels.greeks import NORMAL_PEAK
from pricing.kernels.rows import BLOCK, Arrays, Block, Floats, discount_rate, growth_rate, row_kernel

_SMALLEST_TOTAL_VOL = 1e-9
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)


@stage
def _weighted(log_weight: float, x: float) -> float:
    """exp(log_weight) Phi(x). At a low vol the weight alone overflows, and the product does not."""
    if x > -30.0:
        return math.exp(log_weight) * 0.5 * math.erfc(-x * math.sqrt(0.5))
    u = 1.0 / (x * x)
    series = 1.0 - u * (1.0 - 3.0 * u * (1.0 - 5.0 * u * (1.0 - 7.0 * u * (1.0 - 9.0 * u))))
    return math.exp(min(log_weight - 0.5 * x * x, 700.0)) * NORMAL_PEAK * series / -x


@stage
def _beyond(log_weight: float, mean: float, s: float, side: float, edge: float, strike: float) -> float:
    """The weighted mean of exp(x) - strike, over the x on one side of an edge."""
    d = side * (mean - edge) / s
    return _weighted(log_weight + mean + 0.5 * s * s, d + side * s) - strike * _weighted(log_weight, d)


@stage
def _payoff_beyond(
    log_weight: float, mean: float, s: float, side: float, level: float, strike: float, sign: float
) -> float:
    """The weighted mean of the payoff, over the x on one side of the barrier."""
    kink = math.log(max(strike, 1e-300))
    from_further = _beyond(log_weight, mean, s, side, kink if side * kink > side * level else level, strike)
    return sign * (from_further if sign == side else _beyond(log_weight, mean, s, side, level, strike) - from_further)


@stage
def _hit_chance(drift: float, s: float, side: float, level: float) -> float:
    return _weighted(0.0, side * (level - drift) / s) + _weighted(
        2.0 * drift * level / (s * s), side * (level + drift) / s
    )


@stage
def _paid_at_hit(drift: float, s: float, side: float, level: float, accrued: float) -> float:
    """The value of 1 paid at the hit, where `accrued` is the discount rate times the expiry."""
    square = drift * drift + 2.0 * accrued * s * s
    if square > 0.0:
        root = math.copysign(math.sqrt(square), drift)
        near = _weighted(level * (drift + root) / (s * s), side * (level + root) / s)
        return near + _weighted(-2.0 * accrued * level / (drift + root), side * (level - root) / s)
    # Only a negative rate comes here. Integrate by parts, over the square root of time.
    value = math.exp(-accrued) * _hit_chance(drift, s, side, level)
    for k in range(len(_NODES)):
        u = 0.5 * (1.0 + _NODES[k])
        value += _WEIGHTS[k] * u * accrued * math.exp(-accrued * u * u) * _hit_chance(drift * u * u, s * u, side, level)
    return value


@stage
def _price(growth: float, accrued: float, s: float, strike: float, sign: float, terms: tuple[float, ...]) -> float:
    level, rebate, side, knocks_in = terms
    s = max(s, _SMALLEST_TOTAL_VOL)
    drift = growth - 0.5 * s * s
    alive = _payoff_beyond(-accrued, drift, s, side, level, strike, sign)
    dead = _payoff_beyond(-accrued, drift, s, -side, level, strike, sign)
    if side * level >= 0.0:  # it has been hit already
        return alive + dead if knocks_in else rebate
    returned = _payoff_beyond(
        2.0 * drift * level / (s * s) - accrued, drift + 2.0 * level, s, side, level, strike, sign
    )
    if knocks_in:
        return (
            dead
            + returned
            + (rebate * math.exp(-accrued) * (1.0 - _hit_chance(drift, s, side, level)) if rebate else 0.0)
        )
    return alive - returned + (rebate * _paid_at_hit(drift, s, side, level, accrued) if rebate else 0.0)


@row_kernel(worth_threads=2 * BLOCK)
def barrier_prices(start: int, count: int, rows: Block, arrays: Arrays, out: Floats) -> None:
    """The operand has lines for barrier, rebate, side, and 1 if it knocks in."""
    own, total = arrays[-1], out.shape[1]
    for i in range(count):
        row, spot, expiry = start + i, rows.spot[i], rows.expiry[i]
        terms = math.log(own[row] / spot), own[total + row] / spot, own[2 * total + row], own[3 * total + row]
        rates = growth_rate(rows, i) * expiry, discount_rate(rows, i) * expiry
        value = _price(rates[0], rates[1], rows.total_vol[i], rows.strike[i] / spot, rows.sign[i], terms)
        out[0, row] = 0.0 if value < 0.0 else spot * value
