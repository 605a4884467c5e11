"""Turns Americans into puts with a strike and an expiry of 1, says how each is to be solved, and gathers like ones.

A call is its spot times the put whose spot is strike / spot, with rate and yield swapped (McDonald and Schroder, 1998).
"""

import math
from typing import Any

import numpy as np

from pricing.engines.kernels.collocation import FOUND, GIVEN, LANES, PUTS, perpetual_boundary, solve
from pricing.engines.kernels.schemes import LEVELS
from pricing.kernels.black import WORK, black_block
from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import TINY, at_least, at_most, exp, log_ratio
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.rows import Arrays, Block, Floats, discount_rate, growth_rate, lanes, row_kernel, store_all
from pricing.kernels.threads import threaded

# The last four are in currency. A `side` of 0 stands for two boundaries.
LINES = (*GIVEN, *FOUND, "level", "tolerance", "scale", "european", "payoff", "price")
# A `level` is a position in LEVELS, or says that there is nothing to solve, since exercise
NEVER = -1.0  # never pays;
NOW = -2.0  # pays now, whatever the time left;
SETTLED = -3.0  # or waits for the perpetual boundary.
BEYOND = float(len(LEVELS))  # no scheme is known in advance to meet the tolerance

_LINES = lanes(*LINES)
_SIZES = lanes("stake", "settling", "turning")
_LOG_SPOT, _SIDE, _PREMIUM, _BOUNDARY, _LEVEL, _SCALE, _EUROPEAN, _PAYOFF, _PRICE = map(
    LINES.index, ("log_spot", "side", "premium", "boundary", "level", "scale", "european", "payoff", "price")
)
_GIVEN, _FOUND = len(GIVEN), len(FOUND)
_ERRORS, _TURNING_ERRORS, _SETTLINGS = np.array([(x.error, x.turning_error, x.settling) for x in LEVELS]).T.copy()
_SETTLED_PACE = 12.0
_LEAST_VOL, _LEAST_STAKE, _OUT_OF_REACH = 1e-10, 1e-15, 8.5  # the last is in deviations
_WORTH_PADDING = 4  # rows; from here on, a whole vector is quicker than one lane after another


@stage
def _as_puts(count: int, rows: Block, puts: Block) -> None:
    for i in range(count):
        spot, strike, is_call = rows.spot[i], rows.strike[i], rows.sign[i] > 0.0
        rate = discount_rate(rows, i) * rows.expiry[i]
        dividend = (discount_rate(rows, i) - growth_rate(rows, i)) * rows.expiry[i]
        puts.log_spot[i] = at_most(at_least(-rows.sign[i] * log_ratio(spot, at_least(strike, TINY)), -600.0), 600.0)
        puts.rate[i], puts.dividend[i] = (dividend, rate) if is_call else (rate, dividend)
        puts.total_vol[i], puts.scale[i] = at_least(rows.total_vol[i], _LEAST_VOL), spot if is_call else strike
        puts.payoff[i] = at_least(rows.sign[i] * (spot - strike), 0.0)
        puts.side[i], puts.horizon[i] = 0.0 if puts.rate[i] < 0.0 else 1.0, 1.0
        puts.premium[i] = puts.slope[i] = puts.bend[i] = puts.boundary[i] = puts.price[i] = 0.0


