"""The rough Bergomi model of Bayer, Friz and Gatheral (2016)."""

from dataclasses import dataclass

from pricing.dynamics.base import Dynamics
from pricing.inputs.declared import within
from pricing.inputs.fields import Field
from pricing.inputs.payoffs import Schedule, Terms


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RoughBergomi(Dynamics):
    """dS/S = growth dt + sqrt(V) dW, with V(t) = variance x exp(eta Y(t) - eta^2 t^(2 hurst) / 2)."""

    variance: Field = within(0.0, 25.0)
    eta: Field = within(0.0, 10.0)
    rho: Field = within(-1.0, 1.0)
    hurst: Field = within(0.01, 0.5)

    SCALES_WITH_SPOT = True

    def step_terms(self, schedule: Schedule) -> Terms:
        raise NotImplementedError
