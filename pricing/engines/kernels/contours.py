"""Where to integrate Heston's moments M(z) for a price.

With k = ln(strike / forward), a call is the integral of M(z) exp(k (1 - z)) / (2 pi i z (z - 1)) up the complex plane,
plus the residues to its right. The contour is a hyperbola (Boyarchenko and Levendorskii 2019). It crosses the real
axis near the integrand's saddle, so that a tiny price keeps its digits (Lord and Kahl 2007), and leans the way in
which the integrand's tail fades without turning (Andersen and Lake 2018).
"""

import math
from typing import NamedTuple

from pricing.engines.kernels.heston_moments import CHUNK, PLACES, Model, log_moments, root_terms
from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import TINY, at_least, at_most
from pricing.kernels.rows import Block

UNDERFLOW = -720.0

_RISE = 6.0  # of the integrand's logarithm, from the saddle to the ends of its valley
_FEWEST_INSIDE = 3  # of a CHUNK of points
_MOST_ROUNDS, _OUTWARD = 100, 25  # the last is in steps
_INFINITE = 1e200


class Valley(NamedTuple):
    """A stretch of the real axis where the integrand is near its least. It has no width if that underflows."""

    centre: float
    half_width: float
    log_moment: float  # at the centre, or a little above that


@inline
def rough_variance(model: Model) -> float:
    """The mean of the total variance, to within a factor of 2."""
    return (model.v0 + 0.5 * model.kappa * model.theta) / (1.0 + 0.5 * model.kappa)


@inline
def log_size(log_moment: float, z: float, log_strike: float) -> float:
    """Of the integrand without its poles, as a share of the larger of forward and strike."""
    return log_moment - log_strike * z + at_most(log_strike, 0.0)


@inline
def _first_bracket(model: Model, log_strike: float) -> tuple[float, float]:
    """Around Black's saddle; but every moment is infinite once root^2 is below -4 pi^2."""
    variance, (linear, quadratic) = rough_variance(model), root_terms(model)
    shift, margin, constant = log_strike / variance, 5.0 / math.sqrt(variance), model.kappa**2 + 4 * math.pi**2
    spread = math.sqrt(linear * linear + 4.0 * quadratic * constant)
    lowest, highest = (
        -2.0 * constant / at_least(spread + linear, TINY),
        2.0 * constant / at_least(spread - linear, TINY),
    )
    return at_least(0.5 + at_most(shift, 0.0) - margin, lowest), at_most(0.5 + at_least(shift, 0.0) + margin, highest)


@stage
def find_valley(model: Model, log_strike: float, count: int, points: Block) -> Valley:
    """Zooms in on it, or out. Its centre is NaN if that fails."""
    low, high = _first_bracket(model, log_strike)
    may_lie_below = may_lie_above = True
    for _ in range(_MOST_ROUNDS):
        step = (high - low) / (CHUNK - 1)
        for i in range(count):
            points.z_re[i], points.z_im[i] = low + PLACES[i] * step, 0.0
        log_moments(model, count, points)
        sizes, best = points.log_im, 0
        for i in range(count):
            z, log = points.z_re[i], points.log_re[i]
            is_finite = (abs(points.winding[i]) < 1.0) & (abs(log) < _INFINITE)
            sizes[i] = log_size(log, z, log_strike) if is_finite else _INFINITE * (1.0 + abs(z - 0.5))
        for i in range(count):
            best = i if sizes[i] < sizes[best] else best
        if sizes[best] < UNDERFLOW - _RISE:
            return Valley(points.z_re[best], 0.0, points.log_re[best])
        first, last, rim = best, best, sizes[best] + _RISE
        while first > 0 and sizes[first - 1] < rim:
            first -= 1
        while last < CHUNK - 1 and sizes[last + 1] < rim:
            last += 1
        is_found = sizes[best] < _INFINITE
        may_lie_below &= is_found and best == 0
        may_lie_above &= is_found and best == CHUNK - 1
        if may_lie_below or may_lie_above or not is_found or last - first + 1 < _FEWEST_INSIDE:
            below, above = _OUTWARD if may_lie_below else 1, _OUTWARD if may_lie_above else 1
            low, high = low + (first - below) * step, low + (last + above) * step
        else:
            middle = 0.5 * (points.log_re[(first + last) // 2] + points.log_re[(first + last + 1) // 2])
            return Valley(low + 0.5 * (first + last) * step, 0.5 * (last - first) * step, middle)
    return Valley(math.nan, 0.0, math.nan)


@inline
def tail_rates(model: Model) -> tuple[float, float]:
    """Far up the plane, ln M falls at the first rate and turns backwards at the second."""
    size = (model.v0 + model.kappa * model.theta) / model.xi
    return size * math.sqrt((1.0 - model.rho) * (1.0 + model.rho)), size * model.rho