@stage
def _choose_levels(count: int, rows: Block, tolerance: float, puts: Block) -> None:
    sizes = on_stack(_SIZES)
    for i in range(count):
        rate, dividend, total_vol = puts.rate[i], puts.dividend[i], puts.total_vol[i]
        owed, drift = at_least(-dividend, 0.0), (rate - dividend) / total_vol - 0.5 * total_vol
        sizes.stake[i] = (at_least(rate, 0.0) + owed) * exp(at_most(owed, 50.0))
        sizes.settling[i] = fma(
            drift * drift, 1.0 if drift > 0.0 else 0.3, 2.0 * abs(rate) + 4.0 * owed + 0.2 * total_vol**2
        )
        puts.tolerance[i] = tolerance * at_least(rows.strike[i] / at_least(puts.scale[i], TINY), 1e-2)
        pays = (rate > 0.0) | (dividend < rate)
        in_reach = puts.log_spot[i] / total_vol + at_most(drift, 0.0) < _OUT_OF_REACH + math.sqrt(2.0 * owed)
        level = SETTLED if fma(drift, drift, 2.0 * rate) > _SETTLED_PACE**2 else BEYOND
        puts.level[i] = level if pays & in_reach & (sizes.stake[i] > _LEAST_STAKE) else NEVER
    for i in range(count):
        rate, dividend, total_vol = puts.rate[i], puts.dividend[i], puts.total_vol[i]
        lowest = log_ratio(at_least(perpetual_boundary(rate, dividend, total_vol, 1.0), TINY), 1.0)
        puts.level[i] = NOW if (rate >= 0.0) & (puts.log_spot[i] <= lowest) else puts.level[i]
        # A boundary that starts below the strike first falls as the root of time, and then, suddenly, faster.
        start = log_ratio(at_least(dividend, TINY), at_least(rate, TINY)) / total_vol
        sharpness = math.sqrt(math.sqrt(0.1 / at_least(rate, 1e-9)))
        turns = (rate > 0.0) & (start > 0.0) & (start < 2.0 + at_most(sharpness, 4.0))
        sizes.turning[i] = sharpness * at_most(fma(2.0, start, 0.3), 1.0) if turns else 0.0
        puts.allowed[i] = at_most(0.2 * puts.tolerance[i] / at_least(sizes.stake[i], TINY), 1e-3)
    for level in range(len(_ERRORS) - 1, -1, -1):
        per_settling = 1.0 / _SETTLINGS[level] ** 2
        for i in range(count):
            pace = sizes.settling[i] * per_settling
            error = fma(_ERRORS[level], 1.0 + pace**5, _TURNING_ERRORS[level] * sizes.turning[i])
            serves = (puts.level[i] >= 0.0) & (pace < 4.0) & (sizes.stake[i] * error <= puts.tolerance[i])
            puts.level[i] = level if serves else puts.level[i]


@row_kernel()
def put_lines(start: int, count: int, rows: Block, arrays: Arrays, out: Floats) -> None:
    """Writes the LINES of each row, ready to solve. The operand is the tolerance, as a share of the strike."""
    puts, work = on_stack(_LINES), on_stack(WORK)
    black_block(count, rows, work)
    for i in range(count):
        puts.european[i] = work.price[i]
    _as_puts(count, rows, puts)
    _choose_levels(count, rows, arrays[-1][0], puts)
    store_all(puts.all, count, out, start)


_CHOSEN = lanes("row", length=LANES, dtype=np.int64)


@inline
def _solve_chosen(count: int, chosen: Block, scheme: Any, points: Floats, derivatives: bool, lines: Floats) -> None:
    puts, used = on_stack(PUTS), count if count < _WORTH_PADDING else LANES
    for line in range(_GIVEN):
        for i in range(used):
            puts.all[line, i] = lines[line, chosen.row[i if i < count else 0]]
    solve(used, scheme, points, puts, derivatives)
    for line in range(_GIVEN, _GIVEN + _FOUND):
        for i in range(count):
            lines[line, chosen.row[i]] = puts.all[line, i]


@threaded(grain=LANES, worth_threads=4 * LANES)
def solve_puts(first: int, last: int, derivatives: bool, tables: Any, lines: Floats) -> bool:
    """Fills in the FOUND lines and the price. False if it leaves a price NaN, for want of a scheme or a single side."""
    (schemes, points), chosen, whole = tables, on_stack(_CHOSEN), True
    for level in range(len(schemes)):
        count = 0
        for row in range(first, last):
            if lines[_LEVEL, row] == level and lines[_SIDE, row]:
                chosen.row[count] = row
                count += 1
            if count == LANES or (count and row == last - 1):
                _solve_chosen(count, chosen, schemes[level], points, derivatives, lines)
                count = 0
    for row in range(first, last):
        level, payoff = lines[_LEVEL, row], lines[_PAYOFF, row]
        if level in (SETTLED, BEYOND) or (level >= 0.0 and not lines[_SIDE, row]):
            lines[_PREMIUM, row] = math.nan
        premium = lines[_PREMIUM, row]
        is_due = level == NOW or (level >= 0.0 and lines[_LOG_SPOT, row] <= lines[_BOUNDARY, row])
        held = lines[_EUROPEAN, row] + (0.0 if is_due else lines[_SCALE, row] * at_least(premium, 0.0))
        lines[_PRICE, row] = math.nan if premium != premium else payoff if is_due else at_least(held, payoff)
        whole &= premium == premium
    return whole
