"""Nodes and quadrature rules for the exercise boundary, from coarse to fine, in one table that a kernel can read."""

import functools
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pricing.kernels.rows import Floats


class Level(NamedTuple):
    """A scheme, and the bounds that its errors were measured to keep, per unit of the interest at stake."""

    nodes: int  # an even number
    root: float  # of the time to expiry, in which the boundary is a polynomial; a high one suits few nodes only
    points: int  # in each node's integral
    premium_points: int
    error: float
    turning_error: float  # more, where the boundary turns from one law near expiry to another
    settling: float  # the error grows fast once the boundary settles at more than this pace


LEVELS = (
    Level(2, 4.0, 2, 6, 1.7e-2, 6e-3, 1.4),
    Level(4, 4.0, 4, 12, 1.6e-4, 4e-4, 2.2),
    Level(6, 4.0, 6, 16, 1.1e-5, 6e-5, 2.8),
    Level(8, 3.0, 8, 24, 1.5e-6, 1.4e-5, 3.3),
    Level(12, 2.5, 12, 36, 1.4e-7, 2.2e-6, 5.5),
    Level(18, 2.5, 22, 60, 2e-8, 3.5e-7, 9.0),
    Level(32, 2.5, 36, 128, 5e-10, 1e-8, 14.0),
)
MOST_NODES, MOST_POINTS = LEVELS[-1].nodes, LEVELS[-1].points
# A point's columns: its time from now, as a share; its weight; the time's root; and what each node adds to the depth.
SHARE, WEIGHT, ROOT, BASIS = range(4)

# Where its points lie in the table: each node's and then its own time, the premium's plain rule, and its graded one.
Scheme: TypeAlias = Any
_SCHEME = np.dtype([(name, np.int64) for name in ("nodes", "points", "first", "plain", "graded", "end")])

_SOONEST, _SOON = 1e-9, 0.02  # a graded rule spreads its early points evenly over the logarithm of time between them


@functools.cache
def tables() -> tuple[NDArray[np.void], Floats]:
    """A Scheme for each of the LEVELS, and all their points."""
    lines: list[Floats] = []
    schemes, first = [], 0
    for level in LEVELS:
        points, (shares, weights) = functools.partial(_points, level), _rule(level.points)
        own = [
            points(tau, tau * np.append(shares, 1), np.append(tau * weights, 1)) for tau in _nodes(level) ** level.root
        ]
        rules = _rule(level.premium_points, crowding=1.5), _graded_rule(level.premium_points)
        parts = [np.vstack(own), *(points(1.0, *rule) for rule in rules)]
        edges = first + np.cumsum([0, *map(len, parts)])
        schemes.append((level.nodes, level.points, *edges))
        lines, first = lines + parts, edges[-1]
    return np.array(schemes, _SCHEME), np.vstack(lines)


@functools.cache
def _nodes(level: Level) -> Floats:
    """Gauss-Radau's, for the weight that the boundary has in a price. Errors between them then cancel."""
    from scipy.special import roots_jacobi

    return np.append((roots_jacobi(level.nodes - 1, 1, 2 * level.root - 1)[0] + 1) / 2, 1.0)


def _rule(count: int, crowding: float = 1.0) -> tuple[Floats, Floats]:
    """Gauss-Legendre in an angle, which takes the square root out of both ends. `crowding` moves points towards now."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    angles = np.pi / 4 * (nodes + 1)
    times = np.sin(angles) ** (2 * crowding)
    return times, np.pi / 2 * crowding * weights * times / np.tan(angles)


def _graded_rule(count: int) -> tuple[Floats, Floats]:
    """With points ever nearer to now, where gamma's integrand lies if spot is near the boundary."""
    (times, weights), (nodes, early) = _rule(count), np.polynomial.legendre.leggauss(count + 10)
    span = np.log(_SOON / _SOONEST) / 2
    soon = _SOON * np.exp(span * (nodes - 1))
    return np.append(soon, _SOON + (1 - _SOON) * times), np.append(early * soon * span, (1 - _SOON) * weights)


def _points(level: Level, tau: float, times: Floats, weights: Floats) -> Floats:
    nodes, left, others = _nodes(level), np.maximum(tau - times, 0.0), ~np.eye(level.nodes, dtype=bool)
    apart = np.where(others, left[:, None, None] ** (1 / level.root) - nodes, 1.0)
    table = np.zeros((len(times), BASIS + MOST_NODES))
    table[:, SHARE], table[:, WEIGHT], table[:, ROOT] = times, weights, np.sqrt(times)
    lagrange = np.prod(apart / np.where(others, nodes[:, None] - nodes, 1.0), axis=2)
    table[:, BASIS : BASIS + level.nodes] = np.sqrt(left)[:, None] * lagrange
    return table
