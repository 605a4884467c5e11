"""Runs a trained model on features, in Numba or in TensorFlow."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.architecture import Architecture, Parameters
from models.kernels.dense import ACTIVATIONS, mean_output_float32, mean_output_float64, padded
from models.model import Model
from models.problem import Features
from pricing.kernels.rows import Floats
from pricing.kernels.threads import Threaded

Forward = Callable[[Floats], Floats]  # from a feature matrix to the members' mean output

_MULTIPLICATIONS_PER_CALL = 2**32  # about a fifth of a second, after which Ctrl-C is seen


def _numba_forward(architecture: Architecture, members: Parameters) -> Forward:
    kernel = mean_output_float32 if architecture.dtype == "float32" else mean_output_float64
    run = in_chunks(kernel, architecture, members, outputs=1)
    return lambda matrix: run(matrix)[0]


def rows_per_call(multiplications: int) -> int:
    return max(_MULTIPLICATIONS_PER_CALL // multiplications, 256)


def in_chunks(
    kernel: Threaded, architecture: Architecture, members: Parameters, outputs: int
) -> Callable[[Floats], Floats]:
    activations = ACTIVATIONS.index(architecture.activation), ACTIVATIONS.index(architecture.output)
    parameters, widths = padded(members), np.array(architecture.widths, np.int64)
    step = rows_per_call(members.size * outputs)

    def run(matrix: Floats) -> Floats:
        parts = []
        for start in range(0, max(matrix.shape[1], 1), step):
            chunk = np.ascontiguousarray(matrix[:, start : start + step])
            parts.append(np.empty((outputs, chunk.shape[1])))
            kernel(activations, (chunk, parameters, widths), parts[-1])
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    return run


def _tensorflow_forward(architecture: Architecture, members: Parameters) -> Forward:
    from models.tf.forward import ensemble_predictor

    predict = ensemble_predictor(architecture, members)
    return lambda matrix: predict(matrix.T)


BACKENDS = {"numba": _numba_forward, "tensorflow": _tensorflow_forward}


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    model: Model
    backend: str = "numba"

    def __post_init__(self) -> None:
        if self.backend not in BACKENDS:
            raise ValueError(f"backend must be {' or '.join(map(repr, BACKENDS))}, but it is {self.backend!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.backend)

    def __repr__(self) -> str:
        recipe = self.model.recipe
        return f"{type(self).__name__}(recipe={recipe.name!r}, members={recipe.members}, backend={self.backend!r})"

    @functools.cached_property
    def _forwards(self) -> list[Forward]:
        model = self.model
        return [BACKENDS[self.backend](model.recipe.architecture, model.stacked(head)) for head in model.heads]

    def values(self, features: Features) -> Floats:
        """NaN outside the domain."""
        values = np.full(len(features.head), np.nan)
        for head, forward in enumerate(self._forwards):
            chosen = features.head == head
            if chosen.all():
                values = forward(features.matrix)
            elif chosen.any():
                values[chosen] = 0.0
                rows = np.flatnonzero(chosen & (features.scale != 0))  # the others' offset is their value
                values[rows] = forward(features.matrix.take(rows, axis=1))
        np.maximum(values, features.floor, out=values)
        if features.ceiling is not None:
            np.minimum(values, features.ceiling, out=values)
        values *= features.scale
        values += features.offset
        return features.finish(values)
