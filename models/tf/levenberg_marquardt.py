"""Levenberg-Marquardt, with each step bent to follow the loss's valleys.

A small network's loss has long curved valleys. A step predicts new residuals; a few chord iterations, which reuse its
factorisation, then pull the weights back to where that prediction holds. The first of them is the geodesic
acceleration of Transtrum and Sethna (2012), which is worth two orders of magnitude in the final error.

TensorFlow runs and differentiates the network. The normal equations go to BLAS and LAPACK, which are three times
faster than it in double precision.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import tensorflow as tf
import threadpoolctl
from numpy.typing import NDArray

from models.architecture import Architecture, Parameters
from models.tf.forward import ACTIVATIONS
from models.tf.optimiser import Data, Optimiser, State

STEPS_PER_EPOCH = 100
_TRIES = 12
_CHORDS = 4
_DAMPING_RANGE = (1e-15, 1e6)
_JACOBIAN_ROWS = 2_048  # at a time

Vector = NDArray[np.float64]


class Step(NamedTuple):
    parameters: Parameters
    damping: float
    loss: float  # the mean of the squared, weighted errors


class _Graphs:
    """They hold no state, so threads can share them."""

    def __init__(self, architecture: Architecture, one_sided: bool) -> None:
        self._architecture, self._one_sided = architecture, one_sided
        shapes = ([sum(architecture.sizes)], [architecture.inputs, None], [None], [None])
        specs = [tf.TensorSpec(shape, tf.float64) for shape in shapes]
        self.residuals, self.factors = (
            tf.function(graph, autograph=False).get_concrete_function(*specs)
            for graph in (lambda *given: self._forward(*given)[0], self._factors)
        )

    def _forward(self, parameters: Any, features: Any, targets: Any, weights: Any) -> tuple[Any, list[Any], list[Any]]:
        architecture, inputs, sums, flowing = self._architecture, [], [], features
        pieces = tf.split(parameters, architecture.sizes)
        for kernel, bias, activation in zip(pieces[::2], pieces[1::2], architecture.activations, strict=True):
            inputs.append(flowing)
            sums.append(tf.matmul(tf.reshape(kernel, [-1, bias.shape[0]]), flowing, transpose_a=True) + bias[:, None])
            flowing = ACTIVATIONS[activation](sums[-1])
        errors = flowing[0] - targets
        return weights * (targets * tf.minimum(targets * errors, 0) if self._one_sided else errors), inputs, sums

    def _factors(self, *given: Any) -> list[tuple[Any, Any]]:
        """Rows do not mix, so one backward pass gives every row's slope at every layer."""
        with tf.GradientTape() as tape:
            tape.watch(given[0])
            residuals, inputs, sums = self._forward(*given)
        biased = (tf.concat([below, tf.ones_like(below[:1])], 0) for below in inputs)
        return list(zip(biased, tape.gradient(residuals, sums), strict=True))


graphs = functools.lru_cache(maxsize=8)(_Graphs)


