"""The lognormal step, which is exact over any length of time."""

from typing import Any

from pricing.kernels.compiler import inline
from pricing.kernels.intrinsics import fma


def log_drift(growth: Any, deviation: Any) -> Any:
    """The mean of a step in ln(price), where `growth` is the step in ln(forward). For numbers or arrays."""
    return growth - 0.5 * deviation * deviation


_log_drift = inline(log_drift)


@inline
def log_step(log_price: float, growth: float, deviation: float, z: float) -> float:
    return fma(deviation, z, log_price + _log_drift(growth, deviation))
