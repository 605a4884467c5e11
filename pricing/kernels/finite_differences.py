"""Equation 9 for netting sets of European options: Crank-Nicolson, a Rannacher start, and policy iteration.

With z the Brownian motion over its deviation at the last expiry, and values discounted to today at the
collateral rate, what is left is the heat equation with a funding cost on the uncollateralised value.
"""

import math
from typing import Any

import numpy as np

from pricing.kernels.compiler import allocator, inline, stage
from pricing.kernels.interpolation import zero_rate
from pricing.kernels.rows import Floats
from pricing.kernels.threads import threaded

# The lines of `sets`. Each rate is a flat part here, plus a curve that all sets share.
FIRST_LEG, LAST_LEG, VOL, COLLATERAL, FUNDING, UNCOVERED, THRESHOLD, OWN_THRESHOLD, REFINEMENT = range(9)
# The lines of `legs`, which run from the latest expiry to the earliest within a set.
EXPIRY, FORWARD, STRIKE, SIGN, QUANTITY = range(5)

_REACH = 5.5  # standard deviations
_NODES_PER_DEVIATION = 0.25  # for each time step
_FEWEST_STEPS = 0.25  # between two expiries, as a share of the steps
_FINEST = 40.0  # how much closer the nodes may get for an early expiry
_MAX_POLICIES = 20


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
def _add_payoff(values: Floats, leg: Floats, weight: float, lowest: float, spacing: float) -> None:
    """At node j, ln(price / forward) is `lowest + j * spacing`."""
    for j in range(len(values)):
        values[j] += weight * max(leg[SIGN] * (leg[FORWARD] * math.exp(lowest + j * spacing) - leg[STRIKE]), 0.0)
    if spacing > 0.0 and leg[STRIKE] > 0.0 and leg[EXPIRY] > 0.0:
        kink = (math.log(leg[STRIKE] / leg[FORWARD]) - lowest) / spacing
        if 0.0 < kink < len(values) - 1:
            slope = weight * leg[STRIKE] * spacing
            _mend_kink(values, int(kink), int(kink) + 1.0 - kink, slope, slope * spacing)


@stage
def _explicit_part(
    values: Floats, diffusion: float, cost: float, whole_cost: float, limits: Any, known: Floats
) -> None:
    (floor, cap), last = limits, len(values) - 1
    for j in range(last + 1):
        known[j] = values[j] - cost * min(max(values[j], floor), cap)
    for j in range(1, last):
        known[j] += diffusion * (values[j - 1] - 2.0 * values[j] + values[j + 1])
    # The funding cost has kinks too, where the value crosses a threshold.
    for limit, turn in ((cap, whole_cost), (floor, -whole_cost)):
        for j in range(1, last - 1 if abs(limit) < math.inf else 0):
            if (values[j] > limit) != (values[j + 1] > limit):
                rise = values[j + 1] - values[j]
                _mend_kink(known, j, (values[j + 1] - limit) / rise, turn * abs(rise), 0.0)


@stage
def _implicit_part(values: Floats, diffusion: float, cost: float, limits: Any, work: Floats) -> None:
    """Guesses which nodes are past a threshold, solves the tridiagonal system, and repeats until the guess holds."""
    (floor, cap), last = limits, len(values) - 1
    known, ratios, partial = work[0], work[1], work[2]
    for _ in range(_MAX_POLICIES):
        ratio = carried = 0.0
        for j in range(last + 1):
            is_funded, coupling = floor <= values[j] <= cap, diffusion if 0 < j < last else 0.0
            source = 0.0 if is_funded else cost * min(max(values[j], floor), cap)
            inverse = 1.0 / (1.0 + 2.0 * coupling + (cost if is_funded else 0.0) - coupling * ratio)
            ratio = ratios[j] = coupling * inverse
            carried = partial[j] = (known[j] - source + coupling * carried) * inverse
        settled, above = True, 0.0
        for j in range(last, -1, -1):
            above = partial[j] + ratios[j] * above
            settled &= ((above > cap) == (values[j] > cap)) & ((above < floor) == (values[j] < floor))
            values[j] = above
        if settled:
            return


