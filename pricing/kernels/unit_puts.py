"""Every American as a put with a strike and an expiry of 1, and what is known of its boundary in closed form.

A call is its spot times the put whose spot is strike / spot, with rate and yield swapped (McDonald and Schroder, 1998).
Stored `american` networks were trained on these very numbers.
"""

import math

from pricing.kernels.coefficients import MILLS_BOTTOM, MILLS_TOP
from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import TINY, at_least, at_most, log_ratio, polynomial
from pricing.kernels.intrinsics import fma
from pricing.kernels.rows import Block, discount_rate, growth_rate

# The rate and the yield are over the put's whole life. The last two are in currency.
PUT_TERMS = ("log_spot", "rate", "dividend", "total_vol", "scale", "payoff")

_LEAST_VOL = 1e-10


@stage
def as_puts(count: int, rows: Block, puts: Block) -> None:
    """Fills the PUT_TERMS."""
    for i in range(count):
        spot, strike, is_call = rows.spot[i], rows.strike[i], rows.sign[i] > 0.0
        rate = discount_rate(rows, i) * rows.expiry[i]
        dividend = (discount_rate(rows, i) - growth_rate(rows, i)) * rows.expiry[i]
        puts.log_spot[i] = at_most(at_least(-rows.sign[i] * log_ratio(spot, at_least(strike, TINY)), -600.0), 600.0)
        puts.rate[i], puts.dividend[i] = (dividend, rate) if is_call else (rate, dividend)
        puts.total_vol[i], puts.scale[i] = at_least(rows.total_vol[i], _LEAST_VOL), spot if is_call else strike
        puts.payoff[i] = at_least(rows.sign[i] * (spot - strike), 0.0)


@inline
def normal_below(x: float, gaussian: float) -> float:
    """Phi(x), given exp(-x^2 / 2)."""
    distance = at_most(abs(x), 70.0)
    tail = gaussian * polynomial(distance, MILLS_TOP) / polynomial(distance, MILLS_BOTTOM)
    return 1.0 - tail if x > 0.0 else tail


@inline
def break_even(rate: float, dividend: float) -> float:
    """The ln(spot) at which the interest on the strike is the yield on the share, if they have one sign."""
    return log_ratio(at_least(abs(rate), TINY), at_least(abs(dividend), TINY))


@inline
def perpetual_boundary(rate: float, dividend: float, total_vol: float, side: float) -> float:
    """Where the boundary ends up, far from expiry; or 0 if it never settles. `side` is -1 for the lower of two."""
    variance = total_vol * total_vol
    drift = rate - dividend - 0.5 * variance
    square = fma(drift, drift, 2.0 * rate * variance)
    far = math.sqrt(at_least(square, 0.0)) + abs(drift)
    # Two forms of one root of the quadratic, of which one does not cancel.
    top, rest = (far, variance) if side * drift > 0.0 else (2.0 * abs(rate), far)
    settles = (square > 0.0) & ((rate > 0.0) | (drift > 0.0))
    return top / (top + rest) if settles else 0.0


@inline
def nearness(rate: float, dividend: float, total_vol: float, side: float, start: float) -> float:
    """One over the deviations from ln(boundary) at expiry, its `start`, to the perpetual one."""
    end = log_ratio(at_least(perpetual_boundary(rate, dividend, total_vol, side), TINY), 1.0)
    return total_vol / at_least(abs(end - start), TINY)


@inline
def rough_depth(rate: float, dividend: float, total_vol: float, side: float, start: float, near: float) -> float:
    """The deviations from the boundary's start to where it is now, mostly to within a tenth of one.

    It is the law near expiry, bent towards the perpetual boundary, with constants that were fitted to solutions.
    """
    per_vol = 1.0 / total_vol
    pull = fma(0.33 * per_vol, at_least(rate - dividend, 0.0), 0.22 * abs(rate))
    tail = math.sqrt(log_ratio(fma(pull, pull, 0.16), at_least(pull * pull, 1e-100)))
    tail = at_least(fma(0.73, tail, start * per_vol), 0.0) if side > 0.0 else 0.0
    early = fma(0.15 * at_most(total_vol, 4.0), tail, math.sqrt(fma(tail, tail, 0.41)))
    return early / math.sqrt(fma(early * near, early * near, 1.0))
