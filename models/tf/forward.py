"""Runs networks as TensorFlow graphs. It needs no Keras, which the caller may have loaded on another backend."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from models.architecture import Architecture, Parameters

Predictor = Callable[[NDArray[Any]], NDArray[np.float64]]  # from features by row

_ROWS_PER_CALL = 16_384  # bounds the memory of a wide layer
ACTIVATIONS = {
    "tanh": tf.tanh,
    "relu": tf.nn.relu,
    "linear": tf.identity,
    "softplus": tf.nn.softplus,
    "squareplus": lambda x: 0.5 * (x + tf.sqrt(x * x + 1)),
}


def ensemble_predictor(architecture: Architecture, members: Parameters) -> Predictor:
    # As constants, equal members would be merged into one, and a timing of copies would mean nothing.
    weights = [[tf.Variable(array, trainable=False) for array in architecture.split(member)] for member in members]

    def output(flowing: Any, arrays: list[Any]) -> Any:
        for kernel, bias, activation in zip(arrays[::2], arrays[1::2], architecture.activations, strict=True):
            flowing = ACTIVATIONS[activation](tf.nn.bias_add(tf.matmul(flowing, kernel), bias))
        return flowing

    def mean(features: Any) -> Any:
        return tf.add_n([output(features, arrays) for arrays in weights]) / len(members)

    return predictor(architecture, mean)


def predictor(architecture: Architecture, network: Callable[[Any], Any]) -> Predictor:
    """The network as one traced graph, which is about ten times faster than Keras' `predict`."""
    dtype = architecture.dtype
    graph = tf.function(network, input_signature=[tf.TensorSpec([None, architecture.inputs], dtype)], autograph=False)

    def predict(rows: NDArray[Any]) -> NDArray[np.float64]:
        out = np.empty(len(rows))
        for start in range(0, len(rows), _ROWS_PER_CALL):
            chunk = slice(start, start + _ROWS_PER_CALL)
            out[chunk] = graph(np.ascontiguousarray(rows[chunk], dtype)).numpy()[:, 0]
        return out

    return predict
