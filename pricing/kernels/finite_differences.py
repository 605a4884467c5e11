"""Equation 9 for netting sets of European options: Crank-Nicolson, a Rannacher start, and policy iteration.

With z the Brownian motion over its deviation at the last expiry, and values discounted to today at the
collateral rate, what is left is the heat equation with a funding cost on the uncollateralised value.
"""

import math
from typing import Any

import numpy as np

from pricing.kernels.compiler import allocator, inline, stage
from pricing.kernels.elementary import TINY, at_least, at_most, exp_or_overflow
from pricing.kernels.interpolation import zero_rate
from pricing.kernels.intrinsics import fma
from pricing.kernels.rows import Floats, Record
from pricing.kernels.threads import threaded

_REACH = 5.5  # standard deviations
_NODES_PER_DEVIATION = 0.25  # for each time step
_FEWEST_STEPS = 0.25  # between two expiries, as a share of the steps
_FINEST = 40.0  # how much closer the nodes may get for an early expiry
_MAX_POLICIES = 20
_VECTOR = 32  # nodes in one turn of a vectorised loop

Index = np.uint64  # never negative, so Numba does not check for that


@inline
def _accrued(flat: float, curve: Floats, time: float) -> float:
    return (flat + zero_rate(curve[0], curve[1], curve[2], time)) * time


@inline
def _mend_kink(values: Floats, below: int, gap: float, slope: float, bend: float) -> None:
    """Sampling a kink costs an error that depends on where it falls; Euler-Maclaurin's formula says how much.

    The kink is `gap` nodes under node `below + 1`. `slope` and `bend` are the jumps in the derivatives, per node.
    """
    second, third = gap * (gap - 1.0) + 1.0 / 6.0, gap * (gap - 0.5) * (gap - 1.0)
    mass, dipole = slope * second / 2.0 + bend * third / 6.0, slope * third / 3.0
    values[below] += mass * gap - dipole
    values[below + 1] += mass * (1.0 - gap) + dipole


@stage
def _add_payoff(values: Floats, leg: Record, weight: float, lowest: float, spacing: float) -> None:
    """At node j, ln(price / forward) is `lowest + j * spacing`."""
    sign, forward, strike = leg.sign, leg.forward, leg.strike
    for j in range(len(values)):
        values[j] += weight * at_least(sign * (forward * exp_or_overflow(lowest + j * spacing) - strike), 0.0)
    if spacing > 0.0 and leg.strike > 0.0 and leg.expiry > 0.0:
        kink = (math.log(leg.strike / leg.forward) - lowest) / spacing
        if 0.0 < kink < len(values) - 1:
            slope = weight * leg.strike * spacing
            _mend_kink(values, int(kink), int(kink) + 1.0 - kink, slope, slope * spacing)


@stage
def _explicit_part(
    values: Floats, nodes: int, diffusion: float, cost: float, whole_cost: float, limits: Any, known: Floats
) -> None:
    (floor, cap), last = limits, nodes - 1
    middle, upper, inner = values[1:], values[2:], known[1:]
    for j in range(len(values) - 2):
        funded = middle[j] - cost * at_most(at_least(middle[j], floor), cap)
        inner[j] = funded + diffusion * (values[j] - 2.0 * middle[j] + upper[j])
    for j in (0, last):
        known[j] = values[j] - cost * at_most(at_least(values[j], floor), cap)
    # The funding cost has kinks too, where the value crosses a threshold.
    for limit, turn in ((cap, whole_cost), (floor, -whole_cost)):
        for j in range(1, last - 1 if abs(limit) < math.inf else 0):
            if (values[j] > limit) != (values[j + 1] > limit):
                rise = values[j + 1] - values[j]
                _mend_kink(known, j, (values[j + 1] - limit) / rise, turn * abs(rise), 0.0)


@stage
def _eliminate(coupling: float, diagonal: Floats, sources: Floats) -> None:
    """Replaces the diagonal by its leading minors, and each source by its share of the solution times that minor.

    The usual sweep waits for a division at every node; this one waits for one multiply-add.
    """
    minor, earlier, carried = 1.0, 0.0, sources[0]
    for j in range(1, len(diagonal) - 1):
        carried = sources[j] = fma(coupling, carried, minor * sources[j])
        minor, earlier = fma(diagonal[j], minor, -coupling * coupling * earlier), minor
        diagonal[j] = minor


@stage
def _substitute(ratios: Floats, solution: Floats) -> None:
    """Adds to each node its ratio of the next, from the top down, and waits only at every other node."""
    j = len(solution) - 2
    above = solution[j + 1]
    while j > 1:
        upper, lower = Index(j), Index(j - 1)
        both = fma(ratios[lower], solution[upper], solution[lower])
        solution[upper] = fma(ratios[upper], above, solution[upper])
        above = solution[lower] = fma(ratios[lower] * ratios[upper], above, both)
        j -= 2
    if j == 1:
        solution[1] = fma(ratios[1], above, solution[1])


