"""What results and commands call each dynamics."""

import re

from pricing.dynamics.base import Dynamics
from pricing.dynamics.lognormal import Lognormal

FLAT = "flat"  # one vol for a row's whole life


def name_of(kind: type[Dynamics]) -> str:
    """RoughBergomi is "rough-bergomi"."""
    return FLAT if kind is Lognormal else re.sub(r"(?<=[a-z])(?=[A-Z])", "-", kind.__name__).lower()
