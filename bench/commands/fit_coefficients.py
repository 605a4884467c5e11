"""Prints `pricing/kernels/coefficients.py`, fitted with mpmath. Run it with `make coefficients`."""

from collections.abc import Callable, Sequence

import mpmath as mp

MILLS_DEGREE = 9
MILLS_RANGE = (-0.125, 70)


def polynomial(function: Callable[[mp.mpf], mp.mpf], low: float, high: float, terms: int) -> list[mp.mpf]:
    """A near-minimax polynomial: the one through the Chebyshev nodes, lowest power first."""
    nodes = chebyshev_nodes(mp.mpf(low), mp.mpf(high), terms)
    powers = mp.matrix([[node**power for power in range(terms)] for node in nodes])
    return list(mp.lu_solve(powers, mp.matrix([function(node) for node in nodes])))


def chebyshev_nodes(low: mp.mpf, high: mp.mpf, count: int) -> list[mp.mpf]:
    return [(low + high + (high - low) * mp.cospi(mp.mpf(2 * k + 1) / (2 * count))) / 2 for k in range(count)]


def log_polynomial(terms: int) -> list[mp.mpf]:
    return polynomial(lambda w: 2 * (mp.atanh(mp.sqrt(w)) / mp.sqrt(w) - 1) / w, 0, 0.201**2, terms)


def quantile_ratio(v: mp.mpf) -> mp.mpf:
    centred = mp.sqrt(-mp.expm1(-(5 + 9 * v) / (1 - v)))
    return mp.sqrt(2) * mp.erfinv(centred) / centred


def mills_rational() -> tuple[list[mp.mpf], list[mp.mpf]]:
    """P and Q with P(a) / Q(a) = Phi(-a) exp(a^2 / 2), by Lawson's reweighted least squares."""
    low, high = (1 / (mp.mpf(end) + 4) for end in MILLS_RANGE)
    nodes = [1 / u - 4 for u in chebyshev_nodes(low, high, 120)]
    values = [mp.ncdf(-a) * mp.exp(a * a / 2) for a in nodes]
    # Far out, rounding a^2 / 2 already costs a^2 ulps, so precision is better spent near the money.
    allowed = [value * (1 + min(a * a, 400)) for a, value in zip(nodes, values, strict=True)]
    rows = [
        [a**k for k in range(MILLS_DEGREE + 1)] + [-value * a**k for k in range(1, MILLS_DEGREE + 2)]
        for a, value in zip(nodes, values, strict=True)
    ]
    emphasis = [mp.mpf(1)] * len(nodes)
    denominators = [(1 + a / 4) ** (MILLS_DEGREE + 1) for a in nodes]
    for _ in range(15):
        weights = mp.diag([mp.sqrt(e) / (t * q) for e, t, q in zip(emphasis, allowed, denominators, strict=True)])
        weights /= max(weights)
        solution = list(mp.lu_solve(weights * mp.matrix(rows), weights * mp.matrix(values)))
        top, bottom = solution[: MILLS_DEGREE + 1], [mp.mpf(1), *solution[MILLS_DEGREE + 1 :]]
        for i, a in enumerate(nodes):
            denominators[i] = evaluate(bottom, a)
            emphasis[i] *= mp.sqrt(abs(evaluate(top, a) / denominators[i] - values[i]) / allowed[i])
    return top, bottom


def evaluate(coefficients: Sequence[mp.mpf], x: mp.mpf) -> mp.mpf:
    return mp.fsum(c * x**power for power, c in enumerate(coefficients))


def fit_all() -> dict[str, tuple[str, list[mp.mpf]]]:
    half_ln2 = 0.3466
    top, bottom = mills_rational()
    return {
        "EXP": (
            "exp(r) = 1 + r + r^2 P(r), for |r| <= ln(2) / 2",
            polynomial(lambda r: (mp.expm1(r) - r) / r**2, -half_ln2, half_ln2, 10),
        ),
        "LOG": ("ln((1 + f) / (1 - f)) = 2 f + f^3 P(f^2), for |f| <= 0.201", log_polynomial(7)),
        "SIN": (
            "sin(r) = r + r^3 P(r^2), for |r| <= pi / 2",
            polynomial(lambda w: (mp.sinc(mp.sqrt(w)) - 1) / w, 0, 1.571**2, 8),
        ),
        "COS": (
            "cos(r) = 1 + r^2 P(r^2), for |r| <= pi / 2",
            polynomial(lambda w: (mp.cos(mp.sqrt(w)) - 1) / w, 0, 1.571**2, 8),
        ),
        "ATAN": (
            "atan(t) = t + t^3 P(t^2), for |t| <= tan(pi / 8)",
            polynomial(lambda w: (mp.atan(mp.sqrt(w)) / mp.sqrt(w) - 1) / w, 0, 0.4143**2, 11),
        ),
        "PATH_EXP2": (
            "2^r = 1 + r P(r), for |r| <= 1/2",
            polynomial(lambda r: mp.expm1(r * mp.ln2) / r, -0.5, 0.5, 8),
        ),
        "PATH_LOG": ("As LOG, to the precision that a random draw needs", log_polynomial(4)),
        "PATH_SIN": (
            "sin(pi u) = u P(u^2), for |u| <= 1/2",
            polynomial(lambda w: mp.sinpi(mp.sqrt(w)) / mp.sqrt(w), 0, 0.25, 6),
        ),
        "PATH_COS": (
            "cos(pi u) = P(u^2), for |u| <= 1/2",
            polynomial(lambda w: mp.cospi(mp.sqrt(w)), 0, 0.25, 6),
        ),
        "PATH_QUANTILE": (
            "The normal quantile of u = (2 u - 1) P((w - 5) / (w + 9)), for w = -ln(4 u (1 - u)) <= 21.5",
            polynomial(quantile_ratio, -5 / 9, 16.5 / 30.5, 20),
        ),
        "MILLS_TOP": (f"Phi(-a) exp(a^2 / 2) = MILLS_TOP(a) / MILLS_BOTTOM(a), for a in {MILLS_RANGE}", top),
        "MILLS_BOTTOM": ("Every term is positive, so the sums lose no digits", bottom),
    }


def source() -> str:
    lines = ['"""Polynomial coefficients, lowest power first. Written by `make coefficients`: do not edit."""']
    with mp.workdps(120):
        for name, (meaning, coefficients) in fit_all().items():
            lines += ["", f"# {meaning}", f"{name} = (", *(f"    {float(c)!r}," for c in coefficients), ")"]
    return "\n".join(lines)


if __name__ == "__main__":
    print(source())
