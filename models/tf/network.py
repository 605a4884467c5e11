"""Builds the Keras networks, from code and plain arrays."""

import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np

from models.architecture import Architecture, Parameters


def build(architecture: Architecture, seed: int = 0) -> Any:
    """A network at Keras' default initialisation. Activations are layers, so that their inputs can be watched."""
    if keras.config.backend() != "tensorflow":
        raise ValueError(
            f"this process loaded Keras on {keras.config.backend()}, and training and export need it on TensorFlow; "
            "use the bench command, or import Keras afterwards"
        )
    dtype, activations = architecture.dtype, architecture.activations
    layers = [keras.Input((architecture.inputs,), dtype=dtype)]
    seeds = np.random.default_rng(seed).integers(2**31 - 1, size=len(activations)).tolist()
    for width, activation, layer_seed in zip(architecture.widths[1:], activations, seeds, strict=True):
        initialiser = keras.initializers.GlorotUniform(layer_seed)
        layers.append(keras.layers.Dense(width, kernel_initializer=initialiser, dtype=dtype))
        # Keras' squareplus has a 4 for our 1, so at twice the input it is twice ours.
        bent = [keras.layers.Activation(activation, dtype=dtype)]
        if activation == "squareplus":
            bent = [keras.layers.Rescaling(2.0, dtype=dtype), *bent, keras.layers.Rescaling(0.5, dtype=dtype)]
        layers += bent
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
