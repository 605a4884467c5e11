"""Levenberg-Marquardt, with each step bent to follow the loss's valleys.

A small network's loss has long curved valleys. A step predicts new residuals; a few chord iterations, which reuse its
factorisation, then pull the weights back to where that prediction holds. The first of them is the geodesic
acceleration of Transtrum and Sethna (2012), which is worth two orders of magnitude in the final error.

TensorFlow runs and differentiates the network. The normal equations go to BLAS and LAPACK.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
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
_STEPS_PER_PRECISION, _PRECISION_MOVE, _PRECISIONS = 10, 4.0, (1e-3, 1e3)
# While the loss falls by a tenth between updates, the weights look as if they wanted a tighter prior than they do.
_STILL_FALLING, _TEMPERING = 0.9, 0.1
_JACOBIAN_ROWS = 2_048  # at a time

Vector = NDArray[np.float64]


class Step(NamedTuple):
    parameters: Parameters
    damping: float
    loss: float  # the mean of the squared, weighted errors
    precision: float = 0.0  # of the prior


class Prior(NamedTuple):
    """A normal prior on the weights. It pulls in proportion to the errors' variance, or to `least_variance`.

    A precision above 0 is only where it starts: it moves to what the data make most likely.
    """

    centre: Parameters | float = 0.0
    precision: float = 0.0
    least_variance: float = 0.0


class _Trial(NamedTuple):
    cost: float
    point: Parameters
    residuals: Vector


_NO_PRIOR = Prior()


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
        by_layer = [np.einsum("ij,ij->j", part.T @ below, slopes) for below, slopes, part in self._by_layer(step)]
        return np.sum(by_layer, axis=0)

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


def _constants(data: Data) -> list[Any]:
    return [tf.constant(line, tf.float64) for line in (data.features.T, data.targets, data.weights)]


def loss_at(architecture: Architecture, data: Data, parameters: Parameters, one_sided: bool = False) -> float:
    return float(np.mean(graphs(architecture, one_sided).residuals(tf.constant(parameters), *_constants(data)) ** 2))


def descend(
    architecture: Architecture,
    data: Data,
    parameters: Parameters,
    damping: float,
    prior: Prior = _NO_PRIOR,
    one_sided: bool = False,
) -> Iterator[Step]:
    """Each step that lowers the cost, until none does.

    If `one_sided`, targets are 1 or -1, and an output beyond its target is no error.
    """
    graph, constants = graphs(architecture, one_sided), _constants(data)

    def trial_at(point: Parameters, decay: float) -> _Trial:
        residuals = np.asarray(graph.residuals(tf.constant(point), *constants))
        return _Trial(residuals @ residuals + decay * np.sum((point - prior.centre) ** 2), point, residuals)

    residuals, precision = trial_at(parameters, 0.0).residuals, prior.precision
    losses = [float(np.mean(residuals**2))]
    while True:
        jacobian = _Jacobian(graph.factors(tf.constant(parameters), *constants))
        curvature, offset = jacobian.curvature(), parameters - prior.centre
        variance = max(losses[-1], prior.least_variance)
        if precision and len(losses) % _STEPS_PER_PRECISION == 0:
            tempering = _TEMPERING if losses[-1] < _STILL_FALLING * losses[2 - _STEPS_PER_PRECISION] else 1.0
            precision = _likelier_precision(precision, variance, curvature, offset, residuals, tempering)
        decay = precision * variance
        here = _Trial(float(residuals @ residuals + decay * offset @ offset), parameters, residuals)
        gradient = jacobian.transposed_times(residuals) + decay * offset
        diagonal, tried = curvature.diagonal().copy(), functools.partial(trial_at, decay=decay)
        for _ in range(_TRIES):
            np.fill_diagonal(curvature, diagonal + damping + decay)
            if (best := _best_trial(here, curvature, gradient, damping, jacobian, tried)) is not here:
                break
            damping = min(3 * damping, _DAMPING_RANGE[1])
        else:
            return
        (_, parameters, residuals), damping = best, max(damping / 2, _DAMPING_RANGE[0])
        losses.append(float(np.mean(residuals**2)))
        yield Step(parameters, damping, losses[-1], precision)


def _likelier_precision(
    precision: float, variance: float, curvature: Any, offset: Vector, residuals: Vector, tempering: float
) -> float:
    """One move of MacKay's (1992) evidence iteration, which counts the weights that the data determine."""
    decay = precision * variance
    try:
        root = np.linalg.cholesky(curvature + decay * np.eye(len(offset)))
    except np.linalg.LinAlgError:  # the pull is below rounding, and so does not matter
        return precision
    determined = len(offset) - decay * np.sum(scipy.linalg.lapack.dtrtri(root.T)[0] ** 2)
    noise = residuals @ residuals / max(len(residuals) - determined, 1.0)
    likelier = tempering * determined / (offset @ offset) * max(noise / variance, 1.0)
    return float(np.clip(likelier, precision / _PRECISION_MOVE, precision * _PRECISION_MOVE).clip(*_PRECISIONS))


@np.errstate(all="ignore")  # a wild step is refused like any other that does not help
def _best_trial(
    here: _Trial, damped: Any, gradient: Vector, damping: float, jacobian: _Jacobian, tried: Callable[..., _Trial]
) -> _Trial:
    """Of staying here, the plain step, and each chord after it while they help."""
    try:
        solve = functools.partial(scipy.linalg.cho_solve, (np.linalg.cholesky(damped).T, False), check_finite=False)
    except np.linalg.LinAlgError:
        return here
    velocity = -solve(gradient)
    plain, predicted = here.point + velocity, here.residuals + jacobian.times(velocity)
    trials = [tried(plain)]
    while len(trials) <= _CHORDS and (len(trials) <= 2 or trials[-1].cost < trials[-2].cost):
        _, point, residuals = trials[-1]
        trials.append(
            tried(point - solve(jacobian.transposed_times(residuals - predicted) + damping * (point - plain)))
        )
    return min(here, *trials, key=lambda trial: trial.cost)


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
