"""The lognormal step, which is exact over any length of time."""

from typing import Any

from pricing.kernels.compiler import inline
from pricing.kernels.intrinsics import fma
from pricing.kernels.paths import Move, StepRule, path_exp
from pricing.kernels.rows import Block, Record


def log_drift(growth: Any, deviation: Any) -> Any:
    """The mean of a step in ln(price), where `growth` is the step in ln(forward). For numbers or arrays."""
    return growth - 0.5 * deviation * deviation


_log_drift = inline(log_drift)


@inline
def log_step(log_price: float, growth: float, deviation: float, z: float) -> float:
    return fma(deviation, z, log_price + _log_drift(growth, deviation))


def _advance(date: Record, paths: Block, i: int, z: float) -> Move:
    before = paths.log_price[i]
    after = paths.log_price[i] = log_step(before, date.growth, date.deviation, z)
    return Move(path_exp(after), after, before, date.deviation)


LOGNORMAL = StepRule(_advance, lanes=(("log_price", 0.0),))
