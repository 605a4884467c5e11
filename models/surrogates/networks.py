"""A surrogate's networks: an ensemble for each output and, if some of the box was not learnt, one that guards it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.architecture import Architecture, Parameters
from models.box import Box
from models.domain import Fields, Mask
from models.surrogates.encoding import Feature, encode
from pricing.kernels.rows import Floats

GUARD = "guard"
LEAST_TRUST = 0.5  # a guard is trained to give 1 or more where there are values, and -1 or less where there are none


def head_names(outputs: int, is_guarded: bool) -> list[str]:
    """They name files, so they hold no text of the user's."""
    return [f"output{position}" for position in range(outputs)] + [GUARD] * is_guarded


def is_trusted(mean: Floats, spread: Floats) -> Mask:
    return mean - spread >= LEAST_TRUST


@dataclass(frozen=True, eq=False)
class Networks:
    box: Box
    features: Sequence[Feature]
    architecture: Architecture
    heads: dict[str, Parameters]  # by member; the outputs' networks give the function's own units

    def moments(self, fields: Fields) -> tuple[Floats, Floats]:
        """The members' mean and standard deviation, with a line for each head, on rows inside the box."""
        matrix, found = encode(self.box, self.features, fields), []
        for members in self.heads.values():
            found.append([])
            for parameters in members:
                *arrays, kernel, bias = self.architecture.split(parameters)
                flowing = matrix.T
                for weights, biases in zip(arrays[::2], arrays[1::2], strict=True):
                    sums = flowing @ weights + biases
                    flowing = 0.5 * (sums + np.sqrt(sums * sums + 1))
                found[-1].append((flowing @ kernel + bias)[:, 0])
        return np.mean(found, axis=1), np.std(found, axis=1, ddof=1)
