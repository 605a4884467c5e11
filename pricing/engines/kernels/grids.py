"""Where a grid's nodes lie between two dividends, and values at places between them.

A node's coordinate is ln(spot then / its median without dividends), so a node keeps its coordinate as time passes.
Under local vol the forward stands in for the median, and nodes crowd around it: short smiles bend fast there, and wings
reach far. They are evenly spaced in `core` x asinh((coordinate - `centre`) / `core`).
"""

import math
from typing import Any, NamedTuple

from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import TINY, at_least, at_most, exp_or_overflow
from pricing.kernels.interpolation import zero_rate
from pricing.kernels.rows import Floats, Record

_NODES_PER_DEVIATION = 0.25  # for each time step
_NEGLIGIBLE = 1e-11  # of spot: the most that the grid's lower end may cost, times the chance of reaching it
_WIDEST = 60.0  # deviations; a dividend that may take all of spot could otherwise ask for any number of nodes
_CORE, _CROWDING = 0.6, 2.5  # under local vol: in deviations, and how much closer its nodes are
_STENCIL = 6
_EDGE = 4  # nodes, so that there is always a whole stencil


class Grid(NamedTuple):
    lowest: float
    spacing: float
    nodes: int
    centre: float
    core: float  # 0 if nodes are evenly spaced in the coordinate itself


class Curves(NamedTuple):
    """What all sets share. Each rate is a set's own flat part, plus a curve's segments."""

    repo: Floats
    collateral: Floats
    funding: Floats
    dividend: Floats
    cash: Floats  # a line of ex-dates, and a line of amounts


@inline
def _evened(coordinate: float, centre: float, core: float) -> float:
    return core * math.asinh((coordinate - centre) / core) if core else coordinate


@inline
def place_of(coordinate: float, grid: Grid) -> float:
    """Counted in nodes."""
    return (_evened(coordinate, grid.centre, grid.core) - grid.lowest) / at_least(grid.spacing, TINY)


@stage
def fill_coordinates(grid: Grid, coordinates: Floats) -> None:
    for j in range(grid.nodes):
        coordinates[j] = grid.lowest + j * grid.spacing
    for j in range(grid.nodes if grid.core else 0):
        coordinates[j] = grid.centre + grid.core * math.sinh(coordinates[j] / grid.core)


@inline
def accrued(terms: Record, flat: float, curve: Floats, time: float) -> float:
    """Theta holds each date's zero rate as time passes, which moves a sloped curve by `roll`."""
    rate = zero_rate(curve[0], curve[1], curve[2], time)
    return (flat + rate) * time - terms.roll * (rate - curve[2, 0])


@inline
def log_growth(terms: Record, curves: Curves, time: float) -> float:
    return accrued(terms, terms.repo, curves.repo, time) - accrued(terms, terms.dividend, curves.dividend, time)


@inline
def log_median(terms: Record, curves: Curves, time: float) -> float:
    """ln(spot) at the coordinate 0."""
    return math.log(terms.spot) + log_growth(terms, curves, time) - 0.5 * terms.vol**2 * time


@stage
def _kept(terms: Record, curves: Curves, paid: int, deviations: float) -> float:
    """The share of spot that is left after so many dividends, if it stands so many deviations high at each."""
    kept = 1.0
    for number in range(paid):
        time = curves.cash[0, number]
        level = log_median(terms, curves, time) + deviations * (terms.vol + terms.far_vol) * math.sqrt(time)
        kept -= curves.cash[1, number] * exp_or_overflow(-level)
    return kept


@stage
def grid_until(
    terms: Record, curves: Curves, paid: int, end: float, fineness: float, sizes: Any, anchor: float
) -> Grid:
    """It covers where spot may be by `end`, after `paid` dividends, and has a node at the `anchor` if that is near."""
    (reach, doubling), total_vol = sizes, terms.vol * math.sqrt(end) + terms.far_vol * math.sqrt(terms.expiry)
    low, high = -reach * total_vol, (reach + total_vol) * total_vol
    if paid:
        low = math.inf
        for half in range(int(2 * reach) + 1):
            level = math.log(at_least(_kept(terms, curves, paid, -0.5 * half), TINY)) - 0.5 * half * total_vol
            low = at_most(low, at_least(level, math.log(_NEGLIGIBLE) + half * half / 8))
        high = at_least(high + math.log(at_least(_kept(terms, curves, paid, reach + total_vol), TINY)), low + total_vol)
    coarse = at_least(total_vol, (high - low) / at_least(_WIDEST, 3.0 * total_vol)) / (fineness * _NODES_PER_DEVIATION)
    anchor = anchor if low < anchor < high else at_most(at_least(0.0, low), high)
    centre, core = 0.0, _CORE * terms.near_vol * math.sqrt(end)
    if terms.far_vol:
        centre = math.log(at_least(_kept(terms, curves, paid, 0.0), 0.1))
        coarse = core / (_CORE * _CROWDING * fineness * _NODES_PER_DEVIATION)
        low, high, anchor = _evened(low, centre, core), _evened(high, centre, core), _evened(anchor, centre, core)
    if not coarse > 0.0:
        return Grid(low, 0.0, 2 * _EDGE + 1, 0.0, 0.0)
    below = doubling * max(math.ceil((anchor - low) / coarse - 1e-9), _EDGE)
    above = doubling * max(math.ceil((high - anchor) / coarse - 1e-9), _EDGE)
    return Grid(anchor - below * coarse / doubling, coarse / doubling, below + above + 1, centre, core)


