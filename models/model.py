"""A trained model in memory."""

import hashlib
from dataclasses import dataclass
from typing import Any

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


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The weights: an ensemble for each of its problem's heads, in their order. A single ANN is an ensemble of one."""

    recipe: Recipe
    heads: dict[str, list[Member]]

    def __repr__(self) -> str:
        return f"Model(recipe={self.recipe.name!r}, members={self.recipe.members}, hash={self.hash[:12]!r})"

    def to_frame(self) -> Any:
        """A row for each network, with its best validation loss (a mean squared error) and its processor seconds."""
        import pandas as pd

        rows = [(head, m.seed, min(m.validation_loss), m.seconds) for head in self.heads for m in self.heads[head]]
        return pd.DataFrame(rows, columns=["head", "seed", "validation_loss", "seconds"])

    def stacked(self, head: str) -> Parameters:
        return np.stack([member.parameters for member in self.heads[head]])

    @property
    def hash(self) -> str:
        """SHA-256 of all the weights, in order."""
        return hashlib.sha256(b"".join(self.stacked(head).tobytes() for head in self.heads)).hexdigest()
