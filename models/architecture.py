"""The shape of a dense network, and how its weights lie in one flat vector."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Parameters: TypeAlias = NDArray[Any]

MAX_LAYERS = 16
MAX_WIDTH = 4096


@dataclass(frozen=True)
class Architecture:
    inputs: int
    hidden: tuple[int, ...]
    activation: str
    output: str
    dtype: str

    def __post_init__(self) -> None:
        choices = {
            "activation": ("tanh", "relu", "squareplus"),
            "output": ("linear", "softplus"),
            "dtype": ("float32", "float64"),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be {' or '.join(allowed)}, but it is {getattr(self, name)!r}")
        if not (0 < len(self.hidden) <= MAX_LAYERS and all(type(w) is int and 0 < w <= MAX_WIDTH for w in self.widths)):
            raise ValueError(
                f"a network has 1 to {MAX_LAYERS} hidden layers of 1 to {MAX_WIDTH} units, not {self.hidden}"
            )

    def with_hidden(self, layers: int, width: int) -> "Architecture":
        if not 0 < layers <= MAX_LAYERS:
            raise ValueError(f"a network has 1 to {MAX_LAYERS} hidden layers, not {layers}")
        return replace(self, hidden=(width,) * layers)

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.inputs, *self.hidden, 1)

    @property
    def activations(self) -> tuple[str, ...]:
        return (*[self.activation] * len(self.hidden), self.output)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The name and shape of each array, in Keras' order."""
        return {
            f"{name}_{layer}": shape
            for layer, (fan_in, width) in enumerate(itertools.pairwise(self.widths))
            for name, shape in (("kernel", (fan_in, width)), ("bias", (width,)))
        }

    @property
    def sizes(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes.values()]

    def split(self, parameters: Parameters) -> list[Parameters]:
        pieces = np.split(parameters, np.cumsum(self.sizes)[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, self.shapes.values(), strict=True)]

    def both_ways(self, members: Parameters) -> Parameters:
        """The members in float64, and then each from its output to its inputs, with no biases, for a backward pass."""
        backwards = np.apply_along_axis(self._transposed, -1, members)
        both = np.zeros((2, *members.shape[:-1], max(members.shape[-1], backwards.shape[-1])))
        both[0, ..., : members.shape[-1]], both[1, ..., : backwards.shape[-1]] = members, backwards
        return both

    def _transposed(self, parameters: Parameters) -> Parameters:
        kernels = self.split(parameters)[::2]
        return self.join([part for kernel in kernels[::-1] for part in (kernel.T, np.zeros(len(kernel)))])

    def join(self, arrays: Sequence[Parameters]) -> Parameters:
        return np.concatenate([np.ravel(array) for array in arrays], dtype=self.dtype)
