"""Barrier payoffs on simulated paths, as discounted shares of spot."""

from pricing.kernels.coefficients import MILLS_BOTTOM, MILLS_TOP
from pricing.kernels.compiler import inline
from pricing.kernels.elementary import at_least, polynomial
from pricing.kernels.greeks import NORMAL_PEAK
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.philox import DRAWS, NORMALS
from pricing.kernels.rows import Block, Floats, lanes
from pricing.kernels.simulation import Source, draw
from pricing.kernels.walks import controlled_simulation, path_exp

_PATHS = lanes("log_price", "before", "alive", "rebates", length=DRAWS)
# Strike over spot, sign, ln(barrier / spot), 1 for down or -1 for up, 1 if it knocks in, 1 if it is continuous, the
# discount, and the rebate's value at expiry. Then come each step's drift, its deviation, the value of a rebate paid
# at its end, and the interest over it.
_HEADER = 8
_SMALLEST_DEVIATION = 1e-12


@inline
def _hit_chance(before: float, after: float) -> float:
    """That a Brownian bridge touches the barrier, from its two ends' distances above it, in deviations."""
    return path_exp(-2.0 * at_least(before, 0.0) * at_least(after, 0.0))


@inline
def _hit_time(before: float, after: float) -> float:
    """The mean share of the step that has passed by then: `before` times the Mills ratio of the whole distance."""
    before = at_least(before, 0.0)
    span = before + abs(after)
    return before * polynomial(span, MILLS_TOP) / (NORMAL_PEAK * polynomial(span, MILLS_BOTTOM))


@inline
def _knock(paths: Block, i: int, chance: float, rebate: float) -> None:
    hit = paths.alive[i] * chance
    paths.alive[i] -= hit
    paths.rebates[i] = fma(hit, rebate, paths.rebates[i])


@controlled_simulation
def barrier_payoffs(terms: Floats, source: Source, mirror: float, out: Block) -> None:
    normals, paths = on_stack(NORMALS), on_stack(_PATHS)
    steps, count = (len(terms) - _HEADER) // 4, source[3]
    level, side, continuous = terms[2], terms[3], terms[5] > 0.0
    for i in range(count):
        paths.log_price[i], paths.alive[i], paths.rebates[i] = 0.0, 1.0, 0.0
    for step in range(steps):
        own = terms[_HEADER + step :: steps]
        drift, deviation, rebate, interest = own[0], own[1], own[2], own[3]
        for i in range(draw(source, step, normals)):
            paths.before[i] = paths.log_price[i]
            paths.log_price[i] = fma(mirror * deviation, normals.z[i], paths.log_price[i] + drift)
        unit = side / at_least(deviation, _SMALLEST_DEVIATION)
        # A loop for each case, since a vectorised branch would cost as much as its slowest side.
        if not continuous:
            for i in range(count):
                _knock(paths, i, 0.0 if side * (paths.log_price[i] - level) > 0.0 else 1.0, rebate)
        elif rebate == 0.0:
            for i in range(count):
                _knock(
                    paths, i, _hit_chance(unit * (paths.before[i] - level), unit * (paths.log_price[i] - level)), 0.0
                )
        else:
            for i in range(count):
                ends = unit * (paths.before[i] - level), unit * (paths.log_price[i] - level)
                _knock(paths, i, _hit_chance(*ends), rebate * path_exp(interest * (1.0 - _hit_time(*ends))))
    strike, sign, knocks_in, discount, unhit_rebate = terms[0], terms[1], terms[4] > 0.0, terms[6], terms[7]
    for i in range(count):
        vanilla = out.control[i] = discount * at_least(sign * (path_exp(paths.log_price[i]) - strike), 0.0)
        alive = paths.alive[i]
        out.payoff[i] = (
            fma(alive, unhit_rebate - vanilla, vanilla) if knocks_in else fma(alive, vanilla, paths.rebates[i])
        )
