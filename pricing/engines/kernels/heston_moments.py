"""ln E[(spot at expiry / forward)^z] under Heston, for complex z, and its derivatives.

Time is in units of the expiry. Let q = z (z - 1), beta = kappa - rho xi z, root^2 = beta^2 - xi^2 q, gap = beta - root,
fade = exp(-root), span = (1 - fade) / root, s = gap span / 2 and n = 1 + s. Then it is v0 b + kappa theta a, where
b = q span / 2n and a = (gap - 2 ln n) / xi^2. No step cancels as xi or kappa goes to 0.
"""

import math
from typing import NamedTuple

import numpy as np

from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import TINY, at_least, atan2, exp_and_complement, log_ratio, sin_cos
from pricing.kernels.intrinsics import fma
from pricing.kernels.rows import Block, lanes

CHUNK = 8  # points at a time
PLACES = np.arange(CHUNK, dtype=float)  # AVX2 cannot turn a loop's counter into a float
_COMPLEX = ("z", "q", "beta", "root", "per_root", "gap", "fade", "span", "per_n", "a", "b", "log")
POINTS = lanes(
    *(f"{name}_{part}" for name in _COMPLEX for part in ("re", "im")), "winding", "s_re", "s_im", length=CHUNK
)

_OFF_THE_AXIS = 1e-140  # keeps the root from 0
_SERIES_BELOW = 1e-5


class Model(NamedTuple):
    """All but rho are multiplied by the expiry."""

    v0: float
    kappa: float
    theta: float
    xi: float
    rho: float


@inline
def times(a: complex, b: complex) -> complex:
    return complex(fma(a.real, b.real, -a.imag * b.imag), fma(a.real, b.imag, a.imag * b.real))


@inline
def scaled(factor: float, a: complex) -> complex:
    return complex(factor * a.real, factor * a.imag)


@inline
def _norm(a: complex) -> float:
    return fma(a.real, a.real, a.imag * a.imag)


@inline
def inverse(a: complex) -> complex:
    return scaled(1.0 / _norm(a), a.conjugate())


@inline
def root_terms(model: Model) -> tuple[float, float]:
    """root^2 is kappa^2, plus the first times z, less the second times z^2."""
    xi, rho = model.xi, model.rho
    return xi * fma(-2.0 * rho, model.kappa, xi), xi * xi * (1.0 - rho) * (1.0 + rho)


@stage
def log_moments(model: Model, count: int, at: Block) -> None:
    """Fills `log` from `z`. On the real axis, `winding` is 0 if the moment is finite, and else a multiple of pi."""
    (linear, quadratic), kappa, xi_squared = root_terms(model), model.kappa, model.xi * model.xi
    pull, per_xi_squared, lean = kappa * model.theta, 1.0 / xi_squared, -model.rho * model.xi
    for i in range(count):
        z = complex(at.z_re[i], at.z_im[i])
        square = times(z, complex(fma(-quadratic, z.real, linear), -quadratic * z.imag))
        square += complex(kappa * kappa, _OFF_THE_AXIS)
        size = math.sqrt(_norm(square))
        larger = math.sqrt(0.5 * (size + abs(square.real)))
        smaller = 0.5 * abs(square.imag) / larger
        root_re, root_im = (larger, smaller) if square.real > 0.0 else (smaller, larger)
        root_im, per_size = math.copysign(root_im, square.imag), 1.0 / size
        at.root_re[i], at.root_im[i] = root_re, root_im
        at.per_root_re[i], at.per_root_im[i] = root_re * per_size, -root_im * per_size
    for i in range(count):
        fade, faded = exp_and_complement(-at.root_re[i])
        sine, cosine = sin_cos(0.5 * at.root_im[i])
        turn = scaled(2.0 * fade * sine, complex(sine, cosine))
        span = times(complex(faded + turn.real, turn.imag), complex(at.per_root_re[i], at.per_root_im[i]))
        at.fade_re[i], at.fade_im[i], at.span_re[i], at.span_im[i] = fade - turn.real, -turn.imag, span.real, span.imag
    for i in range(count):
        z, root = complex(at.z_re[i], at.z_im[i]), complex(at.root_re[i], at.root_im[i])
        q, beta = times(z, complex(z.real - 1.0, z.imag)), complex(fma(lean, z.real, kappa), lean * z.imag)
        by_sum, by_difference = scaled(xi_squared, times(q, inverse(beta + root))), beta - root
        cancels = fma(beta.real, root.real, beta.imag * root.imag) > 0.0
        gap = complex(by_sum.real if cancels else by_difference.real, by_sum.imag if cancels else by_difference.imag)
        s = scaled(0.5, times(gap, complex(at.span_re[i], at.span_im[i])))
        at.q_re[i], at.q_im[i], at.beta_re[i], at.beta_im[i] = q.real, q.imag, beta.real, beta.imag
        at.gap_re[i], at.gap_im[i], at.s_re[i], at.s_im[i] = gap.real, gap.imag, s.real, s.imag
    for i in range(count):
        s = complex(at.s_re[i], at.s_im[i])
        n = complex(1.0 + s.real, s.imag)
        norm, excess = at_least(_norm(n), TINY), fma(2.0, s.real, _norm(s))
        lost = (excess - (norm - 1.0)) * (1.0 - excess) if abs(excess) < 0.25 else 0.0  # in rounding 1 + s
        angle = atan2(n.imag, n.real)
        at.a_re[i] = (at.gap_re[i] - (log_ratio(norm, 1.0) + lost)) * per_xi_squared
        at.a_im[i] = fma(-2.0, angle, at.gap_im[i]) * per_xi_squared
        per_n = scaled(1.0 / norm, n.conjugate())
        at.per_n_re[i], at.per_n_im[i], at.winding[i] = per_n.real, per_n.imag, fma(0.5, at.root_im[i], angle)
    for i in range(count):
        q, beta = complex(at.q_re[i], at.q_im[i]), complex(at.beta_re[i], at.beta_im[i])
        ratio = times(complex(at.span_re[i], at.span_im[i]), complex(at.per_n_re[i], at.per_n_im[i]))
        b, series = scaled(0.5, times(q, ratio)), times(q, complex(0.25, 0.0) - scaled(1 / 12, beta))
        is_slow = _norm(beta) + _norm(complex(at.root_re[i], at.root_im[i])) < _SERIES_BELOW**2
        a_re, a_im = at.a_re[i], at.a_im[i]
        a_re, a_im = series.real if is_slow else a_re, series.imag if is_slow else a_im
        at.a_re[i], at.a_im[i], at.b_re[i], at.b_im[i] = a_re, a_im, b.real, b.imag
        at.log_re[i], at.log_im[i] = fma(model.v0, b.real, pull * a_re), fma(model.v0, b.imag, pull * a_im)


