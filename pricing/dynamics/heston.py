"""Heston's (1993) dynamics, stepped by Andersen's (2008) quadratic-exponential scheme."""

from dataclasses import dataclass

from pricing.dynamics.base import Dynamics
from pricing.inputs.declared import within
from pricing.inputs.fields import Field
from pricing.inputs.payoffs import Schedule, Terms


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Heston(Dynamics):
    """dS/S = growth dt + sqrt(v) dW and dv = kappa (theta - v) dt + xi sqrt(v) dZ, where W and Z have correlation rho.

    `v0` and `theta` are variances: a vol of 20% is 0.04. Each field is a scalar or an array. Feller's condition
    need not hold.
    """

    v0: Field = within(0.0, 25.0)
    kappa: Field = within(0.0, 1000.0)
    theta: Field = within(0.0, 25.0)
    xi: Field = within(0.0, 50.0)
    rho: Field = within(-1.0, 1.0)

    SCALES_WITH_SPOT = True

    def step_terms(self, schedule: Schedule) -> Terms:
        raise NotImplementedError
