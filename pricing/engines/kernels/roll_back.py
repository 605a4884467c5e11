"""Equation 9 from the last expiry to today: Crank-Nicolson with a Rannacher start, through expiries and ex-dates."""

import math
from typing import Any

import numpy as np

from pricing.engines.kernels.finite_differences import (
    add_payoff,
    couple,
    explicit_part,
    implicit_part,
    implicit_part_above,
    mend_kink,
)
from pricing.engines.kernels.grids import (
    Curves,
    Grid,
    accrued,
    before_dividend,
    doubt_today,
    fill_coordinates,
    grid_until,
    log_growth,
    log_median,
    read_off,
)
from pricing.kernels.compiler import allocator, made_of, stage
from pricing.kernels.elementary import TINY, at_least, at_most, exp_or_overflow
from pricing.kernels.interpolation import zero_rate
from pricing.kernels.rows import Floats, Record
from pricing.kernels.threads import threaded
from pricing.market.kernels.dupire import CELL_LINES, START, Smiles, fill_cells, span_at

# The value, its derivatives in ln(spot), 1 if it is best to exercise now, and an error that two grids may well share.
OUTPUTS = ("value", "slope", "bend", "exercised", "doubt")

_REACH = 5.5  # standard deviations; a fine grid, which could tell, gets more
_FEWEST_STEPS = 0.25  # between two dates, as a share of the steps
_FINEST = 40.0  # how much closer the nodes may get for an early expiry
_AMERICAN_NODES = 2.0  # times the usual, since most of its error is in where the boundary falls between two
_VECTOR = 32  # nodes in one turn of a vectorised loop
# Lines of the working space: each node's spot as a share of the median, its payoff, what exercise gains in a step, and
# its coordinate. Under local vol its couplings and its cell follow.
_LEVELS, _FLOORS, _GAINS, _COORDINATES, _COUPLINGS, _CELLS = 4, 5, 6, 7, 8, 11


@stage
def _fill_payoffs(leg: Record, weight: float, median: float, carry: Any, work: Floats, nodes: int) -> bool:
    """Exercise is offered only where it beats waiting one step. True if that is so short of the grid's deep end."""
    (interest, cost, cap, growth), levels, floors, gains = carry, work[_LEVELS], work[_FLOORS], work[_GAINS]
    sign, strike, offered = leg.sign, leg.strike, 0
    for j in range(nodes):
        spot = weight * median * levels[j]
        payoff = sign * (spot - weight * strike)
        gain = interest * payoff + cost * at_most(payoff, cap) - sign * growth * spot
        pays = (payoff > 0.0) & (gain > 0.0)
        floors[j], gains[j] = payoff if pays else -math.inf, gain
        offered += pays
    return offered > 0 and floors[nodes - 1 if sign > 0.0 else 0] == -math.inf


@stage
def _knot_before(curves: Curves, smiles: Smiles, time: float) -> float:
    """The last time before this at which a rate or the local vol jumps. It may be the very best for exercise."""
    found = 0.0
    for curve in (curves.repo, curves.collateral, curves.funding, curves.dividend, smiles.spans):
        found = at_least(found, curve[START, span_at(curve, time)])
    return found


@stage
def _offset(terms: Record, curves: Curves, smiles: Smiles, time: float) -> float:
    """ln(the forward / the surface's own), before cash dividends."""
    carry = smiles.carry
    return terms.log_moved + log_growth(terms, curves, time) - zero_rate(carry[0], carry[1], carry[2], time) * time


