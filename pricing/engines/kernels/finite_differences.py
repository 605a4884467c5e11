"""One step of equation 9 on a grid: its explicit part, and its implicit part with or without early exercise.

With nodes that drift with the median of spot, and values discounted to today at the
collateral rate, what is left is the heat equation with a funding cost on the uncollateralised value.
Under local vol each node has `couplings` of its own to the nodes below and above it, in place of one diffusion.
"""

import math
from typing import Any

import numpy as np

from pricing.engines.kernels.grids import Grid, place_of
from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import at_least, at_most, exp_or_overflow
from pricing.kernels.intrinsics import fma
from pricing.kernels.rows import Floats, Record
from pricing.market.kernels.dupire import LEAST_RATIO, RATIO, RISE

_CLOSEST = 1e-15  # nodes, as a share of spot
_MAX_POLICIES = 20
_FUNDING_ROUNDS = 3  # each cuts the error by the step's funding cost, which is small

Index = np.uint64  # never negative, so Numba does not check for that


@inline
def mend_kink(values: Floats, below: int, gap: float, slope: float, bend: float) -> None:
    """Sampling a kink costs an error that depends on where it falls; Euler-Maclaurin's formula says how much.

    The kink is `gap` nodes under node `below + 1`. `slope` and `bend` are the jumps in the derivatives, per node.
    """
    second, third = gap * (gap - 1.0) + 1.0 / 6.0, gap * (gap - 0.5) * (gap - 1.0)
    mass, dipole = slope * second / 2.0 + bend * third / 6.0, slope * third / 3.0
    values[below] += mass * gap - dipole
    values[below + 1] += mass * (1.0 - gap) + dipole


@stage
def add_payoff(values: Floats, leg: Record, weight: float, log_median: float, grid: Grid, coordinates: Floats) -> None:
    sign, strike = leg.sign, leg.strike
    for j in range(len(values)):
        values[j] += weight * at_least(sign * (exp_or_overflow(log_median + coordinates[j]) - strike), 0.0)
    if grid.spacing > 0.0 and leg.strike > 0.0 and leg.expiry > 0.0:
        kink = place_of(math.log(leg.strike) - log_median, grid)
        if 0.0 < kink < len(values) - 1:
            spacing = coordinates[int(kink) + 1] - coordinates[int(kink)]
            slope = weight * leg.strike * spacing
            mend_kink(values, int(kink), int(kink) + 1.0 - kink, slope, slope * spacing)


