"""PyChebyshev's full tensor and tensor trains, each within the number of calls."""

import contextlib
import functools
import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebfit, chebpts1
from pychebyshev import ChebyshevApproximation, ChebyshevTT
from scipy.interpolate import barycentric_interpolate
from scipy.optimize import linear_sum_assignment

from bench.speed.learning.cases import Course
from bench.speed.learning.peers import Trained
from models.box import Box
from models.domain import Fields, sobol_points
from pricing.kernels.rows import Floats

_LINES, _MOST_NODES, _MOST_RANK = 8, 32, 14
_SEARCH_SECONDS = 6.0  # after which no other train is begun
_CALLS_PER_ENTRY = 1.9  # of a train's cores, in a sweep there and back


@dataclass(frozen=True)
class Axis:
    """An input on -1 to 1. A whole number or a choice has a node for each of its values."""

    box: Box
    name: str
    is_log: bool = False

    @property
    def levels(self) -> int | None:
        return None if math.isinf(levels := self.box.levels(self.name)) else int(levels)

    def share(self, x: Floats) -> Floats:
        """Of the box's unit line."""
        if self.levels:
            return 1 - np.arccos(x) / np.pi
        low, high, _ = self.box.ranges[self.name]
        return low * ((high / low) ** ((x + 1) / 2) - 1) / (high - low) if self.is_log else (x + 1) / 2

    def place(self, share: Floats) -> Floats:
        if self.levels:
            return -np.cos(np.pi * share)
        low, high, _ = self.box.ranges[self.name]
        return 2 * (np.log1p(share * (high - low) / low) / np.log(high / low) if self.is_log else share) - 1

    def asked(self, count: int) -> Floats:
        """`count` nodes. Too few for a whole number's values are those that lie nearest to Chebyshev's points."""
        if not self.levels:
            return chebpts1(count)
        distances = (chebpts1(count)[:, None] - np.linspace(-1, 1, self.levels)) ** 2
        return chebpts1(self.levels)[linear_sum_assignment(distances)[1]]

    def filled(self, values: Floats, along: int) -> Floats:
        """With the whole numbers that were not asked, by the polynomial through those that were."""
        if not self.levels or values.shape[along] == self.levels:
            return values
        if values.shape[along] == 1:
            return values.repeat(self.levels, along)
        asked, every = self.share(self.asked(values.shape[along])), self.share(chebpts1(self.levels))
        return barycentric_interpolate(asked, values, every, axis=along, rng=0)


class _OverBudget(Exception):
    pass


def learn(course: Course, samples: int) -> Trained:
    axes, tails = zip(*(_surveyed(course, name) for name in _ordered(course.box)), strict=True)
    found = [*_tensor(course, samples, axes, tails), *_trains(course, samples, axes, tails)]
    return min(found, key=lambda trained: course.score(trained.predict))


def _ordered(box: Box) -> list[str]:
    """Many nodes cost least at the ends of a train."""
    return sorted(box.inputs, key=lambda name: (name in box.choices) - (name in box.whole))


def _surveyed(course: Course, name: str) -> tuple[Axis, Floats]:
    """The better scale, and the squared error that each number of nodes leaves. These calls are not counted."""
    box, plain = course.box, Axis(course.box, name)
    if name in box.choices:
        return plain, np.zeros(0)
    axes = [plain] if plain.levels or box.ranges[name].low <= 0 else [plain, Axis(box, name, is_log=True)]
    return min(((axis, _tail(course, axis)) for axis in axes), key=lambda pair: np.log(pair[1][3:9] + 1e-30).sum())


def _tail(course: Course, axis: Axis) -> Floats:
    box, nodes = course.box, chebpts1(axis.levels or _MOST_NODES)
    unit = np.tile(sobol_points(len(box.inputs), _LINES, seed=2), len(nodes))
    unit[box.inputs.index(axis.name)] = np.repeat(axis.share(nodes), _LINES)
    lines = course.ask(box.points(unit))[0].reshape(-1, _LINES)
    if axis.levels:
        fits = (axis.filled(lines[np.isin(nodes, axis.asked(n))], 0) for n in range(1, axis.levels + 1))
        return np.array([np.mean((fit - lines) ** 2) for fit in (0, *fits)])
    return np.cumsum((chebfit(nodes, lines, len(nodes) - 1) ** 2).mean(axis=1)[::-1])[::-1] / 2


