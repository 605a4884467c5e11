"""Levenberg-Marquardt with geodesic acceleration (Transtrum and Sethna, 2012).

A small network's loss has long curved valleys. The second-order correction lets a step follow them,
which is worth two orders of magnitude in the final error for the same time.
"""

from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from models.architecture import Architecture, Parameters
from models.tf.optimiser import Data, Optimiser, State

STEPS_PER_EPOCH = 100
_TRIES = 12
_PROBE = 0.1  # the share of a step over which its curvature is measured
_DAMPING_RANGE = (1e-15, 1e6)


class LevenbergMarquardt(Optimiser):
    def __init__(self, architecture: Architecture, batch_size: int | None) -> None:
        super().__init__(architecture, batch_size)
        vector, matrix = (tf.TensorSpec(shape, tf.float64) for shape in ([None], [None, architecture.inputs]))
        scalar, parameters = (tf.TensorSpec(shape, tf.float64) for shape in ([], [sum(architecture.sizes)]))
        self._compiled_step = tf.function(self._step, input_signature=[parameters, scalar, matrix, vector, vector])

    def steps_per_epoch(self, rows: int) -> int:
        return STEPS_PER_EPOCH

    def start(self, parameters: Parameters) -> State:
        return {"parameters": parameters, "damping": np.array(1.0)}

    def run(self, state: State, data: Data, rows: NDArray[np.int64], steps: int) -> tuple[State, float]:
        # A bootstrap repeats a third of its rows; weighting them is the same fit for less work.
        distinct, repeats = np.unique(rows, return_counts=True)
        features, targets, weights = data.at(distinct)
        constants = [tf.constant(array) for array in (features, targets, weights * np.sqrt(repeats))]
        parameters, damping = state["parameters"], state["damping"]
        for _ in range(steps):
            parameters, damping = self._compiled_step(parameters, damping, *constants)
        reached = {"parameters": parameters.numpy(), "damping": damping.numpy()}  # type: ignore[attr-defined]
        return reached, self.loss(reached["parameters"], data.at(rows))

    def _assign(self, parameters: Any) -> None:
        for variable, piece in zip(self.variables, tf.split(parameters, self.architecture.sizes), strict=True):
            variable.assign(tf.reshape(piece, variable.shape))

    def _jacobian(self, features: Any) -> Any:
        """Rows do not mix, so one backward pass gives every row's gradient at every layer."""
        inputs, sums, flowing = [], [], features
        with tf.GradientTape() as tape:
            for dense, activation in zip(self.network.layers[::2], self.network.layers[1::2], strict=True):
                inputs.append(flowing)
                sums.append(dense(flowing))
                flowing = activation(sums[-1])
        columns = []
        for below, slope in zip(inputs, tape.gradient(flowing, sums), strict=True):
            outer = below[:, :, None] * slope[:, None, :]
            columns += [tf.reshape(outer, [-1, below.shape[1] * slope.shape[1]]), slope]
        return tf.concat(columns, axis=1)

    def _step(self, parameters: Any, damping: Any, features: Any, targets: Any, weights: Any) -> tuple[Any, Any]:
        def residuals(at: Any) -> Any:
            self._assign(at)
            return weights * (self.network(features)[:, 0] - targets)

        current = residuals(parameters)
        jacobian = weights[:, None] * self._jacobian(features)
        curvature = tf.matmul(jacobian, jacobian, transpose_a=True)

        def descent(factor: Any, errors: Any) -> Any:
            return -tf.linalg.cholesky_solve(factor, tf.matmul(jacobian, errors[:, None], transpose_a=True))[:, 0]

        for _ in tf.range(_TRIES):
            # A failed factorisation gives NaN, which is refused like any step that does not help.
            factor = tf.linalg.cholesky(curvature + damping * tf.eye(curvature.shape[0], dtype=tf.float64))
            velocity = descent(factor, current)
            slope = (residuals(parameters + _PROBE * velocity) - current) / _PROBE
            bend = 2 / _PROBE * (slope - tf.linalg.matvec(jacobian, velocity))
            trial = parameters + velocity + 0.5 * descent(factor, bend)
            if tf.nn.l2_loss(residuals(trial)) < tf.nn.l2_loss(current):
                parameters, damping = trial, damping / 2
                break
            damping *= 3
        return parameters, tf.clip_by_value(damping, *_DAMPING_RANGE)
