"""European payoffs on simulated terminal prices."""

import numpy as np

from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import LOG2_E, at_least, at_most, exp, path_exp2
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.philox import DRAWS, NORMALS, draw_normals
from pricing.kernels.rows import Block, Floats, lanes
from pricing.kernels.threads import threaded

# Draws in one unit of work. It is fixed, so that sums never depend on how units are shared out.
UNIT = 32 * DRAWS

# The first unit of the batch, the draws for each row, the seed, and whether draws are paired.
Settings = tuple[int, int, np.uint64, bool]

_SUMS = lanes("value", "square", length=DRAWS)
_FOLD = 8


@inline
def unit_legs(log_moneyness: float, sign: float) -> tuple[float, float]:
    """Forward and strike as shares of the larger of them, negated for a put."""
    return sign * exp(at_most(log_moneyness, 0.0)), sign * exp(at_most(-log_moneyness, 0.0))


@inline
def growth(total_vol: float, z: float) -> float:
    """The terminal price as a share of the forward."""
    slope = LOG2_E * total_vol
    return path_exp2(fma(slope, z, -0.5 * slope * total_vol))


@inline
def _payoff(forward: float, strike: float, total_vol: float, z: float) -> float:
    return at_least(fma(forward, growth(total_vol, z), -strike), 0.0)


@inline
def _add(sums: Block, i: int, sample: float) -> None:
    sums.value[i] += sample
    sums.square[i] = fma(sample, sample, sums.square[i])


@stage
def _add_payoffs(
    forward: float, strike: float, total_vol: float, antithetic: bool, count: int, normals: Block, sums: Block
) -> None:
    intrinsic = at_least(forward - strike, 0.0)
    if antithetic:
        for i in range(count):
            up = _payoff(forward, strike, total_vol, normals.z[i])
            down = _payoff(forward, strike, total_vol, -normals.z[i])
            _add(sums, i, fma(0.5, up + down, -intrinsic))
    else:
        for i in range(count):
            _add(sums, i, _payoff(forward, strike, total_vol, normals.z[i]) - intrinsic)


@stage
def total(lane: Floats, count: int) -> float:
    """The sum of a lane, which it overwrites, in a fixed order that vectorises."""
    while count > _FOLD:
        kept = (count + 1) // 2
        upper = lane[kept:]
        for i in range(count - kept):
            lane[i] += upper[i]
        count = kept
    result = 0.0
    for i in range(count):
        result += lane[i]
    return result


@threaded(grain=1, worth_threads=2)
def payoff_sums(first: int, last: int, settings: Settings, arrays: tuple[Floats], out: Floats) -> bool:
    """For each unit, the sum and the sum of squares of payoff less intrinsic value, per `larger`.

    Taking intrinsic value out keeps the variance of a deep in-the-money row from cancelling.
    """
    normals, sums = on_stack(NORMALS), on_stack(_SUMS)
    (first_unit, draws, seed, antithetic), (terms,) = settings, arrays
    units_per_row = (draws + UNIT - 1) // UNIT
    for slot in range(first, last):
        row, part = divmod(first_unit + slot, units_per_row)
        forward, strike = unit_legs(terms[0, row], terms[3, row])
        begin, end = part * UNIT, min((part + 1) * UNIT, draws)
        used = min(DRAWS, end - begin)
        for i in range(used):
            sums.value[i] = sums.square[i] = 0.0
        for start in range(begin, end, DRAWS):
            count = min(DRAWS, end - start)
            draw_normals(seed, np.uint64(row), start, count, normals)
            _add_payoffs(forward, strike, terms[1, row], antithetic, count, normals, sums)
        out[0, slot], out[1, slot] = total(sums.value, used), total(sums.square, used)
    return True