@stage
def _roll_back(
    values: Floats, grid: Grid, terms: Record, leg: Record, shared: Any, span: Any, steps: int, work: Floats
) -> None:
    """From the later end of `span` to the earlier. The first two steps are each two implicit half steps.

    An American's steps are shortest at both ends: its boundary moves fastest at one, and gamma is read at the other.
    So are those under local vol, for its short smiles. Both end a step on each knot.
    """
    (end, start), nodes, halves = span, grid.nodes, 0
    (curves, smiles), is_local, couplings = shared, terms.far_vol > 0.0, work[_COUPLINGS:_CELLS]
    is_graded, sides = terms.american > 0.0 or is_local, (leg.sign, False)
    limits, time, spread, collateral, growth = (0.0, 0.0), end, 0.0, 0.0, 0.0
    curvature = max((2.0 * math.sinh(0.5 * grid.spacing)) ** 2, 1e-300)
    while halves <= 2 * steps:
        share = math.sin(0.25 * math.pi * halves / steps) ** 2 if is_graded else halves / (2 * steps)
        aim = end + (start - end) * share
        later, time = time, at_least(aim, _knot_before(curves, smiles, time)) if is_graded else aim
        later_collateral, collateral = collateral, accrued(terms, terms.collateral, curves.collateral, time)
        discount = at_least(exp_or_overflow(-collateral), TINY)
        later_limits, limits = limits, (-terms.own_threshold * discount, terms.threshold * discount)
        funding = accrued(terms, terms.funding, curves.funding, time)
        later_spread, spread = spread, terms.uncovered * (funding - collateral)
        later_growth, growth = growth, log_growth(terms, curves, time) if terms.american else 0.0
        if halves and (later > time or not is_local):
            explicit, cost = 0.0 if halves <= 4 else 1.0, later_spread - spread
            # Chosen so that a step is exact on exp(z), and so on any forward.
            lost = -math.expm1(-0.5 * terms.vol**2 * (later - time))
            diffusion, held = lost / ((2.0 - lost if explicit else 1.0) * curvature), (1.0 - 0.5 * explicit) * cost
            explicit_part(values, nodes, explicit * diffusion, 0.5 * explicit * cost, cost, later_limits, work[0])
            if is_local:
                levels, cells, middle = work[_LEVELS][:nodes], work[_CELLS:], 0.5 * (time + later)
                fill_cells(smiles, (time, later), _offset(terms, curves, smiles, middle), terms.lift, levels, cells)
                couple(levels, cells, explicit, values, work[0], couplings)
            if terms.american:
                median = terms.spot * exp_or_overflow(growth - 0.5 * terms.vol**2 * time)
                carry = later_collateral - collateral, cost, limits[1], later_growth - growth
                sides = leg.sign, _fill_payoffs(leg, discount, median, carry, work, nodes)
            if is_graded:
                exercise, diffusions = (work[_FLOORS], work[_GAINS]), (explicit, diffusion, couplings)
                implicit_part_above(values[:nodes], exercise, diffusions, held, limits, sides, work)
            else:
                implicit_part(values[:-2], nodes, diffusion, held, limits, work)
        halves += 0 if time > aim else 1 if halves < 4 else 2


@stage
def _exercise_before_dividend(
    values: Floats, nodes: int, leg: Record, weight: float, median: float, work: Floats
) -> None:
    gains = work[0]
    for j in range(nodes):
        gains[j] = weight * leg.sign * (median * work[_LEVELS, j] - leg.strike) - values[j]
        values[j] += at_least(gains[j], 0.0)
    for j in range(1, nodes - 2 if leg.sign > 0.0 else 0):
        if (gains[j] > 0.0) != (gains[j + 1] > 0.0):
            rise, bend = gains[j + 1] - gains[j], 0.5 * (gains[j + 2] - gains[j + 1] - gains[j] + gains[j - 1])
            gap = gains[j + 1] / rise
            gap = at_most(at_least(gap - 0.5 * bend * gap * (1.0 - gap) / rise, 0.0), 1.0)
            turn = math.copysign(1.0, rise)
            mend_kink(values, j, gap, turn * (rise + bend * (0.5 - gap)), turn * bend)


