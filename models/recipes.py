"""Recipes are data: the same code trains, stores and prices all of them."""

from dataclasses import dataclass, replace
from typing import Any

from models.architecture import Architecture

VALIDATION_SHARE = 0.15
LIMITS = {"members": (1, 1_000), "samples": (20, 50_000_000), "epochs": (1, 10_000), "seed": (0, 2**32 - 1)}
# Levenberg-Marquardt holds a Jacobian of samples by weights.
MAX_JACOBIAN_ENTRIES = 100_000_000


@dataclass(frozen=True)
class Recipe:
    """One member is the single ANN, trained on the data as drawn. More are each trained on a bootstrap."""

    name: str
    features: str  # a key of FEATURE_MAPS
    architecture: Architecture
    optimiser: str  # "levenberg-marquardt" or "adam"
    batch_size: int | None  # None for the whole training set
    members: int
    samples: int
    epochs: int
    seed: int = 0

    def __post_init__(self) -> None:
        limits = dict(LIMITS)
        if self.batch_size is None:
            limits["samples"] = (LIMITS["samples"][0], MAX_JACOBIAN_ENTRIES // sum(self.architecture.sizes))
        else:
            limits["batch_size"] = (1, LIMITS["samples"][1])
        for name, (lowest, highest) in limits.items():
            value = getattr(self, name)
            if type(value) is not int or not lowest <= value <= highest:
                raise ValueError(f"{name} must be a whole number from {lowest} to {highest:,}, but it is {value!r}")

    def member_name(self, head: str, index: int) -> str:
        return f"{head}-single" if self.members == 1 else f"{head}-{index:02d}"

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Recipe":
        shape = stored["architecture"]
        fields: dict[str, Any] = stored | {"architecture": Architecture(**shape | {"hidden": tuple(shape["hidden"])})}
        return cls(**fields)


RECIPES = {
    "compact": Recipe(
        name="compact",
        features="compact",
        architecture=Architecture(inputs=2, hidden=(12, 12), activation="tanh", output="linear", dtype="float64"),
        optimiser="levenberg-marquardt",
        batch_size=None,
        members=25,
        samples=3_072,
        epochs=20,
    ),
    # Tables 1 to 3 of du Plooy and Venter (2021).
    "paper": Recipe(
        name="paper",
        features="paper",
        architecture=Architecture(inputs=5, hidden=(512, 512), activation="relu", output="softplus", dtype="float32"),
        optimiser="adam",
        batch_size=64,
        members=25,
        samples=1_500_000,
        epochs=20,
    ),
}


def _compact_for(product: str, inputs: int, width: int, samples: int, epochs: int) -> Recipe:
    compact = RECIPES["compact"]
    shape = replace(compact.architecture, inputs=inputs, hidden=(width, width))
    return replace(
        compact, name=product, features=product, architecture=shape, members=5, samples=samples, epochs=epochs
    )


RECIPES |= {
    "asian": _compact_for("asian", inputs=4, width=12, samples=3_072, epochs=4),
    "threshold": _compact_for("threshold", inputs=6, width=24, samples=16_384, epochs=9),
}
