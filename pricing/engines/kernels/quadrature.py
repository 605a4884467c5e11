"""The midpoint rule along a contour of `contours.py`, for any strikes that it suits.

The rule converges geometrically once the two poles' known share of its error is taken out. They are all that a Black
control variate would remove, and this way costs nothing at a node. The same nodes give two coarser rules as a check.
"""

import math
from typing import NamedTuple

from pricing.engines.kernels.contours import Valley
from pricing.engines.kernels.heston_moments import (
    CHUNK,
    PLACES,
    Model,
    greek_factors,
    inverse,
    log_moments,
    parameter_factors,
    scaled,
    times,
)
from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import at_least, at_most, exp, exp_or_overflow, sin_cos
from pricing.kernels.intrinsics import fma
from pricing.kernels.rows import Block, Floats, lanes

# What is wanted beside the price, as a count of lines.
NOTHING, BY_PARAMETERS, FOR_GREEKS = 0, 5, 6
MOST_NODES = 130 * CHUNK  # not a power of 2, at which the lanes would compete for a few lines of the cache

_FACTORS = [f"factor_{line}_{part}" for line in range(FOR_GREEKS) for part in ("re", "im")]
_TERMS = ("weighed_im", "weighed_re", "im", "re", "modulus")  # LLVM interleaves a loop only if it writes downwards
NODES = lanes(*_FACTORS, *_TERMS, "z_re", "z_im", "log_re", "log_im", "weight_re", "weight_im", length=MOST_NODES)

Sizes = tuple[float, float]  # the least and the most

_NEGLIGIBLE = -33.0  # the logarithm of a term, against the first
_FARTHEST = 100.0  # in y
# What the rules of twice and three times the step may miss by, as shares of the terms' sizes. Ours then misses by
# about the square of the first.
_SECOND_MISS, _THIRD_MISS = 1e-7, 1e-4
_UNDERFLOWING = 1e-290


class Contour(NamedTuple):
    """z(y) = centre + scale (i sinh(y - i tilt) - sin(tilt)), with nodes at y = step / 2, 3 step / 2 and so on."""

    valley: Valley
    scale: float
    tilt: float
    step: float


class Pole(NamedTuple):
    """The shares of its residue that the rule adds to a call and takes from a put, and that each check adds."""

    call: float
    put: float
    second: float
    third: float


@inline
def pole(contour: Contour, z: float) -> Pole:
    offset = z - contour.valley.centre
    sine = offset / contour.scale + math.sin(contour.tilt)
    fade = math.exp(-math.pi / 3 * abs(math.asin(sine) - contour.tilt) / contour.step) if abs(sine) < 1.0 else 0.0
    fade_2, fade_3 = fade * fade, fade * fade * fade
    second = fade_3 / (1.0 + fade_3 * fade_3)
    missed = second * fade_3
    third = fade_2 / (1.0 + fade_2) - missed
    return Pole(1.0 - missed, missed, second, -third) if offset > 0.0 else Pole(missed, 1.0 - missed, second, third)


@stage
def _store_factors(model: Model, wanted: int, count: int, points: Block, nodes: Block, start: int) -> None:
    if wanted == FOR_GREEKS:
        for i in range(count):
            for line, factor in enumerate(greek_factors(model, points, i)):
                nodes.all[2 * line, start + i], nodes.all[2 * line + 1, start + i] = factor.real, factor.imag
    else:
        for i in range(count):
            for line, factor in enumerate(parameter_factors(model, points, i)):
                nodes.all[2 * line, start + i], nodes.all[2 * line + 1, start + i] = factor.real, factor.imag


