"""Puts that one solution for one boundary does not serve: those with two, and those whose boundary is all but flat."""

import math

from pricing.engines.kernels.collocation import LANES, solve
from pricing.engines.kernels.schemes import Scheme
from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import at_least, at_most
from pricing.kernels.intrinsics import on_stack
from pricing.kernels.reflection import barrier_price
from pricing.kernels.rows import Block, Floats, lanes
from pricing.kernels.unit_puts import break_even, nearness, perpetual_boundary, rough_depth

# `at` is the logarithm of the root of a horizon, and `miss` that of the share of the gap which has closed by then.
_SEARCH = lanes("gap", "at", "before", "miss", "low", "high", "is_found", length=LANES)
_SHORTEST, _MOST_TRIES = -14.0, 24
_LEAST_STEP = 1e-7  # in ln(spot); the layer beside a boundary at no vol is thinner, and has no gamma to speak of


@inline
def _rough_horizon(puts: Block, i: int, gap: float) -> float:
    root = 1.0
    for _ in range(3):
        terms = puts.rate[i] * root * root, puts.dividend[i] * root * root, puts.total_vol[i] * root
        depths = rough_depth(*terms, 1.0, 0.0, nearness(*terms, 1.0, 0.0))
        depths += rough_depth(*terms, -1.0, -gap, nearness(*terms, -1.0, -gap))
        root = at_most(at_least(gap / (puts.total_vol[i] * depths), math.exp(_SHORTEST)), 1.0)
    return math.log(root)


@inline
def _try_again(puts: Block, i: int, search: Block, row: int) -> None:
    """A secant step inside a bracket. Past their meeting the boundaries may not exist, so NaN counts as too long."""
    at, lost = search.at[row], 0.0 * (puts.premium[i] + puts.premium[i + 1])
    miss = math.log1p((puts.boundary[i + 1] - puts.boundary[i]) / search.gap[row]) + lost
    if abs(miss) <= 0.5 * math.sqrt(puts.allowed[i]) or (at == 0.0 and miss < 0.0) or at <= _SHORTEST:
        search.is_found[row] = 1.0
        return
    search.low[row], search.high[row] = (at, search.high[row]) if miss < 0.0 else (search.low[row], at)
    slope = (miss - search.miss[row]) / (at - search.before[row])
    aim = at + at_most(at_least(-miss / (slope if slope > 0.0 else 0.8), -1.0), 1.0)
    aim = aim if search.low[row] < aim < search.high[row] else 0.5 * (search.low[row] + search.high[row])
    search.before[row], search.miss[row], search.at[row] = at, miss, at_most(at_least(aim, _SHORTEST), 0.0)


@stage
def solve_pairs(count: int, scheme: Scheme, points: Floats, puts: Block, derivatives: bool) -> None:
    """With dividend < rate < 0, exercise pays between two boundaries, which may meet (Healy, 2021).

    Until they do, neither depends on the other, so each has a lane, and is solved over the time that they take to meet.
    The first of the two gets the results; its boundary is above any spot if exercise is due, and else below.
    """
    search = on_stack(_SEARCH)
    for row in range(count // 2):
        search.gap[row] = -break_even(puts.rate[2 * row], puts.dividend[2 * row])
        search.at[row] = _rough_horizon(puts, 2 * row, search.gap[row])
        search.low[row], search.high[row], search.is_found[row] = _SHORTEST - 2.0, 2.0, 0.0
        search.before[row] = search.miss[row] = math.nan
    for _ in range(_MOST_TRIES):
        for i in range(count):
            puts.side[i], puts.horizon[i] = 1.0 - 2.0 * (i % 2), math.exp(2.0 * search.at[i // 2])
        solve(count, scheme, points, puts, derivatives)
        found = 0.0
        for row in range(count // 2):
            _try_again(puts, 2 * row, search, row)
            found += search.is_found[row]
        if found == count // 2:
            break
    for i in range(0, count, 2):
        is_due = puts.horizon[i] == 1.0 and puts.boundary[i + 1] <= puts.log_spot[i] <= puts.boundary[i]
        puts.boundary[i] = math.inf if is_due else -math.inf
        for line in (puts.premium, puts.slope, puts.bend):
            line[i] = line[i] - line[i + 1] if search.at[i // 2] > _SHORTEST else 0.0
        puts.premium[i] = puts.premium[i] if search.is_found[i // 2] else math.nan


@stage
def _with_flat_boundary(
    log_spot: float, rate: float, dividend: float, total_vol: float, level: float, side: float
) -> float:
    """The premium of a knock-out put whose rebate is what exercise pays."""
    market, strike = (rate - dividend, rate, total_vol), math.exp(-log_spot)
    knocked = barrier_price(*market, strike, -1.0, (math.log(level) - log_spot, (1.0 - level) * strike, side, 0.0))
    return (knocked - barrier_price(*market, strike, -1.0, (0.0, 0.0, side, 1.0))) / strike


@stage
def solve_settled(puts: Block, derivatives: bool) -> None:
    """The first lane, where the boundary is the perpetual one until just before expiry, as at a low vol."""
    log_spot, terms = puts.log_spot[0], (puts.rate[0], puts.dividend[0], puts.total_vol[0])
    upper, lower = perpetual_boundary(*terms, 1.0), perpetual_boundary(*terms, -1.0) if terms[0] < 0.0 else 0.0
    level, side = (lower, -1.0) if math.exp(log_spot) < lower else (at_least(upper, 1e-300), 1.0)
    puts.boundary[0] = math.inf if lower <= math.exp(log_spot) <= upper and log_spot < 0.0 else -math.inf
    a = puts.premium[0] = _with_flat_boundary(log_spot, *terms, level, side)
    if derivatives:  # differences step away from the boundary, and stay inside the thin layer beside it
        step = side * at_least(1e-3 * terms[2] ** 2 / (abs(terms[0] - terms[1]) + terms[2]), _LEAST_STEP)
        b = _with_flat_boundary(log_spot + step, *terms, level, side) - a
        c = _with_flat_boundary(log_spot + 2.0 * step, *terms, level, side) - a
        d = _with_flat_boundary(log_spot + 3.0 * step, *terms, level, side) - a
        puts.slope[0] = (3.0 * b - 1.5 * c + d / 3.0) / step
        puts.bend[0] = (4.0 * c - 5.0 * b - d) / step**2 if abs(step) > _LEAST_STEP else puts.slope[0]
