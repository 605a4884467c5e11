"""Least squares within ranges, by MINPACK's Levenberg-Marquardt.

SciPy's own bounded solvers spend several times as long on a step as a Smile does. So a parameter that steps out of its
range is held at its end, and is let go if, once the others have settled, the fit would gain by that.
"""

from collections.abc import Iterable
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pricing.calibration.quotes import Quotes
from pricing.calibration.smile import Smile
from pricing.kernels.rows import Floats

MOST_EVALUATIONS = 200  # in one run of the solver
_MOST_RUNS = 8
_GAIN, _STEP = 1e-7, 1e-9  # a run ends below either: a share of the squared errors, and of the way from its start
_EXACT = 1e-9  # an error in vol that counts as none
_NO_VOL = 100.0  # the error of a quote that the model gives no vol
_SETTLED = (1, 2, 3, 4, 6, 7, 8)  # MINPACK's codes; the last three say that rounding allows no more
_PULL = 1e-3  # the cosine between the errors and a parameter's effect, past which it is worth letting go


class Point(NamedTuple):
    """`errors` are weighted, and `slopes` are theirs by each coordinate."""

    parameters: Floats
    vols: Floats
    errors: Floats
    slopes: Floats


class Solution(NamedTuple):
    point: Point
    converged: bool
    at_bound: NDArray[np.bool_]

    @property
    def cost(self) -> float:
        return float(self.point.errors @ self.point.errors)


class Solver:
    """A coordinate is the logarithm of a parameter that must be positive, or else the parameter itself."""

    def __init__(self, smile: Smile, quotes: Quotes) -> None:
        self._smile, self._quotes, self.evaluations = smile, quotes, 0
        self.started = 0.0  # when the first evaluation ended, since that one may load or compile a kernel
        self.lows, self.highs = np.array(list(smile.ranges.values()), float).T
        self.is_logged = self.lows > 0
        self._first, self._last = self._coordinates(self.lows), self._coordinates(self.highs)
        self._seen: dict[bytes, Point] = {}

    def best_of(self, starts: Iterable[tuple[float, ...]]) -> Solution:
        """A later start is tried only while the best fit is stuck or at a bound."""
        found = []
        with np.errstate(all="ignore"):
            for start in starts:
                found.append(self._solved(self._coordinates(np.clip(start, self.lows, self.highs))))
                best = min(found, key=lambda one: one.cost * (1.0 if one.converged else 1.01))
                if best.converged and not best.at_bound.any():
                    break
        return best

    def _coordinates(self, parameters: Floats) -> Floats:
        return np.log(parameters, out=parameters.copy(), where=self.is_logged)

    def _at(self, coordinates: Floats) -> Point:
        inside = np.minimum(np.maximum(coordinates, self._first), self._last)
        if (key := inside.tobytes()) not in self._seen:
            scales = np.exp(inside * self.is_logged)
            parameters = np.minimum(np.maximum(np.where(self.is_logged, scales, inside), self.lows), self.highs)
            vols, jacobian = self._smile(parameters)
            errors, slopes = (vols - self._quotes.vols) * self._quotes.weights, jacobian * self._quotes.weights
            if not np.isfinite(errors.sum() + slopes.sum()):
                errors, slopes = np.nan_to_num(errors, nan=_NO_VOL), np.nan_to_num(slopes, posinf=0.0, neginf=0.0)
            self._seen = dict(list(self._seen.items())[-3:])
            self._seen[key] = Point(parameters, vols, errors, slopes * scales[:, None])
            self.evaluations, self.started = self.evaluations + 1, self.started or perf_counter()
        return self._seen[key]

    def _solved(self, at: Floats) -> Solution:
        for _ in range(_MOST_RUNS):
            at, code = self._run(at)
            point, side = self._at(at), 1.0 * (at >= self._last) - (at <= self._first)
            size = np.sqrt(point.errors @ point.errors * (point.slopes**2).sum(axis=1))
            pull = side * (point.slopes @ point.errors) / (size + 1e-300)
            if code not in _SETTLED or pull.max() < _PULL or _is_exact(point):
                return Solution(point, code in _SETTLED and bool(np.isfinite(point.vols).all()), side != 0)
            freed = pull.argmax()
            at[freed] = np.clip(at[freed], self._first[freed], self._last[freed]) - 1e-9 * side[freed]
        return Solution(point, False, side != 0)

    def _run(self, start: Floats) -> tuple[Floats, int]:
        """The unknowns are moves from the start, so that the first step is at most 1."""
        from scipy.optimize import leastsq  # it is slow to import

        count = len(self._quotes.vols)
        rows = max(count, len(start))  # MINPACK needs as many errors as unknowns

        def errors(move: Floats) -> Floats:
            point, padded = self._at(start + move), np.zeros(rows)
            padded[:count] = 0.0 if _is_exact(point) else point.errors
            return padded

        def slopes(move: Floats) -> Floats:
            at, padded = start + move, np.zeros((len(start), rows))
            padded[:, :count] = self._at(at).slopes * ((at >= self._first) & (at <= self._last))[:, None]
            return padded

        limits: Any = {"ftol": _GAIN, "xtol": _STEP, "maxfev": MOST_EVALUATIONS, "factor": 1.0}
        move, *_, code = leastsq(
            errors, 0 * start, Dfun=slopes, col_deriv=True, full_output=True, diag=np.ones(len(start)), **limits
        )
        return start + move, code


def _is_exact(point: Point) -> bool:
    return bool(point.errors @ point.errors < _EXACT**2 * len(point.errors))