@inline
def greek_factors(model: Model, at: Block, i: int) -> tuple[complex, ...]:
    """What a moment, with its power of the forward, is multiplied by in each derivative of a price.

    First the PARTIALS after the value, where s moves sqrt(v0) and sqrt(theta) alike; then that by the expiry.
    """
    z, q, b = complex(at.z_re[i], at.z_im[i]), complex(at.q_re[i], at.q_im[i]), complex(at.b_re[i], at.b_im[i])
    a, per_n = scaled(model.kappa, complex(at.a_re[i], at.a_im[i])), complex(at.per_n_re[i], at.per_n_im[i])
    by_s = scaled(2.0 * math.sqrt(model.v0), b) + scaled(2.0 * math.sqrt(model.theta), a)
    b_by_time = times(times(q, per_n), times(complex(at.fade_re[i], at.fade_im[i]), per_n))
    by_time = scaled(0.5 * model.v0, b_by_time) + scaled(model.kappa * model.theta, b)
    return z, q, by_s, times(z, by_s), times(by_s, by_s) + scaled(2.0, a + b), by_time


@inline
def _by_root_and_gap(model: Model, at: Block, i: int, root_move: complex, gap_move: complex) -> complex:
    span, per_n = complex(at.span_re[i], at.span_im[i]), complex(at.per_n_re[i], at.per_n_im[i])
    per_root, gap = complex(at.per_root_re[i], at.per_root_im[i]), complex(at.gap_re[i], at.gap_im[i])
    span_move = times(times(complex(at.fade_re[i], at.fade_im[i]) - span, per_root), root_move)
    twice_log_n_move = times(times(gap_move, span) + times(gap, span_move), per_n)
    q, b = complex(at.q_re[i], at.q_im[i]), complex(at.b_re[i], at.b_im[i])
    twice_b_move = times(times(q, per_n), span_move) - times(b, twice_log_n_move)
    pull = model.kappa * model.theta / (model.xi * model.xi)
    return scaled(0.5 * model.v0, twice_b_move) + scaled(pull, gap_move - twice_log_n_move)


@inline
def parameter_factors(model: Model, at: Block, i: int) -> tuple[complex, ...]:
    """The logarithm's derivatives by each field of the Model. That by xi loses digits as xi goes to 0."""
    z, q, a = complex(at.z_re[i], at.z_im[i]), complex(at.q_re[i], at.q_im[i]), complex(at.a_re[i], at.a_im[i])
    per_root, gap = complex(at.per_root_re[i], at.per_root_im[i]), complex(at.gap_re[i], at.gap_im[i])
    root_by_beta, gap_by_xi = (
        times(complex(at.beta_re[i], at.beta_im[i]), per_root),
        scaled(model.xi, times(q, per_root)),
    )
    by_beta = _by_root_and_gap(model, at, i, root_by_beta, -times(gap, per_root))
    at_fixed_beta = _by_root_and_gap(model, at, i, -gap_by_xi, gap_by_xi)
    by_lean = times(z, by_beta)
    by_xi = at_fixed_beta - scaled(2.0 * model.kappa * model.theta / model.xi, a) - scaled(model.rho, by_lean)
    by_v0, by_kappa = complex(at.b_re[i], at.b_im[i]), by_beta + scaled(model.theta, a)
    return by_v0, by_kappa, scaled(model.kappa, a), by_xi, scaled(-model.xi, by_lean)
