"""Branch-free exp, log and trigonometry. One call to `math.exp` would stop a loop from vectorising.

The `path_` functions serve simulated paths. They are good to 1e-9, which no feasible number of paths
can resolve, and take half the instructions.
"""

import math

import numpy as np

from pricing.kernels.coefficients import (
    ATAN,
    COS,
    EXP,
    LOG,
    PATH_COS,
    PATH_EXP2,
    PATH_LOG,
    PATH_QUANTILE,
    PATH_SIN,
    SIN,
)
from pricing.kernels.compiler import inline
from pricing.kernels.intrinsics import fma, from_bits, to_bits

TINY = 1e-307

LOG2_E = 1.4426950408889634
_LN2_HIGH = 0.6931471805599453
_LN2_LOW = 2.3190468138462996e-17
_PI_LOW = 1.2246467991473532e-16
_TAN_PI_BY_8 = math.tan(math.pi / 8)
_MANTISSA_BITS, _SIGN_BIT = np.uint64(52), np.uint64(63)
# Adding this rounds to a whole number k, and leaves k + 1023, the exponent field of 2^k, in the low bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
# The arguments at which that field is all zeros or all ones.
_EXP_UNDERFLOW = -709.0
_EXP_OVERFLOW = 710.0
_PADE_EVEN = (1.0, 1 / 9, 1 / 1008)
_PADE_ODD = (1 / 2, 1 / 72, 1 / 30240)
_TWO_TO_52 = 2.0**52
_EXPONENT_BIAS = 2048
_BIAS_AND_A_HALF = np.uint64((_EXPONENT_BIAS << 52) + (1 << 51))


@inline
def at_least(x: float, floor: float) -> float:
    """One instruction, unlike `max`. NaN gives the floor."""
    return x if x > floor else floor


@inline
def at_most(x: float, cap: float) -> float:
    return x if x < cap else cap


@inline
def polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    value = coefficients[-1]
    for power in range(len(coefficients) - 2, -1, -1):
        value = fma(value, x, coefficients[power])
    return value


@inline
def exact_float(whole: np.uint64) -> float:
    """A whole number below 2^52 as a float. AVX2 has no such conversion for 64-bit lanes."""
    return from_bits(whole | to_bits(_TWO_TO_52)) - _TWO_TO_52


@inline
def exp_parts(x: float) -> tuple[float, float]:
    """(2^k, p) with exp(x) = 2^k (1 + p), for x <= 710. Below about -708.7, 2^k is 0."""
    x = at_least(x, _EXP_UNDERFLOW)
    rounded = fma(x, LOG2_E, _ROUNDER)
    k = rounded - _ROUNDER
    r = fma(k, -_LN2_LOW, fma(k, -_LN2_HIGH, x))
    return from_bits(to_bits(rounded) << _MANTISSA_BITS), fma(r * r, polynomial(r, EXP), r)


@inline
def exp(x: float) -> float:
    """exp(x), for x <= 709."""
    power, rest = exp_parts(x)
    return fma(power, rest, power)


@inline
def exp_or_overflow(x: float) -> float:
    """exp(x) for any x; not finite above 709.4."""
    return exp(at_most(x, _EXP_OVERFLOW))


@inline
def exp_and_complement(x: float) -> tuple[float, float]:
    """exp(x) and 1 - exp(x), each to full relative precision."""
    power, rest = exp_parts(x)
    return fma(power, rest, power), fma(-power, rest, 1.0 - power)


@inline
def _log_ratio(top: float, bottom: float, coefficients: tuple[float, ...]) -> float:
    # Bit patterns are nearly logarithms: their difference gives the power of two between the numbers.
    biased_k = (to_bits(top) - to_bits(bottom) + _BIAS_AND_A_HALF) >> _MANTISSA_BITS
    near = from_bits(to_bits(top) - ((biased_k - np.uint64(_EXPONENT_BIAS)) << _MANTISSA_BITS))
    k = exact_float(biased_k) - _EXPONENT_BIAS
    f = (near - bottom) / (near + bottom)
    square = f * f
    return fma(k, _LN2_HIGH, fma(f * square, polynomial(square, coefficients), f + f))


@inline
def log_ratio(top: float, bottom: float) -> float:
    """ln(top / bottom) for numbers in [1e-307, 1e307]. The ratio is never rounded, so no digits go near 1."""
    return _log_ratio(top, bottom, LOG)


@inline
def sin_cos(x: float) -> tuple[float, float]:
    """sin(x) and cos(x), for |x| < 1e15."""
    rounded = fma(x, 1 / math.pi, _ROUNDER + 1)  # even, so that the last bit counts the half turns
    half_turns, flip = rounded - (_ROUNDER + 1), to_bits(rounded) << _SIGN_BIT
    r = fma(half_turns, -_PI_LOW, fma(half_turns, -math.pi, x))
    square = r * r
    sine, cosine = fma(r * square, polynomial(square, SIN), r), fma(square, polynomial(square, COS), 1.0)
    return from_bits(to_bits(sine) ^ flip), from_bits(to_bits(cosine) ^ flip)


@inline
def atan2(y: float, x: float) -> float:
    """The angle of (x, y), which must not be the origin."""
    small, large = at_most(abs(x), abs(y)), at_least(abs(x), abs(y))
    is_diagonal = small > _TAN_PI_BY_8 * large
    t = (small - large if is_diagonal else small) / (small + large if is_diagonal else large)
    angle = fma(t * t * t, polynomial(t * t, ATAN), t) + (math.pi / 4 if is_diagonal else 0.0)
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    return math.copysign(math.pi - angle if x < 0.0 else angle, y)


@inline
def path_log(x: float) -> float:
    return _log_ratio(x, 1.0, PATH_LOG)


@inline
def path_exp2(x: float) -> float:
    """2^x, for x <= 1023."""
    x = at_least(x, -1023.0)
    rounded = x + _ROUNDER
    r = x - (rounded - _ROUNDER)
    return from_bits(to_bits(rounded) << _MANTISSA_BITS) * fma(r, polynomial(r, PATH_EXP2), 1.0)


@inline
def path_sin_cos_pi(u: float) -> tuple[float, float]:
    """sin(pi u) and cos(pi u), for |u| <= 1/2."""
    square = u * u
    return u * polynomial(square, PATH_SIN), polynomial(square, PATH_COS)


@inline
def path_normal_quantile(u: float) -> float:
    """For u at least 2^-33 from 0 and 1."""
    w = -path_log(4.0 * u * (1.0 - u))
    return fma(2.0, u, -1.0) * polynomial((w - 5.0) / (w + 9.0), PATH_QUANTILE)


@inline
def tanh(x: float) -> float:
    """tanh to an absolute error of 1e-15. Pade's form of the exponential shares the one division."""
    double = 2.0 * at_most(at_least(x, -20.0), 20.0)
    rounded = fma(double, LOG2_E, _ROUNDER)
    r = fma(rounded - _ROUNDER, -_LN2_HIGH, double)
    even, odd = polynomial(r * r, _PADE_EVEN), polynomial(r * r, _PADE_ODD)
    top, bottom = from_bits(to_bits(rounded) << _MANTISSA_BITS) * fma(r, odd, even), fma(-r, odd, even)
    return (top - bottom) / (top + bottom)
