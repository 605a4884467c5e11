"""Barrier payoffs on simulated paths, as discounted shares of spot."""

from pricing.kernels.black import mills_and_gap
from pricing.kernels.compiler import inline
from pricing.kernels.elementary import at_least
from pricing.kernels.greeks import NORMAL_PEAK
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.philox import DRAWS, NORMALS
from pricing.kernels.rows import Block, Floats, lanes
from pricing.kernels.simulation import Source, draw
from pricing.kernels.walks import controlled_simulation, path_exp

_PATHS = lanes("log_price", "alive", "rebates", "before", "hit", length=DRAWS)
# Strike over spot, sign, ln(barrier / spot), 1 for down or -1 for up, 1 if it knocks in, 1 if it is continuous, the
# discount, and the rebate's value at expiry. Then come each step's drift, its deviation, the value of a rebate paid
# at its end, and the interest over it.
_HEADER = 8
_FAR = 60.0  # deviations, within which the Mills ratio is fitted


@inline
def _hit_time(before: float, after: float, deviation: float) -> float:
    """The mean share of a step that passes before a Brownian bridge touches the barrier, given that it does."""
    span = at_least(before + abs(after), 1e-200)
    z = span / at_least(deviation, 1e-200)
    mills, _ = mills_and_gap(z, z, 0.0, False)
    return before / span * (z * mills / NORMAL_PEAK if z < _FAR else 1.0 - 1.0 / (z * z))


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
        rate = -2.0 / at_least(deviation * deviation, 1e-200)
        for i in range(draw(source, step, normals)):
            before = paths.before[i] = at_least(side * (paths.log_price[i] - level), 0.0)
            paths.log_price[i] = fma(mirror * deviation, normals.z[i], paths.log_price[i] + drift)
            after = side * (paths.log_price[i] - level)
            # Between two dates, a Brownian bridge touches the barrier with a known chance.
            touched = path_exp(rate * before * at_least(after, 0.0)) if continuous else 0.0
            hit = paths.hit[i] = paths.alive[i] * (touched if after > 0.0 else 1.0)
            paths.alive[i] -= hit
        if rebate > 0.0:
            for i in range(count):
                early = 1.0 - _hit_time(paths.before[i], paths.log_price[i] - level, deviation) if continuous else 0.0
                paths.rebates[i] = fma(paths.hit[i], rebate * path_exp(interest * early), paths.rebates[i])
    strike, sign, knocks_in, discount, unhit_rebate = terms[0], terms[1], terms[4] > 0.0, terms[6], terms[7]
    for i in range(count):
        vanilla = out.control[i] = discount * at_least(sign * (path_exp(paths.log_price[i]) - strike), 0.0)
        alive = paths.alive[i]
        out.payoff[i] = (
            fma(alive, unhit_rebate - vanilla, vanilla) if knocks_in else fma(alive, vanilla, paths.rebates[i])
        )
