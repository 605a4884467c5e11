"""What the path-dependent samplers share."""

from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import LOG2_E, at_most, path_exp2
from pricing.kernels.philox import DRAWS
from pricing.kernels.rows import Block, lanes
from pricing.kernels.simulation import add

OUTCOMES = lanes("payoff", "control", length=DRAWS)


@inline
def path_exp(x: float) -> float:
    return path_exp2(at_most(LOG2_E * x, 500.0))


@stage
def add_outcomes(count: int, first: Block, second: Block, sums: Block) -> None:
    """Adds the three outputs of a controlled payoff, from two sets of OUTCOMES that may be one and the same."""
    for i in range(count):
        payoff, control = 0.5 * (first.payoff[i] + second.payoff[i]), 0.5 * (first.control[i] + second.control[i])
        add(sums, 0, i, payoff - control)
        add(sums, 1, i, control)
        add(sums, 2, i, payoff)
