"""The exercise boundary of puts, a lane for each, and the premium that it gives.

Each put has a strike of 1 and an expiry of 1. With tau left to run, ln(boundary) lies `total_vol x depth(tau)` from
where it starts, and depth is sqrt(tau) times a polynomial in a root of tau. The polynomial's values at a few nodes are
chosen so that the price's slope there is the payoff's. That is the integral equation of Andersen, Lake and Offengenden
(2016); Newton's method solves it in two or three steps, at low vols too, where their fixed point does not settle.
"""

import math
from typing import Any

import numpy as np

from pricing.engines.kernels.schemes import BASIS, MOST_NODES, MOST_POINTS, ROOT, SHARE, WEIGHT, Scheme
from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import at_least, at_most, exp, log_ratio
from pricing.kernels.greeks import NORMAL_PEAK
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.rows import Block, Floats, lanes
from pricing.kernels.unit_puts import break_even, nearness, normal_below, rough_depth

LANES = 16
# `side` is 1 if the holder waits above the boundary, or -1 below it. It lasts for the last `horizon` of the put's life.
# Newton's method stops at a step whose square is `allowed`.
GIVEN = ("log_spot", "rate", "dividend", "total_vol", "side", "horizon", "allowed")
FOUND = ("premium", "slope", "bend", "boundary")  # the derivatives are in ln(spot), and the boundary is a logarithm

PUTS = lanes(*GIVEN, *FOUND, "start", "moving", length=LANES)
# The first three are the put's terms over its horizon.
_TERMS = lanes("rate", "dividend", "total_vol", "drift", "per_vol", "near", length=LANES)
_SUMS = lanes("depth", "distance", "density", "cost", "mass", "flow", "by_own", "positive", "negative", length=LANES)
_MAX_STEPS = 24
_NEAREST = 3e-4  # deviations from the boundary; nearer, no rule resolves gamma's integrand


def _lines(**counts: int) -> np.dtype[np.void]:
    return np.dtype([(name, np.float64, (count, LANES)) for name, count in counts.items()], align=True)


_NODES = _lines(values=MOST_NODES)
_SYSTEM = _lines(matrix=MOST_NODES * (MOST_NODES + 1))  # each node's line of the Jacobian, and then its miss
_WEIGHTS = _lines(decayed=MOST_NODES * (MOST_POINTS + 1))
_SLOPES = _lines(of_mass=MOST_POINTS, of_flow=MOST_POINTS)


@stage
def _start(count: int, puts: Block, terms: Block) -> None:
    for i in range(count):
        rate, dividend, side = puts.rate[i] * puts.horizon[i], puts.dividend[i] * puts.horizon[i], puts.side[i]
        total_vol = puts.total_vol[i] * math.sqrt(puts.horizon[i])
        terms.rate[i], terms.dividend[i], terms.total_vol[i] = rate, dividend, total_vol
        terms.per_vol[i] = 1.0 / total_vol
        terms.drift[i] = side * fma(rate - dividend, terms.per_vol[i], 0.5 * total_vol)
        puts.start[i] = break_even(rate, dividend) if (dividend > rate) | (side < 0.0) else 0.0
        terms.near[i], puts.moving[i] = nearness(rate, dividend, total_vol, side, puts.start[i]), 1.0


@stage
def _guess(count: int, scheme: Scheme, points: Floats, puts: Block, terms: Block, nodes: Block) -> None:
    for node in range(scheme.nodes):
        last = points[scheme.first + (node + 1) * (scheme.points + 1) - 1]
        tau, root = last[SHARE], last[ROOT]
        for i in range(count):
            left = terms.rate[i] * tau, terms.dividend[i] * tau, terms.total_vol[i] * root
            nodes.values[node, i] = rough_depth(*left, puts.side[i], puts.start[i], terms.near[i] * root)


@stage
def _discount(count: int, scheme: Scheme, points: Floats, terms: Block, weights: Block) -> None:
    for line in range(scheme.nodes * (scheme.points + 1)):
        time, weight = points[scheme.first + line, SHARE], points[scheme.first + line, WEIGHT]
        for i in range(count):
            weights.decayed[line, i] = weight * exp(at_most(-terms.dividend[i] * time, 700.0))


@inline
def _interpolate(count: int, size: int, point: Floats, nodes: Block, sums: Block) -> None:
    for i in range(count):
        sums.depth[i] = 0.0
    for k in range(0, size, 2):
        first, second = point[BASIS + k], point[BASIS + k + 1]
        for i in range(count):
            sums.depth[i] = fma(first, nodes.values[k, i], fma(second, nodes.values[k + 1, i], sums.depth[i]))