@stage
def explicit_part(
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
                mend_kink(known, j, (values[j + 1] - limit) / rise, turn * abs(rise), 0.0)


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
def implicit_part(values: Floats, nodes: int, diffusion: float, cost: float, limits: Any, work: Floats) -> None:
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


@inline
def _first_free(excess: float, bend: float, pull: float) -> float:
    """The time value at the first node past the boundary, which lies a share x of the way to it from the last.

    Time value there is `bend` (1 - x)^2, and the part of the cell that is exercised adds `pull` x^2 to the `excess`.
    Without this, the error would depend on where the boundary falls, and two grids could agree by chance.
    """
    room = bend - excess
    x = room / (bend + math.sqrt(at_least(bend * bend - (bend - pull) * room, 0.0)))
    return bend * (1.0 - x) ** 2


@inline
def _or_exercised(value: float, floor: float, gain: float, was_due: bool, per_gain: float, scale: float) -> float:
    """A node's value, or no more than the floor where it is best to exercise. `was_due` is of the node before."""
    if was_due:
        excess, bend, pull = value - floor, per_gain * gain, 0.5 * scale * gain
        if -pull < excess < bend:
            return floor + _first_free(excess, bend, pull)
    return value


@stage
def _sweep(sources: Floats, exercise: Any, factors: tuple[float, ...], sign: float, out: Floats) -> None:
    """Brennan and Schwartz's (1977) solution above a floor, which is exact from the end that `sign` points to.

    With constant coefficients the matrix is a product of two recurrences, one each way, so nothing is divided.
    """
    (floors, gains), (ratio, scale, per_gain), last, turn = exercise, factors, len(sources) - 1, int(sign)
    j = 0 if turn > 0 else last
    carried = sources[j] / (1.0 - ratio)
    for _ in range(last + 1):
        carried = fma(ratio, carried, sources[Index(j)])
        out[Index(j)] = scale * carried
        j += turn
    value, was_due = out[j - turn] / (1.0 - ratio), False
    for _ in range(last + 1):
        j -= turn
        floor, value = floors[Index(j)], fma(ratio, value, out[Index(j)])
        value = _or_exercised(value, floor, gains[Index(j)], was_due, per_gain, scale)
        was_due = value <= floor
        if was_due:
            value = floor
        out[Index(j)] = value


@stage
def couple(levels: Floats, cells: Floats, explicit: float, values: Floats, known: Floats, couplings: Floats) -> None:
    """Each node's implicit couplings under local vol, which are exact on any forward. It adds the explicit part too."""
    last = len(levels) - 1
    couplings[0, 0] = couplings[1, 0] = couplings[0, last] = couplings[1, last] = 0.0
    for j in range(last - 1):
        level = levels[j + 1]
        down, up = at_least(1.0 - levels[j] / level, _CLOSEST), at_least(levels[j + 2] / level - 1.0, _CLOSEST)
        ratio = at_least(cells[RATIO, j + 1], LEAST_RATIO)
        both = (1.0 - 0.5 * explicit) * cells[RISE, j + 1] / (ratio * down * up * (down + up))
        lower, upper = couplings[0, j + 1], couplings[1, j + 1] = both * up, both * down
        known[j + 1] += explicit * (lower * (values[j] - values[j + 1]) + upper * (values[j + 2] - values[j + 1]))


@stage
def _uneven_sweep(
    sources: Floats, exercise: Any, couplings: Floats, cost: float, share: float, sign: float, out: Floats
) -> None:
    """The same solution, on each node's own couplings. `share` is how much of the step they make up."""
    (floors, gains), last, turn = exercise, len(sources) - 1, int(sign)
    behind, ahead, scales = couplings[int(turn < 0)], couplings[int(turn > 0)], couplings[2]
    j, ratio, value, was_due = 0 if turn > 0 else last, 0.0, 0.0, False
    for _ in range(last + 1):
        at = Index(j)
        scale = scales[at] = 1.0 / fma(-behind[at], ratio, 1.0 + cost + behind[at] + ahead[at])
        ratio, value = scale * ahead[at], scale * fma(behind[at], value, sources[at])
        out[at] = value
        j += turn
    for _ in range(last + 1):
        j -= turn
        at = Index(j)
        floor, value = floors[at], fma(scales[at] * ahead[at], value, out[at])
        per_gain = share / at_least(behind[at] + ahead[at], 1e-6) if was_due else 0.0
        value = _or_exercised(value, floor, gains[at], was_due, per_gain, scales[at])
        was_due = value <= floor
        if was_due:
            value = floor
        out[at] = value


@stage
def implicit_part_above(
    values: Floats, exercise: Any, diffusions: Any, cost: float, limits: Any, sides: tuple[float, bool], work: Floats
) -> None:
    """`exercise` holds what that pays at each node, and what it gains over waiting one step.

    `diffusions` are 1 if half of the step is explicit, or else 0; the implicit diffusion; and any couplings in its
    place. `sides` is the sign, and whether there are two boundaries.
    """
    (floor, cap), (sign, is_between), (explicit, diffusion, couplings), nodes = limits, sides, diffusions, len(values)
    share, is_local = 1.0 - 0.5 * explicit, couplings.size > 0
    known, sources, other = work[0], work[1, :nodes], work[2, :nodes]
    middle = 0.5 + diffusion + 0.5 * cost
    scale = 1.0 / (middle + math.sqrt((0.5 + 0.5 * cost) * (middle + diffusion)))
    factors = scale * diffusion, scale, 0.5 * share / diffusion if diffusion > 0.0 else 0.0
    for _ in range(_FUNDING_ROUNDS if (cap < math.inf or (is_local and floor > -math.inf)) and cost else 1):
        for j in range(nodes):
            sources[j] = fma(cost, values[j] - at_most(at_least(values[j], floor), cap), known[j])
        # Between two boundaries, each sweep is right beyond the region, and too low before it (Le Floc'h, 2022).
        for is_second in range(1 + is_between):
            turn, out = (-sign, other) if is_second else (sign, values)
            if is_local:
                _uneven_sweep(sources, exercise, couplings, cost, share, turn, out)
            else:
                _sweep(sources, exercise, factors, turn, out)
        for j in range(nodes if is_between else 0):
            values[j] = at_least(values[j], other[j])