def _shared(nodes: list[int], tails: Sequence[Floats], calls: Callable[[list[int]], float], budget: float) -> list[int]:
    """Nodes go, one or two at a time, where they take away most error for their calls. Empty if none fit."""
    if calls(nodes) > budget:
        return []
    while steps := [
        ((tail[nodes[k]] - tail[more[k]]) / (calls(more) - calls(nodes)), more)
        for k, tail in enumerate(tails)
        for more in ([*nodes[:k], nodes[k] + extra, *nodes[k + 1 :]] for extra in (1, 2))
        if more[k] < len(tail) and calls(more) <= budget
    ]:
        nodes = max(steps)[1]
    return nodes


def _values(course: Course, axes: Sequence[Axis], points: Floats) -> Floats:
    shares = {axis.name: axis.share(line) for axis, line in zip(axes, points, strict=True)}
    return course.ask(course.box.points(np.array([shares[name] for name in course.box.inputs])))[0]


def _points(axes: Sequence[Axis], fields: Fields) -> Floats:
    shares = dict(zip(axes[0].box.inputs, axes[0].box.unit(fields), strict=True))
    return np.array([axis.place(shares[axis.name]) for axis in axes]).T


def _tensor(course: Course, samples: int, axes: Sequence[Axis], tails: Sequence[Floats]) -> Iterator[Trained]:
    least = [len(course.box.choices.get(axis.name, ())) or 1 for axis in axes]
    if nodes := _shared(least, tails, math.prod, samples):
        grid = np.array(np.meshgrid(*map(Axis.asked, axes, nodes), indexing="ij")).reshape(len(axes), -1)
        values = _values(course, axes, grid).reshape(nodes)
        for along, axis in enumerate(axes):
            values = axis.filled(values, along)
        tensor = ChebyshevApproximation.from_values(values, len(axes), [(-1.0, 1.0)] * len(axes), list(values.shape))
        yield Trained(
            lambda fields: tensor.vectorized_eval_batch(_points(axes, fields), [0] * len(axes)),
            math.prod(nodes),
            f"full tensor, nodes {' x '.join(map(str, nodes))}",
        )


def _trains(course: Course, samples: int, axes: Sequence[Axis], tails: Sequence[Floats]) -> Iterator[Trained]:
    """Both ways round, from the highest rank that fits downwards: a lower one leaves calls for more nodes."""
    start = time.process_time()
    for rank in range(_MOST_RANK, 1, -1):
        least = [axis.levels or rank for axis in axes]
        nodes = _shared(least, tails, functools.partial(_entries, rank), samples / _CALLS_PER_ENTRY)
        for way in (1, -1):
            if nodes and time.process_time() - start < _SEARCH_SECONDS:
                with contextlib.suppress(_OverBudget):
                    yield _train(course, samples, axes[::way], nodes[::way], rank)


def _entries(rank: int, nodes: list[int]) -> int:
    ranks = [1, *(min(rank, *pair) for pair in itertools.pairwise(nodes)), 1]
    return sum(left * count * right for left, count, right in zip(ranks, nodes, ranks[1:], strict=False))


def _train(course: Course, samples: int, axes: Sequence[Axis], nodes: list[int], rank: int) -> Trained:
    calls = itertools.count(1)

    def function(point: list[float], _: Any) -> float:
        if next(calls) > samples:
            raise _OverBudget
        return _values(course, axes, np.array(point)[:, None]).item()

    train = ChebyshevTT(function, len(axes), [(-1.0, 1.0)] * len(axes), nodes, rank, tolerance=0.0, max_sweeps=1)
    train.build(verbose=False, seed=0)
    settings = f"tensor train, rank {rank}, nodes {' x '.join(map(str, nodes))}"
    return Trained(lambda fields: train.eval_batch(_points(axes, fields)), next(calls) - 1, settings)