@stage
def _linearise(count: int, scheme: Scheme, points: Floats, state: Any, node: int, system: Block) -> None:
    """One node's equation, as ln(positive terms / negative terms), which is nearly linear even far out in a tail."""
    (puts, terms, nodes, weights), sums, slopes = state, on_stack(_SUMS), on_stack(_SLOPES)
    size, first, line = scheme.nodes, node * (scheme.points + 1), node * (scheme.nodes + 1)
    root_tau = points[scheme.first + first + scheme.points, ROOT]
    for i in range(count):
        sums.mass[i] = sums.flow[i] = 0.0
    for j in range(scheme.points):
        point = points[scheme.first + first + j]
        root, per_root = point[ROOT], 1.0 / point[ROOT]
        _interpolate(count, size, point, nodes, sums)
        for i in range(count):
            distance = fma(fma(-root_tau, nodes.values[node, i], sums.depth[i]), per_root, terms.drift[i] * root)
            sums.distance[i], sums.density[i] = distance, exp(-0.5 * distance * distance)
        for i in range(count):
            ratio = exp(at_most(fma(puts.side[i] * terms.total_vol[i], sums.depth[i], -puts.start[i]), 700.0))
            sums.cost[i] = terms.rate[i] * ratio  # over the boundary
        for i in range(count):
            sums.mass[i] = fma(
                weights.decayed[first + j, i], normal_below(sums.distance[i], sums.density[i]), sums.mass[i]
            )
        for i in range(count):
            density = sums.density[i] * weights.decayed[first + j, i] * (NORMAL_PEAK * per_root)
            flow = (sums.cost[i] - terms.dividend[i]) * terms.per_vol[i] * density
            sums.flow[i] += flow
            slopes.of_mass[j, i] = density
            slopes.of_flow[j, i] = -flow * sums.distance[i] * per_root
            sums.by_own[i] = slopes.of_flow[j, i] + (sums.by_own[i] if j else 0.0)
            slopes.of_flow[j, i] = fma(puts.side[i] * sums.cost[i], density, slopes.of_flow[j, i])
    for i in range(count):
        distance = fma(terms.drift[i], root_tau, puts.start[i] * terms.per_vol[i] / root_tau) - nodes.values[node, i]
        density = exp(-0.5 * distance * distance)
        decayed = weights.decayed[first + scheme.points, i] if puts.side[i] > 0.0 else 0.0
        sums.density[i], sums.cost[i] = decayed * NORMAL_PEAK * density, decayed * normal_below(distance, density)
    for i in range(count):
        earned = puts.side[i] * terms.dividend[i]
        gain, loss = at_least(earned, 0.0), at_least(-earned, 0.0)
        positive = at_least(fma(gain, sums.mass[i], sums.cost[i]), 1e-150)
        negative = at_least(fma(loss, sums.mass[i], sums.flow[i]), 1e-150)
        system.matrix[line + size, i] = log_ratio(negative, positive)
        inverse = 1.0 / (positive * negative)
        sums.negative[i] = positive * inverse
        sums.positive[i] = (gain * negative - loss * positive) * inverse
        sums.by_own[i] = root_tau * sums.by_own[i] * sums.negative[i] - sums.density[i] * negative * inverse
    for k in range(size):
        for i in range(count):
            system.matrix[line + k, i] = 0.0
    for j in range(scheme.points):
        point = points[scheme.first + first + j]
        for i in range(count):
            through_mass = sums.positive[i] * slopes.of_mass[j, i]
            sums.by_own[i] = fma(-root_tau, through_mass, sums.by_own[i])
            sums.depth[i] = fma(-sums.negative[i], slopes.of_flow[j, i], through_mass)
        for k in range(size):
            basis = point[BASIS + k]
            for i in range(count):
                system.matrix[line + k, i] = fma(basis, sums.depth[i], system.matrix[line + k, i])
    for i in range(count):
        system.matrix[line + node, i] += sums.by_own[i]


@inline
def _subtract(count: int, factors: Floats, sums: Block, target: Floats) -> None:
    for i in range(count):
        target[i] = fma(-factors[i], sums.flow[i], target[i])


@stage
def _eliminate(count: int, size: int, system: Block) -> None:
    """Leaves the solution in the last column. A node leans on itself most, so there is no need to pivot."""
    sums, width, matrix = on_stack(_SUMS), size + 1, system.matrix
    for pivot in range(size):
        for i in range(count):
            sums.mass[i] = 1.0 / matrix[pivot * width + pivot, i]
        for k in range(pivot + 1, width):
            for i in range(count):
                sums.flow[i] = matrix[pivot * width + k, i] = sums.mass[i] * matrix[pivot * width + k, i]
            for line in range(pivot + 1, size):
                _subtract(count, matrix[line * width + pivot], sums, matrix[line * width + k])
    for pivot in range(size - 1, 0, -1):
        for i in range(count):
            sums.flow[i] = matrix[pivot * width + size, i]
        for line in range(pivot):
            _subtract(count, matrix[line * width + pivot], sums, matrix[line * width + size])


