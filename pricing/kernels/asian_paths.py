"""Asian payoffs on simulated paths, as shares of spot."""

from pricing.kernels.elementary import at_least
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.philox import DRAWS, NORMALS
from pricing.kernels.rows import Block, Floats, lanes
from pricing.kernels.simulation import Source, draw
from pricing.kernels.walks import controlled_simulation, path_exp

_PATHS = lanes("log_price", "log_total", "total", length=DRAWS)
_HEADER = 3  # strike over spot, sign, and 1 if geometric; then each step's drift, then each one's deviation


@controlled_simulation
def asian_payoffs(terms: Floats, source: Source, mirror: float, out: Block) -> None:
    normals, paths = on_stack(NORMALS), on_stack(_PATHS)
    steps, count = (len(terms) - _HEADER) // 2, source[3]
    for i in range(count):
        paths.log_price[i] = paths.log_total[i] = paths.total[i] = 0.0
    for step in range(steps):
        drift, deviation = terms[_HEADER + step], mirror * terms[_HEADER + steps + step]
        for i in range(draw(source, step, normals)):
            log_price = paths.log_price[i] = fma(deviation, normals.z[i], paths.log_price[i] + drift)
            paths.log_total[i] += log_price
            paths.total[i] += path_exp(log_price)
    strike, sign, is_geometric, weight = terms[0], terms[1], terms[2] > 0.0, 1.0 / steps
    for i in range(count):
        control = out.control[i] = at_least(sign * (path_exp(weight * paths.log_total[i]) - strike), 0.0)
        out.payoff[i] = control if is_geometric else at_least(sign * (weight * paths.total[i] - strike), 0.0)
