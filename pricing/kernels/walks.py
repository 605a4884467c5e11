"""What the path-dependent samplers share."""

from collections.abc import Callable

from pricing.kernels.compiler import inline, made_of, stage
from pricing.kernels.elementary import LOG2_E, at_most, path_exp2
from pricing.kernels.intrinsics import on_stack
from pricing.kernels.philox import DRAWS
from pricing.kernels.rows import Block, Floats, lanes
from pricing.kernels.simulation import Source, add, simulation
from pricing.kernels.threads import Threaded

_OUTCOMES = lanes("payoff", "control", length=DRAWS)


@inline
def path_exp(x: float) -> float:
    return path_exp2(at_most(LOG2_E * x, 500.0))


@stage
def _add_outcomes(count: int, first: Block, second: Block, sums: Block) -> None:
    for i in range(count):
        payoff, control = 0.5 * (first.payoff[i] + second.payoff[i]), 0.5 * (first.control[i] + second.control[i])
        add(sums, 0, i, payoff - control)
        add(sums, 1, i, control)
        add(sums, 2, i, payoff)


def controlled_simulation(walk: Callable[[Floats, Source, float, Block], None]) -> Threaded:
    """Makes a kernel from `walk(terms, source, mirror, outcomes)`, whose draws are multiplied by `mirror`."""
    compiled = stage(walk)

    def sample(terms: Floats, source: Source, antithetic: bool, sums: Block) -> None:
        first, second = on_stack(_OUTCOMES), on_stack(_OUTCOMES)
        compiled(terms, source, 1.0, first)
        if antithetic:
            compiled(terms, source, -1.0, second)
        _add_outcomes(source[3], first, second if antithetic else first, sums)

    return simulation(outputs=3)(made_of(walk)(sample))