@inline
def stencil_at(place: float, nodes: int) -> int:
    """The first of the nodes that lie around a place, which is counted in nodes."""
    return min(max(int(place) - (_STENCIL // 2 - 1), 0), nodes - _STENCIL)


@inline
def interpolated(values: Floats, first: int, place: float) -> tuple[float, float, float]:
    """The polynomial through a stencil, in Newton's form: its value and two derivatives, per node."""
    a, b, c, d, e, f = values[first : first + _STENCIL]
    b, c, d, e, f = b - a, c - b, d - c, e - d, f - e
    c, d, e, f = c - b, d - c, e - d, f - e
    d, e, f = d - c, e - d, f - e
    e, f = e - d, f - e
    value, slope, bend, x = (f - e) / 120, 0.0, 0.0, place - first
    for node, coefficient in ((4.0, e / 24), (3.0, d / 6), (2.0, c / 2), (1.0, b), (0.0, a)):
        bend = bend * (x - node) + 2.0 * slope
        slope = slope * (x - node) + value
        value = value * (x - node) + coefficient
    return value, slope, bend


@stage
def before_dividend(later: Floats, later_grid: Grid, cash: float, coordinates: Floats, values: Floats) -> None:
    """Values just before an ex-date, from those just after. `cash` is a share of spot at the coordinate 0."""
    for j in range(len(coordinates)):
        after = math.log(at_least(exp_or_overflow(coordinates[j]) - cash, TINY))
        place = at_most(at_least(place_of(after, later_grid), 0.0), later_grid.nodes - 1.0)
        values[j] = interpolated(later, stencil_at(place, later_grid.nodes), place)[0]


@stage
def doubt_today(values: Floats, grid: Grid, payoffs: Floats) -> float:
    """What the value may be off by if the boundary is near spot, where a grid resolves it least."""
    first, doubt = stencil_at(-grid.lowest / at_least(grid.spacing, TINY), grid.nodes), 0.0
    for j in range(first, first + _STENCIL - 1):
        if (values[j] <= payoffs[j]) != (values[j + 1] <= payoffs[j + 1]):
            free, beyond = (j + 1, min(j + 2, grid.nodes - 1)) if values[j] <= payoffs[j] else (j, max(j - 1, 0))
            doubt = abs(values[beyond] - payoffs[beyond] - 2.0 * (values[free] - payoffs[free])) / 8
    return doubt


@stage
def read_off(values: Floats, grid: Grid, payoffs: Floats) -> tuple[float, float, float, bool]:
    """The value today, its derivatives in ln(spot), and whether to exercise, which pays the `payoffs` at the nodes.

    Gamma jumps at the exercise boundary, so no stencil lies across it.
    """
    if not grid.spacing > 0.0:
        return values[0], 0.0, 0.0, values[0] <= payoffs[0]
    place = -grid.lowest / grid.spacing
    near = min(int(place), grid.nodes - 2)
    is_due_below, is_due_above = values[near] <= payoffs[near], values[near + 1] <= payoffs[near + 1]
    if is_due_below and is_due_above:
        return 0.0, 0.0, 0.0, True
    # A moving boundary leaves ripples from node to node, which every other node's stencil sees less of.
    stride = 2 if payoffs[near] > -math.inf and grid.nodes > 4 * _STENCIL else 1
    span = stride * (_STENCIL - 1)
    first = shifted = min(max(near - span // 2, 0), grid.nodes - 1 - span)
    for j in range(first, first + span + 1):
        if values[j] <= payoffs[j]:
            shifted = j + 1 if j <= near else min(shifted, j - 1 - span)
    first = min(max(shifted, 0), grid.nodes - 1 - span)
    value, slope, bend = interpolated(values[first::stride], 0, (place - first) / stride)
    is_due = False
    if is_due_below or is_due_above:  # the boundary is where the slope meets the payoff's
        rise = interpolated(payoffs[first::stride], 0, (place - first) / stride)[1]
        is_due = (slope <= rise) == is_due_below
    return value, slope / (stride * grid.spacing), bend / (stride * grid.spacing) ** 2, is_due
