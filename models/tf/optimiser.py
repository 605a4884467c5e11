"""What the optimisers share. All that changes in training is in a State, so any epoch can be run anywhere."""

import abc
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from models.architecture import Architecture, Parameters
from models.tf.forward import predictor
from models.tf.network import build

State: TypeAlias = dict[str, NDArray[Any]]  # "parameters", and whatever the optimiser carries along


class Data(NamedTuple):
    features: NDArray[Any]  # by row
    targets: NDArray[Any]
    weights: NDArray[Any]  # each error is multiplied by its own before it is squared

    def at(self, rows: NDArray[np.int64]) -> "Data":
        return Data(*(line[rows] for line in self))


class Optimiser(abc.ABC):
    def __init__(self, architecture: Architecture, batch_size: int | None) -> None:
        self.architecture, self.batch_size = architecture, batch_size
        self.network = build(architecture)
        self._predict = predictor(architecture, self.network)

    def loss(self, parameters: Parameters, data: Data) -> float:
        self.network.set_weights(self.architecture.split(parameters))
        return float(np.mean((data.weights * (self._predict(data.features) - data.targets)) ** 2))

    @abc.abstractmethod
    def steps_per_epoch(self, rows: int) -> int: ...

    @abc.abstractmethod
    def start(self, parameters: Parameters) -> State: ...

    @abc.abstractmethod
    def run(self, state: State, data: Data, rows: NDArray[np.int64], steps: int) -> tuple[State, float]:
        """Takes steps on the given rows, which may repeat. Returns the new state and the mean squared error."""