@stage
def _step(count: int, scheme: Scheme, points: Floats, puts: Block, nodes: Block, system: Block) -> bool:
    """Moves the lanes that have not settled, so that none depends on its neighbours. True when all have."""
    sums, size, moving = on_stack(_SUMS), scheme.nodes, 0
    for i in range(count):
        sums.mass[i] = 0.0
    for node in range(size):
        tau = points[scheme.first + (node + 1) * (scheme.points + 1) - 1, SHARE]
        for i in range(count):
            value, step = nodes.values[node, i], system.matrix[node * (size + 1) + size, i]
            sums.mass[i] = fma(step * tau, step, sums.mass[i])
            nodes.values[node, i] = value + at_most(at_least(step, -0.5 * value), 1.0) * puts.moving[i]
    for i in range(count):
        puts.moving[i] = 0.0 if sums.mass[i] <= puts.allowed[i] else puts.moving[i]
        moving += puts.moving[i] > 0.0
    return moving == 0


@stage
def _premium(count: int, scheme: Scheme, points: Floats, state: Any, derivatives: bool) -> None:
    """What exercise earns for as long as spot is under the boundary, discounted."""
    (puts, terms, nodes, _), sums, size = state, on_stack(_SUMS), scheme.nodes
    for i in range(count):
        puts.boundary[i] = fma(-puts.side[i] * terms.total_vol[i], nodes.values[size - 1, i], puts.start[i])
        apart = puts.side[i] * (puts.log_spot[i] - puts.boundary[i])
        is_near = derivatives & (apart > 0.0) & (apart < _NEAREST * puts.total_vol[i]) & (puts.horizon[i] == 1.0)
        sums.by_own[i] = puts.side[i] * (_NEAREST * puts.total_vol[i] - apart) if is_near else 0.0
        puts.premium[i] = puts.slope[i] = puts.bend[i] = 0.0
    first, last = (scheme.graded, scheme.end) if derivatives else (scheme.plain, scheme.graded)
    for line in range(first, last):
        point = points[line]
        share, weight = point[SHARE], point[WEIGHT]
        _interpolate(count, size, point, nodes, sums)
        for i in range(count):
            time = fma(puts.horizon[i], share, 1.0 - puts.horizon[i])
            deviation = puts.total_vol[i] * math.sqrt(time)
            sums.depth[i] = fma(-puts.side[i] * terms.total_vol[i], sums.depth[i], puts.start[i])
            log_spot = puts.log_spot[i] + sums.by_own[i]
            lead = fma(puts.rate[i] - puts.dividend[i], time, log_spot - sums.depth[i])
            sums.distance[i], sums.mass[i] = fma(0.5, deviation, lead / deviation), deviation
            sums.positive[i], sums.negative[i] = -puts.rate[i] * time, fma(-puts.dividend[i], time, log_spot)
        for i in range(count):
            sums.positive[i] = puts.rate[i] * exp(at_most(sums.positive[i], 700.0))
            sums.negative[i] = exp(at_most(sums.negative[i], 700.0))
        for i in range(count):
            distance = sums.mass[i] - sums.distance[i]
            sums.flow[i] = exp(-0.5 * distance * distance)
            sums.density[i] = exp(-0.5 * sums.distance[i] * sums.distance[i])
        for i in range(count):
            sums.cost[i] = puts.dividend[i] * sums.negative[i] * normal_below(-sums.distance[i], sums.density[i])
        for i in range(count):
            earned = fma(sums.positive[i], normal_below(sums.mass[i] - sums.distance[i], sums.flow[i]), -sums.cost[i])
            puts.premium[i] = fma(weight * puts.horizon[i], earned, puts.premium[i])
        for i in range(count if derivatives else 0):
            per_deviation, scaled = 1.0 / sums.mass[i], weight * puts.horizon[i]
            paid = puts.dividend[i] * sums.negative[i] * sums.density[i] * NORMAL_PEAK * per_deviation
            net = fma(sums.positive[i] * sums.flow[i], NORMAL_PEAK * per_deviation, -paid)
            slope = -sums.cost[i] - net
            puts.slope[i] = fma(scaled, slope, puts.slope[i])
            puts.bend[i] = fma(scaled, slope + paid + net * sums.distance[i] * per_deviation, puts.bend[i])
    for i in range(count):
        shift = sums.by_own[i]
        premium = fma(-shift, fma(-0.5 * shift, puts.bend[i], puts.slope[i]), puts.premium[i])
        puts.premium[i], puts.slope[i] = (
            math.nan if puts.moving[i] else premium,
            fma(-shift, puts.bend[i], puts.slope[i]),
        )


@stage
def solve(count: int, scheme: Scheme, points: Floats, puts: Block, derivatives: bool) -> None:
    """From the GIVEN lanes to the FOUND. The premium is NaN where Newton's method did not settle."""
    terms, nodes, weights, system = on_stack(_TERMS), on_stack(_NODES), on_stack(_WEIGHTS), on_stack(_SYSTEM)
    state = puts, terms, nodes, weights
    _start(count, puts, terms)
    _guess(count, scheme, points, puts, terms, nodes)
    _discount(count, scheme, points, terms, weights)
    for _ in range(_MAX_STEPS):
        for node in range(scheme.nodes):
            _linearise(count, scheme, points, state, node, system)
        _eliminate(count, scheme.nodes, system)
        if _step(count, scheme, points, puts, nodes, system):
            break
    _premium(count, scheme, points, state, derivatives)