@stage
def _implicit_part(values: Floats, nodes: int, diffusion: float, cost: float, limits: Any, work: Floats) -> None:
    """Guesses which nodes are past a threshold, solves the tridiagonal system, and repeats until the guess holds."""
    (floor, cap), known, diagonal, solution, ratios = limits, work[0], work[1], work[2], work[3]
    middle = 0.5 + diffusion + 0.25 * cost
    unit = 1.0 / (middle + math.sqrt((0.5 + 0.25 * cost) * (middle + diffusion)))  # so that the minors stay near 1
    for _ in range(_MAX_POLICIES):
        for j in range(len(values)):
            held = at_most(at_least(values[j], floor), cap)
            diagonal[j] = unit * (1.0 + 2.0 * diffusion + (cost if held == values[j] else 0.0))
            solution[j] = unit * (known[j] - (0.0 if held == values[j] else cost * held))
        lowest, highest = solution[0], solution[nodes - 1]
        lowest /= unit * (1.0 + (cost if floor <= values[0] <= cap else 0.0))
        highest /= unit * (1.0 + (cost if floor <= values[nodes - 1] <= cap else 0.0))
        solution[0], diagonal[0], solution[nodes - 1], diagonal[nodes - 1] = lowest, 1.0, highest, 1.0
        _eliminate(unit * diffusion, diagonal[:nodes], solution)
        later_minors, later_solution, later_ratios = diagonal[1:], solution[1:], ratios[1:]
        for j in range(len(values)):
            inverse = 1.0 / later_minors[j]
            later_solution[j] *= inverse
            later_ratios[j] = unit * diffusion * diagonal[j] * inverse
        _substitute(ratios, solution[:nodes])
        moved = 0
        for j in range(len(values)):
            value = solution[j] if j < nodes else 0.0
            moved += ((value > cap) != (values[j] > cap)) | ((value < floor) != (values[j] < floor))
            values[j] = value
        if not moved:
            return


@stage
def _roll_back(values: Floats, grid: Any, terms: Record, curves: Any, span: Any, steps: int, work: Floats) -> None:
    """From the later end of `span` to the earlier. The first two steps are each two implicit half steps."""
    (end, start), (nodes, spacing), halves = span, grid, 0
    limits, spread = (0.0, 0.0), 0.0
    # Chosen so that a step is exact on exp(z), and so on any forward.
    growth = 0.25 * terms.vol**2 * (end - start) / steps
    curvature = max((2.0 * math.sinh(0.5 * spacing)) ** 2, 1e-300)
    damped_diffusion, diffusion = -math.expm1(-growth) / curvature, math.tanh(growth) / curvature
    while halves <= 2 * steps:
        time = end + (start - end) * halves / (2 * steps)
        collateral = _accrued(terms.collateral, curves[0], time)
        discount = at_least(exp_or_overflow(-collateral), TINY)
        later_limits, limits = limits, (-terms.own_threshold * discount, terms.threshold * discount)
        later_spread, spread = spread, terms.uncovered * (_accrued(terms.funding, curves[1], time) - collateral)
        if halves:
            explicit, cost = 0.0 if halves <= 4 else 1.0, later_spread - spread
            _explicit_part(values, nodes, explicit * diffusion, 0.5 * explicit * cost, cost, later_limits, work[0])
            implicit = diffusion if explicit else damped_diffusion
            _implicit_part(values[:-2], nodes, implicit, (1.0 - 0.5 * explicit) * cost, limits, work)
        halves += 1 if halves < 4 else 2


@allocator
def _solve(terms: Record, legs: Any, curves: Any, base_steps: int, doubling: int) -> float:
    first, last = int(terms.first_leg), int(terms.last_leg)
    latest, earliest = legs[first].expiry, legs[first].expiry
    for leg in range(first, last):
        earliest = legs[leg].expiry if legs[leg].expiry > 0.0 else earliest
    total_vol, fineness = terms.vol * math.sqrt(latest), base_steps * terms.refinement
    density = fineness * _NODES_PER_DEVIATION * (min(math.sqrt(latest / earliest), _FINEST) if latest else 1.0)
    below, above = doubling * math.ceil(_REACH * density), doubling * math.ceil((_REACH + total_vol) * density)
    spacing = total_vol / (doubling * density)
    nodes = below + above + 1
    padded = -(-nodes // _VECTOR) * _VECTOR + 2  # so that no loop has a scalar remainder
    values, work = np.zeros(padded), np.ones((4, padded))
    for leg in range(first, last):
        end, start = legs[leg].expiry, legs[leg + 1].expiry if leg + 1 < last else 0.0
        weight = legs[leg].quantity * math.exp(-_accrued(terms.collateral, curves[0], end))
        _add_payoff(values[:nodes], legs[leg], weight, -below * spacing - 0.5 * terms.vol**2 * end, spacing)
        if end > start:
            steps = doubling * max(math.ceil(fineness * max(1.0 - start / end, _FEWEST_STEPS)), 2)
            _roll_back(values, (nodes, spacing), terms, curves, (end, start), steps, work)
    return values[below]


@threaded(grain=1, worth_threads=2, allocates=True)
def set_values(first: int, last: int, settings: tuple[int, bool], operands: Any, out: Floats) -> bool:
    """A set's rates are a flat part, plus curves that all share. Its legs run from the latest expiry to the first."""
    (steps, extrapolate), (sets, legs, collateral, funding) = settings, operands
    for index in range(first, last):
        value = 0.0
        for doubling in range(1, 3 if extrapolate else 2):
            solved = _solve(sets[index], legs, (collateral, funding), steps, doubling)
            value = solved if doubling == 1 else solved + (solved - value) / 3.0  # Richardson
        out[0, index] = value
    return True
