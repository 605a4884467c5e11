"""A trained model in memory."""

import hashlib
from dataclasses import dataclass

import numpy as np

from models.architecture import Parameters
from models.recipes import Recipe


@dataclass(frozen=True, eq=False)
class Member:
    """One network, at the epoch with the best validation loss. Losses are mean squared errors, by epoch."""

    parameters: Parameters
    seed: int
    training_loss: list[float]
    validation_loss: list[float]
    seconds: float

    @property
    def hash(self) -> str:
        """SHA-256 of its weights."""
        return hashlib.sha256(self.parameters.tobytes()).hexdigest()


@dataclass(frozen=True, eq=False)
class Model:
    """An ensemble for each head of the recipe's feature map. A single ANN is an ensemble of one."""

    recipe: Recipe
    heads: dict[str, list[Member]]

    def stacked(self, head: str) -> Parameters:
        return np.stack([member.parameters for member in self.heads[head]])

    @property
    def hash(self) -> str:
        """SHA-256 of all the weights, in order."""
        return hashlib.sha256(b"".join(self.stacked(head).tobytes() for head in self.heads)).hexdigest()
