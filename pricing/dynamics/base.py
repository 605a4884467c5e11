"""What a simulation needs to know of a dynamics."""

import abc
from dataclasses import dataclass
from typing import ClassVar

from pricing.inputs.declared import Inputs
from pricing.inputs.payoffs import Schedule, Terms
from pricing.kernels.paths import StepRule


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dynamics(Inputs, abc.ABC):
    """How spot moves. It goes where a Market's vol goes, and its declared fields broadcast with the others."""

    STEP: ClassVar[StepRule]
    # Whether a path that starts at half of spot is half of the path. Only then can it take cash dividends.
    SCALES_WITH_SPOT: ClassVar[bool] = False

    @abc.abstractmethod
    def step_terms(self, schedule: Schedule) -> Terms:
        """What its step reads from each date."""
