"""Lognormal Europeans, which need no path. Samples are shares of the larger of forward and strike."""

from typing import Any

from pricing.kernels.compiler import inline
from pricing.kernels.elementary import LOG2_E, at_least, at_most, exp, path_exp2
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.lognormal import log_step
from pricing.kernels.philox import NORMALS
from pricing.kernels.rows import Block, Record
from pricing.kernels.simulation import Source, add, draw, simulation


@inline
def _unit_legs(row: Record) -> tuple[float, float]:
    """Forward and strike as shares of the larger of them, negated for a put."""
    return row.sign * exp(at_most(row.log_moneyness, 0.0)), row.sign * exp(at_most(-row.log_moneyness, 0.0))


@inline
def _growth(total_vol: float, z: float) -> float:
    """The terminal price as a share of the forward."""
    return path_exp2(LOG2_E * log_step(0.0, 0.0, total_vol, z))


@inline
def _payoff(forward: float, strike: float, total_vol: float, z: float) -> float:
    return at_least(fma(forward, _growth(total_vol, z), -strike), 0.0)


@simulation(outputs=1)
def european_payoffs(row: Record, no_dates: Any, source: Source, antithetic: bool, sums: Block) -> None:
    """Payoff less intrinsic value, which keeps the variance of a deep in-the-money row from cancelling."""
    normals = on_stack(NORMALS)
    count, total_vol = draw(source, 0, normals), row.total_vol
    forward, strike = _unit_legs(row)
    intrinsic = at_least(forward - strike, 0.0)
    if antithetic:
        for i in range(count):
            up = _payoff(forward, strike, total_vol, normals.z[i])
            down = _payoff(forward, strike, total_vol, -normals.z[i])
            add(sums, 0, i, fma(0.5, up + down, -intrinsic))
    else:
        for i in range(count):
            add(sums, 0, i, _payoff(forward, strike, total_vol, normals.z[i]) - intrinsic)


@inline
def _partials(forward: float, strike: float, total_vol: float, z: float) -> tuple[float, ...]:
    """Pathwise first derivatives; second ones by the likelihood ratio on those, since the payoff has a kink."""
    stock = forward * _growth(total_vol, z)
    by_x = stock if stock > strike else 0.0
    # Calls and puts share the other four, and the out-of-the-money one has less noise.
    tail = by_x - stock if forward > strike else by_x
    per_vol = 1.0 / at_least(total_vol, 1e-100)
    score = fma(fma(z, z, -1.0), per_vol, -z)
    bend = fma(z - total_vol, score, -z * per_vol)
    shared = (tail * fma(z, per_vol, -1.0), tail * (z - total_vol), tail * score, tail * bend)
    return (at_least(stock - strike, 0.0), by_x, *shared)


@simulation(outputs=7)
def european_partials(row: Record, no_dates: Any, source: Source, antithetic: bool, sums: Block) -> None:
    """The six PARTIALS, then theta. Where forward and strike were `swapped`, they are by the strike given here."""
    normals = on_stack(NORMALS)
    count, total_vol, mirror = draw(source, 0, normals), row.total_vol, -1.0 if antithetic else 1.0
    forward, strike = _unit_legs(row)
    on_value, on_x, on_s, swapped = row.theta_value, row.theta_by_x, row.theta_by_s, row.swapped > 0.0
    for i in range(count):
        a = _partials(forward, strike, total_vol, normals.z[i])
        b = _partials(forward, strike, total_vol, mirror * normals.z[i])
        value, by_x, by_s, by_x_s = 0.5 * (a[0] + b[0]), 0.5 * (a[1] + b[1]), 0.5 * (a[3] + b[3]), 0.5 * (a[4] + b[4])
        by_x, by_x_s = value - by_x if swapped else by_x, by_s - by_x_s if swapped else by_x_s
        add(sums, 0, i, value)
        add(sums, 1, i, by_x)
        add(sums, 2, i, 0.5 * (a[2] + b[2]))
        add(sums, 3, i, by_s)
        add(sums, 4, i, by_x_s)
        add(sums, 5, i, 0.5 * (a[5] + b[5]))
        add(sums, 6, i, on_value * value + on_x * by_x + on_s * by_s)