@allocator
def _solve(terms: Record, legs: Any, curves: Curves, smiles: Smiles, doubling: int) -> tuple[Any, float]:
    """Each stretch between two ex-dates has a grid of its own."""
    leg, last, paid = int(terms.first_leg), int(terms.last_leg), int(terms.dividends)
    option, fineness = legs[leg], terms.steps * terms.refinement
    time, sizes = option.expiry, (_REACH + 0.5 * math.log2(at_least(terms.steps / 128, 1.0)), doubling)
    # Mending a kink between two nodes would take a value below what exercise pays.
    anchor = math.log(at_least(option.strike, TINY)) - log_median(terms, curves, time) if terms.american else 0.0
    values, grid, work = np.zeros(0), Grid(0.0, 0.0, 0, 0.0, 0.0), np.ones((0, 0))
    while paid >= 0:
        start, earliest = at_most(curves.cash[0, paid - 1], time) if paid else 0.0, time
        for other in range(leg, last):
            earliest = legs[other].expiry if legs[other].expiry > start else earliest
        closer = _AMERICAN_NODES if terms.american else min(math.sqrt(time / earliest), _FINEST) if time else 1.0
        later, later_grid, grid = values, grid, grid_until(terms, curves, paid, time, fineness * closer, sizes, anchor)
        padded = -(-grid.nodes // _VECTOR) * _VECTOR + 2  # so that no loop has a scalar remainder
        values, work = np.zeros(padded), np.ones((_CELLS + CELL_LINES if terms.far_vol else _COUPLINGS, padded))
        coordinates = work[_COORDINATES][: grid.nodes]
        fill_coordinates(grid, coordinates)
        for j in range(grid.nodes if terms.american or terms.far_vol else 0):
            work[_LEVELS, j], work[_FLOORS, j] = exp_or_overflow(coordinates[j]), -math.inf
        if len(later):
            median = math.exp(log_median(terms, curves, time))
            before_dividend(later, later_grid, curves.cash[1, paid] / median, coordinates, values)
            if terms.american:
                weight = math.exp(-accrued(terms, terms.collateral, curves.collateral, time))
                _exercise_before_dividend(values, grid.nodes, option, weight, median, work)
        while True:
            while leg < last and legs[leg].expiry >= time:
                weight = legs[leg].quantity * math.exp(-accrued(terms, terms.collateral, curves.collateral, time))
                add_payoff(values[: grid.nodes], legs[leg], weight, log_median(terms, curves, time), grid, coordinates)
                leg += 1
            if time <= start:
                break
            until = at_least(legs[leg].expiry, start) if leg < last else start
            steps = doubling * max(math.ceil(fineness * max(1.0 - until / time, _FEWEST_STEPS)), 2)
            _roll_back(values, grid, terms, option, (curves, smiles), (time, until), steps, work)
            time = until
        paid, anchor = paid - 1, 0.0
    payoffs = work[_FLOORS]
    for j in range(grid.nodes):
        payoff = option.sign * (terms.spot * work[_LEVELS, j] - option.strike)
        payoffs[j] = payoff if terms.american else -math.inf
    return read_off(values, grid, payoffs), doubt_today(values, grid, payoffs)


@threaded(grain=1, worth_threads=2, allocates=True)
@made_of(Grid, Smiles)  # so that its cache follows both folders
def set_values(first: int, last: int, extrapolate: bool, operands: Any, out: Floats) -> bool:
    """Writes each set's OUTPUTS. Its legs run from the latest expiry to the first; an American is alone in its set."""
    sets, legs, repo, collateral, funding, dividend, cash, spans, pieces, carry = operands
    curves, smiles = Curves(repo, collateral, funding, dividend, cash), Smiles(spans, pieces, carry)
    for index in range(first, last):
        terms, was_due = sets[index], True
        option = legs[int(terms.first_leg)]
        for doubling in range(1, 3 if extrapolate else 2):
            (value, slope, bend, is_due), out[4, index] = _solve(terms, legs, curves, smiles, doubling)
            if is_due:
                value, slope = option.sign * (terms.spot - option.strike), option.sign * terms.spot
            for line, found in enumerate((value, slope, slope if is_due else bend)):
                richardson = 0.0 if was_due or is_due else (found - out[line, index]) / 3.0
                out[line, index] = found + richardson
            out[3, index] = was_due = is_due
    return True
