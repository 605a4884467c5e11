"""Surrogates with seeded random weights, which run as fast as learnt ones of their shape."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from models.architecture import Architecture
from models.box import box_of
from models.model import Member, Model
from models.recipes import Recipe
from models.surrogates.encoding import features_of
from models.surrogates.folder import FEATURES
from models.surrogates.networks import head_names
from models.surrogates.record import Accuracy, Cost, Learnt
from models.surrogates.surrogate import Surrogate


def untrained(
    inputs: Mapping[str, Any],
    hidden: tuple[int, ...] = (14,) * 5,
    outputs: tuple[str, ...] = ("value",),
    is_guarded: bool = False,
    activation: str = "squareplus",
) -> Surrogate:
    """Four members for each output. Its record states an error of 1."""
    box, rng = box_of(inputs), np.random.default_rng(0)
    features = features_of(box)
    architecture = Architecture(len(features), hidden, activation, "linear", "float64")

    def member(seed: int) -> Member:
        arrays = [rng.normal(size=shape) / math.sqrt(shape[0]) for shape in architecture.shapes.values()]
        return Member(architecture.join(arrays), seed, [1.0], [1.0], 0.0)

    recipe = Recipe("untrained", FEATURES, architecture, "levenberg-marquardt", None, 4, 4096, 1)
    heads = {head: [member(seed) for seed in range(recipe.members)] for head in head_names(len(outputs), is_guarded)}
    accuracy = {name: Accuracy(1.0, 1.0, 0.0, 1.0, {}, 1.0, 1.0, {}) for name in outputs}
    record = Learnt(
        "untrained", "", outputs, features, 0, 0, 0, 0, 0, [], [], 0.0, accuracy, Cost(None, 0.0, None, 0.0)
    )
    return Surrogate(Model(recipe, heads), box, record)
