"""Builds the Keras networks, from code and plain arrays."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from models.architecture import Architecture, Parameters

_ROWS_PER_CALL = 16_384  # bounds the memory of a wide layer


def build(architecture: Architecture, seed: int = 0) -> Any:
    """A network at Keras' default initialisation. Activations are layers, so that their inputs can be watched."""
    dtype = architecture.dtype
    layers = [keras.Input((architecture.inputs,), dtype=dtype)]
    activations = [architecture.activation] * len(architecture.hidden) + [architecture.output]
    seeds = np.random.default_rng(seed).integers(2**31 - 1, size=len(activations)).tolist()
    for width, activation, layer_seed in zip(architecture.widths[1:], activations, seeds, strict=True):
        initialiser = keras.initializers.GlorotUniform(layer_seed)
        layers.append(keras.layers.Dense(width, kernel_initializer=initialiser, dtype=dtype))
        layers.append(keras.layers.Activation(activation, dtype=dtype))
    return keras.Sequential(layers)


def initial_parameters(architecture: Architecture, seed: int) -> Parameters:
    return architecture.join(build(architecture, seed).get_weights())


def build_ensemble(architecture: Architecture, members: Parameters) -> Any:
    """One Keras model that averages the members."""
    features = keras.Input((architecture.inputs,), dtype=architecture.dtype, name="features")
    outputs = []
    for parameters in members:
        network = build(architecture)
        network.set_weights(architecture.split(parameters))
        outputs.append(network(features))
    mean = keras.layers.Average(dtype=architecture.dtype)(outputs) if len(outputs) > 1 else outputs[0]
    return keras.Model(features, mean)


def keras_file(model: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.keras"
        model.save(path)
        return path.read_bytes()


def predictor(model: Any) -> Callable[[NDArray[Any]], NDArray[np.float64]]:
    """The model as one traced graph, which is about ten times faster than `predict`."""
    shape, dtype = model.inputs[0].shape, model.inputs[0].dtype
    graph = tf.function(model, input_signature=[tf.TensorSpec(shape, dtype)], autograph=False)

    def predict(rows: NDArray[Any]) -> NDArray[np.float64]:
        out = np.empty(len(rows))
        for start in range(0, len(rows), _ROWS_PER_CALL):
            chunk = slice(start, start + _ROWS_PER_CALL)
            out[chunk] = graph(np.ascontiguousarray(rows[chunk], dtype)).numpy()[:, 0]
        return out

    return predict
