"""How a Problem is learnt. Recipes are data: the same code trains, stores and runs all of them."""

from dataclasses import dataclass
from typing import Literal

from models.architecture import Architecture

VALIDATION_SHARE = 0.15
LIMITS = {"members": (1, 1_000), "samples": (20, 50_000_000), "epochs": (1, 10_000), "seed": (0, 2**32 - 1)}
MAX_FULL_BATCH = 2**20  # Levenberg-Marquardt holds every unit's value and slope on every sample


@dataclass(frozen=True)
class Recipe:
    """One member is the single ANN, trained on the data as drawn. More are each trained on a bootstrap."""

    name: str
    features: str  # the name of its Problem
    architecture: Architecture
    optimiser: Literal["levenberg-marquardt", "adam"]
    batch_size: int | None  # None for the whole training set
    members: int
    samples: int
    epochs: int
    seed: int = 0

    def __post_init__(self) -> None:
        limits = dict(LIMITS)
        if self.batch_size is None:
            limits["samples"] = (LIMITS["samples"][0], MAX_FULL_BATCH)
        else:
            limits["batch_size"] = (1, LIMITS["samples"][1])
        for name, (lowest, highest) in limits.items():
            value = getattr(self, name)
            if type(value) is not int or not lowest <= value <= highest:
                raise ValueError(f"{name} must be a whole number from {lowest} to {highest:,}, but it is {value!r}")

    def member_name(self, head: str, index: int) -> str:
        return f"{head}-single" if self.members == 1 else f"{head}-{index:02d}"
