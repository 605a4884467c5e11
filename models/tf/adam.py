"""Adam at Keras' defaults, with thousands of steps in one graph and one fused update for each array."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from models.architecture import Architecture, Parameters
from models.tf.network import build
from models.tf.optimiser import Data, Optimiser, State

SETTINGS = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-7}

_SLOTS = ("parameters", "means", "squares")
_STEPS_PER_STRETCH = 2_000
_WIDTH_STEP = 32  # each width is traced once, so there are few of them
_SPENT_MOMENTUM = 1e-30  # too small to move any weight by one bit
_ROWS_PER_CHECK = 96  # few enough that BLAS keeps to one thread


class Adam(Optimiser):
    """Most first-layer ReLU units die in training. Leaving them out of the arithmetic changes no update.

    It takes every weight in the data to be 1, as the paper does.
    """

    batch_size: int

    def steps_per_epoch(self, rows: int) -> int:
        return math.ceil(rows / self.batch_size)

    def start(self, parameters: Parameters) -> State:
        zeros = np.zeros_like(parameters)
        return {"parameters": parameters, "means": zeros, "squares": zeros, "steps": np.array(0, np.int64)}

    def run(self, state: State, data: Data, rows: NDArray[np.int64], steps: int) -> tuple[State, float]:
        rows, stretch = rows[: steps * self.batch_size], _STEPS_PER_STRETCH * self.batch_size
        squared_error = 0.0
        for start in range(0, len(rows), stretch):
            chosen = rows[start : start + stretch]
            state, error = self._run_stretch(state, data.features[chosen], data.targets[chosen])
            squared_error += error
        return state, squared_error / len(rows)

    def _run_stretch(self, state: State, features: NDArray[Any], targets: NDArray[Any]) -> tuple[State, float]:
        units = self._moving_units(state, features)
        narrow = dataclasses.replace(self.architecture, hidden=(len(units), *self.architecture.hidden[1:]))
        kernel, bias, onward, *rest = self.architecture.split(np.arange(len(state["parameters"])))
        kept = np.concatenate([np.ravel(part) for part in (kernel[:, units], bias[units], onward[units], *rest)])
        moved, squared_error = _graph(narrow, self.batch_size).run(
            [state[name][kept] for name in _SLOTS], features, targets, state["steps"]
        )
        steps = self.steps_per_epoch(len(targets))
        decays = (1.0, SETTINGS["beta1"] ** steps, SETTINGS["beta2"] ** steps)
        reached = {name: state[name] * decay for name, decay in zip(_SLOTS, decays, strict=True)}
        for name, values in zip(_SLOTS, moved, strict=True):
            reached[name][kept] = values
        return reached | {"steps": np.array(state["steps"] + steps)}, squared_error

    def _moving_units(self, state: State, features: NDArray[Any]) -> NDArray[np.int64]:
        """A first-layer unit with no momentum, which none of these rows switches on, stays as it is."""
        kernel, bias, *_ = self.architecture.split(state["parameters"])
        inward, biases, onward, *_ = self.architecture.split(np.abs(state["means"]) < _SPENT_MOMENTUM)
        still = np.flatnonzero(inward.all(0) & biases & onward.all(1) & (self.architecture.activation == "relu"))
        for start in range(0, len(features), _ROWS_PER_CHECK):
            highest = (features[start : start + _ROWS_PER_CHECK] @ kernel[:, still]).max(0)
            still = still[highest + bias[still] <= 0]
        spared = min(len(still), len(bias) - 1) // _WIDTH_STEP * _WIDTH_STEP
        return np.setdiff1d(np.arange(len(bias)), still[:spared])


class _Graph:
    def __init__(self, architecture: Architecture, batch_size: int) -> None:
        self.architecture, self.batch_size, self.network = architecture, batch_size, build(architecture)
        weights = [weight.value for weight in self.network.weights]
        self.slots = [weights, *([tf.Variable(tf.zeros_like(w)) for w in weights] for _ in _SLOTS[1:])]
        matrix, vector = (tf.TensorSpec(shape, architecture.dtype) for shape in ([None, architecture.inputs], [None]))
        self.compiled = tf.function(self._steps, input_signature=[matrix, vector, tf.TensorSpec([], tf.int64)])

    def run(self, values: list[Parameters], *arguments: NDArray[Any]) -> tuple[list[Parameters], float]:
        for slot, flat in zip(self.slots, values, strict=True):
            for variable, value in zip(slot, self.architecture.split(flat), strict=True):
                variable.assign(value)
        squared_error = float(self.compiled(*arguments))
        return [self.architecture.join([v.numpy() for v in slot]) for slot in self.slots], squared_error

    def _steps(self, features: Any, targets: Any, steps: Any) -> Any:
        dtype = self.architecture.dtype
        settings = {name: tf.constant(value, dtype) for name, value in SETTINGS.items()}
        squared_error = tf.constant(0.0, tf.float64)
        for start in tf.range(0, tf.size(targets), self.batch_size):
            tf.autograph.experimental.set_loop_options(parallel_iterations=1)
            batch = slice(start, start + self.batch_size)
            with tf.GradientTape() as tape:
                squares = tf.square(self.network(features[batch])[:, 0] - targets[batch])
                loss = tf.reduce_mean(squares)
            steps += 1
            powers = {f"{beta}_power": settings[beta] ** tf.cast(steps, dtype) for beta in ("beta1", "beta2")}
            for weights, mean, square, gradient in zip(*self.slots, tape.gradient(loss, self.slots[0]), strict=True):
                tf.raw_ops.ResourceApplyAdam(
                    var=weights.handle, m=mean.handle, v=square.handle, grad=gradient, **powers, **settings
                )
            squared_error += tf.cast(tf.reduce_sum(squares), tf.float64)
        return squared_error


_graph = functools.lru_cache(maxsize=32)(_Graph)