@stage
def lay_nodes(
    model: Model, contour: Contour, strikes: tuple[float, float], wanted: int, count: int, points: Block, nodes: Block
) -> int:
    """As many as the log strikes between these two need, or -1 if that is too many."""
    centre, step = contour.valley.centre, contour.step
    sine, cosine = sin_cos(contour.tilt)
    across, up = contour.scale * sine, contour.scale * cosine
    growth = 2.0 if wanted == FOR_GREEKS else 0.0 if wanted else -1.0  # the power of z in the terms
    for start in range(0, min(MOST_NODES, int(_FARTHEST / step)), CHUNK):
        weight_re, weight_im = nodes.weight_re[start:], nodes.weight_im[start:]
        for i in range(count):
            rising = 0.5 * exp((PLACES[i] + (start + 0.5)) * step)
            points.z_re[i], points.z_im[i] = rising + 0.25 / rising, rising - 0.25 / rising
        for i in range(count):
            cosh, sinh = points.z_re[i], points.z_im[i]
            z = complex(fma(across, cosh - 1.0, centre), up * sinh)
            slope = scaled(step / math.pi, complex(up * cosh, -across * sinh))
            weight = times(slope, inverse(times(z, complex(z.real - 1.0, z.imag))))
            points.z_re[i], points.z_im[i], weight_re[i], weight_im[i] = z.real, z.imag, weight.real, weight.imag
        log_moments(model, count, points)
        z_re, z_im, log_re, log_im = nodes.z_re[start:], nodes.z_im[start:], nodes.log_re[start:], nodes.log_im[start:]
        for i in range(count):
            z_re[i], z_im[i], log_re[i], log_im[i] = points.z_re[i], points.z_im[i], points.log_re[i], points.log_im[i]
        if wanted:
            _store_factors(model, wanted, count, points, nodes, start)
        aside = z_re[CHUNK - 1] - centre
        fall = log_re[CHUNK - 1] - contour.valley.log_moment - at_most(strikes[0] * aside, strikes[1] * aside)
        if fall + growth * at_least((start + CHUNK) * step - 3.0, 0.0) < _NEGLIGIBLE:
            return start + CHUNK
    return -1


@stage
def fill_terms(log_strike: float, count: int, nodes: Block) -> None:
    """As shares of the larger of forward and strike."""
    shift = at_most(log_strike, 0.0)
    for i in range(count):
        nodes.modulus[i] = exp_or_overflow(fma(-log_strike, nodes.z_re[i], nodes.log_re[i]) + shift)
    for i in range(count):
        sine, cosine = sin_cos(fma(-log_strike, nodes.z_im[i], nodes.log_im[i]))
        term = scaled(nodes.modulus[i], times(complex(cosine, sine), complex(nodes.weight_re[i], nodes.weight_im[i])))
        nodes.re[i], nodes.im[i] = term.real, term.imag


@inline
def checked_sum(count: int, re: Floats, im: Floats, second: float, third: float, sizes: Sizes) -> tuple[float, float]:
    """The sum of the real parts, or NaN if a coarser rule is too far off; and the sum of the terms' sizes.

    Each check starts from the poles' share, and is held to that last sum, as far as it lies within `sizes`.
    """
    total = size = thirds = 0.0
    for i in range(0, count, 4):
        total += (re[i] + re[i + 1]) + (re[i + 2] + re[i + 3])
        second += (im[i] - im[i + 1]) + (im[i + 2] - im[i + 3])
        size += abs(re[i + 2]) + abs(im[i + 2])
    for i in range(1, count, 3):
        thirds += re[i]
    scale = at_least(at_most(4.0 * size, sizes[1]), sizes[0]) + _UNDERFLOWING
    is_met = abs(second) <= _SECOND_MISS * scale and abs(third + 3.0 * thirds - total) <= _THIRD_MISS * scale
    return total if is_met else math.nan, 4.0 * size


@stage
def weigh_terms(line: int, count: int, nodes: Block) -> None:
    """Multiplies them by a line of factors."""
    by_re, by_im = nodes.all[2 * line], nodes.all[2 * line + 1]
    for i in range(count):
        term = times(complex(nodes.re[i], nodes.im[i]), complex(by_re[i], by_im[i]))
        nodes.weighed_re[i], nodes.weighed_im[i] = term.real, term.imag