@stage
def _roll_back(values: Floats, terms: Floats, curves: Any, span: Any, steps: int, spacing: float, work: Floats) -> None:
    """From the later end of `span` to the earlier. The first two steps are each two implicit half steps."""
    (end, start), halves = span, 0
    limits, spread = (0.0, 0.0), 0.0
    while halves <= 2 * steps:
        time = end + (start - end) * halves / (2 * steps)
        collateral = _accrued(terms[COLLATERAL], curves[0], time)
        discount = math.exp(-collateral)
        later_limits, limits = limits, (-terms[OWN_THRESHOLD] * discount, terms[THRESHOLD] * discount)
        later_spread, spread = spread, terms[UNCOVERED] * (_accrued(terms[FUNDING], curves[1], time) - collateral)
        if halves:
            is_damped, cost = halves <= 4, later_spread - spread
            # Chosen so that the step is exact on exp(z), and so on any forward.
            growth = 0.5 * terms[VOL] ** 2 * (end - start) / steps / (2 if is_damped else 1)
            curvature = (2.0 * math.sinh(0.5 * spacing)) ** 2
            diffusion = (-math.expm1(-growth) if is_damped else math.tanh(0.5 * growth)) / max(curvature, 1e-300)
            explicit = 0.0 if is_damped else 1.0
            _explicit_part(values, explicit * diffusion, 0.5 * explicit * cost, cost, later_limits, work[0])
            _implicit_part(values, diffusion, (1.0 - 0.5 * explicit) * cost, limits, work)
        halves += 1 if halves < 4 else 2


@allocator
def _solve(terms: Floats, legs: Floats, curves: Any, base_steps: int, doubling: int) -> float:
    first, last = int(terms[FIRST_LEG]), int(terms[LAST_LEG])
    latest, earliest = legs[EXPIRY, first], legs[EXPIRY, first]
    for leg in range(first, last):
        earliest = legs[EXPIRY, leg] if legs[EXPIRY, leg] > 0.0 else earliest
    total_vol, fineness = terms[VOL] * math.sqrt(latest), base_steps * terms[REFINEMENT]
    density = fineness * _NODES_PER_DEVIATION * (min(math.sqrt(latest / earliest), _FINEST) if latest else 1.0)
    below, above = doubling * math.ceil(_REACH * density), doubling * math.ceil((_REACH + total_vol) * density)
    spacing = total_vol / (doubling * density)
    values, work = np.zeros(below + above + 1), np.empty((3, below + above + 1))
    for leg in range(first, last):
        end, start = legs[EXPIRY, leg], legs[EXPIRY, leg + 1] if leg + 1 < last else 0.0
        weight = legs[QUANTITY, leg] * math.exp(-_accrued(terms[COLLATERAL], curves[0], end))
        _add_payoff(values, legs[:, leg], weight, -below * spacing - 0.5 * terms[VOL] ** 2 * end, spacing)
        if end > start:
            steps = doubling * max(math.ceil(fineness * max(1.0 - start / end, _FEWEST_STEPS)), 2)
            _roll_back(values, terms, curves, (end, start), steps, spacing, work)
    return values[below]


@threaded(grain=1, worth_threads=2, allocates=True)
def set_values(first: int, last: int, settings: tuple[int, bool], operands: tuple[Floats, ...], out: Floats) -> bool:
    (steps, extrapolate), (sets, legs, collateral, funding) = settings, operands
    for index in range(first, last):
        value = 0.0
        for doubling in range(1, 3 if extrapolate else 2):
            solved = _solve(sets[:, index], legs, (collateral, funding), steps, doubling)
            value = solved if doubling == 1 else solved + (solved - value) / 3.0  # Richardson
        out[0, index] = value
    return True