class _Jacobian:
    """Of the residuals. A layer's part of it is the product of its inputs and its slopes, so only those are kept."""

    def __init__(self, factors: list[tuple[Any, Any]]) -> None:
        self._layers = [(np.asarray(below), np.asarray(slopes)) for below, slopes in factors]
        self._ends = np.cumsum([len(below) * len(slopes) for below, slopes in self._layers])

    def _by_layer(self, array: Any) -> Iterator[tuple[Any, Any, Any]]:
        for (below, slopes), part in zip(self._layers, np.split(array, self._ends[:-1]), strict=True):
            yield below, slopes, part.reshape(len(below), len(slopes), *array.shape[1:])

    def times(self, step: Vector) -> Vector:
        return sum(np.einsum("ij,ij->j", part.T @ below, slopes) for below, slopes, part in self._by_layer(step))

    def transposed_times(self, residuals: Vector) -> Vector:
        return np.concatenate([(below @ (slopes * residuals).T).ravel() for below, slopes in self._layers])

    def curvature(self) -> Any:
        rows = self._layers[0][0].shape[1]
        size = -(-rows // -(-rows // _JACOBIAN_ROWS))
        block, total = np.empty((self._ends[-1], size)), 0.0
        for start in range(0, rows, size):
            chosen, lines = slice(start, start + size), block[:, : rows - start]
            for below, slopes, part in self._by_layer(lines):
                np.multiply(below[:, None, chosen], slopes[None, :, chosen], out=part)
            total += lines @ lines.T
        return total


def descend(
    architecture: Architecture,
    data: Data,
    parameters: Parameters,
    damping: float,
    prior: float = 0.0,
    least_variance: float = 0.0,
    one_sided: bool = False,
) -> Iterator[Step]:
    """Each step that lowers the loss, until none does.

    The weights have a normal prior of precision `prior`, and the errors the variance that they show, or at least
    `least_variance`. If `one_sided`, targets are 1 or -1, and an output beyond its target is no error.
    """
    graph = graphs(architecture, one_sided)
    constants = [tf.constant(line, tf.float64) for line in (data.features.T, data.targets, data.weights)]

    def residuals_at(point: Parameters) -> Vector:
        return np.asarray(graph.residuals(tf.constant(point), *constants))

    residuals = residuals_at(parameters)
    while True:
        jacobian = _Jacobian(graph.factors(tf.constant(parameters), *constants))
        decay = prior * max(np.mean(residuals**2), least_variance)
        curvature, gradient = jacobian.curvature(), jacobian.transposed_times(residuals) + decay * parameters
        diagonal, cost = curvature.diagonal().copy(), residuals @ residuals + decay * parameters @ parameters
        for _ in range(_TRIES):
            np.fill_diagonal(curvature, diagonal + damping + decay)
            trials = list(_trials(curvature, gradient, damping, jacobian, parameters, residuals, residuals_at, decay))
            if better := [trial for trial in trials if trial[0] < cost]:
                _, parameters, residuals = min(better, key=lambda trial: trial[0])
                break
            damping = min(3 * damping, _DAMPING_RANGE[1])
        else:
            return
        damping = max(damping / 2, _DAMPING_RANGE[0])
        yield Step(parameters, damping, float(np.mean(residuals**2)))


def _trials(
    damped: Any,
    gradient: Vector,
    damping: float,
    jacobian: _Jacobian,
    start: Parameters,
    residuals: Vector,
    residuals_at: Any,
    decay: float,
) -> Iterator[tuple[float, Parameters, Vector]]:
    """The cost, weights and residuals after the plain step, and after each chord while they help."""
    try:
        factor = np.linalg.cholesky(damped).T, False
    except np.linalg.LinAlgError:
        return
    velocity = -scipy.linalg.cho_solve(factor, gradient, check_finite=False)
    predicted, point, least = residuals + jacobian.times(velocity), start + velocity, np.inf
    for chord in range(_CHORDS + 1):
        with np.errstate(all="ignore"):  # a wild step is refused like any other that does not help
            found = residuals_at(point)
            cost = found @ found + decay * point @ point
            yield cost, point, found
            if chord == _CHORDS or (chord > 1 and not cost < least):
                return
            least = min(least, cost)
            pull = jacobian.transposed_times(found - predicted) + damping * (point - start - velocity)
            point = point - scipy.linalg.cho_solve(factor, pull, check_finite=False)


class LevenbergMarquardt(Optimiser):
    def steps_per_epoch(self, rows: int) -> int:
        return STEPS_PER_EPOCH

    def start(self, parameters: Parameters) -> State:
        return {"parameters": parameters, "damping": np.array(1.0)}

    def run(self, state: State, data: Data, rows: NDArray[np.int64], steps: int) -> tuple[State, float]:
        # A bootstrap repeats a third of its rows; weighting them is the same fit for less work.
        distinct, repeats = np.unique(rows, return_counts=True)
        bag, last = data.at(distinct), Step(state["parameters"], float(state["damping"]), np.nan)
        bag = bag._replace(weights=bag.weights * np.sqrt(repeats))
        with threadpoolctl.threadpool_limits(1, "blas"):
            *_, last = last, *itertools.islice(descend(self.architecture, bag, last.parameters, last.damping), steps)
        reached = {"parameters": last.parameters, "damping": np.array(last.damping)}
        return reached, self.loss(last.parameters, data.at(rows))
