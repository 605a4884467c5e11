"""The path driver for rows that stop between the product's dates: for a cash dividend, or to keep a step short.

It takes the same steps and payoffs as the plain one. The dynamics walks its own path, which never drops, and spot is
the share of it that the dividends have left. A lognormal twin on the same draws gives the control variate.
"""

import functools
import math
from typing import Any

from pricing.kernels.compiler import inline, made_of, stage
from pricing.kernels.elementary import TINY, at_least, at_most, path_log
from pricing.kernels.intrinsics import fma, on_stack, own_copy
from pricing.kernels.paths import Move, PathKernel, PayoffRule, StepRule, inlined, path_exp
from pricing.kernels.philox import LANE, NORMALS
from pricing.kernels.rows import Block, Floats, Record, lanes, store
from pricing.kernels.simulation import Source, add, draw, fill, simulation
from pricing.kernels.threads import Threaded

# After the plain driver's three: what halving the steps moved the payoff by, and the own path's end over its forward.
OUTPUTS = 5
STEP_GAP, GROWN = 3, 4

_LOG_OF_ZERO = -1e8  # one such fixing among the most that there can be still makes a geometric average 0

# `variance` is since the product last looked, and `paid` is the dividends, weighted. All start at 0.
_TRACK = lanes("log_own", "log_kept", "lost", "variance", "log_density", "paid", *Move._fields[1:], length=LANE)
_OUTCOMES = lanes("payoff", "coarse", "control", "grown", length=LANE)


class PathKernelByStops(PathKernel):
    """A stop may `draw` a step, then drop by `cash`, and then be `seen` by the product.

    The stops after a row's `fine_stops` walk the same Brownian path again in half the steps, and its payoff is then
    extrapolated from the two.
    """

    def __call__(self, settings: Any, operands: Any, out: Any) -> bool:
        return _joined(self.step, self.payoff)(settings, operands, out)


@stage
def step_normals(source: Source, stop: Record, factor: int, factors: int, mirror: float, out: Floats) -> None:
    """One factor's draws for the step to a stop. A `merged` step spans two equal ones."""
    normals, line = on_stack(NORMALS), int(stop.draw) * factors + factor
    scale = mirror * math.sqrt(0.5) if stop.merged else mirror
    for i in range(draw(source, line, normals)):
        out[i] = scale * normals.z[i]
    for i in range(draw(source, line + factors, normals) if stop.merged else 0):
        out[i] = fma(scale, normals.z[i], out[i])


@stage
def _drop(cash: float, per_paid: float, count: int, spot: Block) -> None:
    for i in range(count):
        own = path_exp(spot.log_own[i])
        spot.paid[i] = fma(per_paid, at_most(cash, (1.0 - spot.lost[i]) * own), spot.paid[i])
        lost = spot.lost[i] = at_most(spot.lost[i] + cash / at_least(own, TINY), 1.0)
        spot.log_kept[i] = path_log(1.0 - lost) if lost < 1.0 else _LOG_OF_ZERO


@inline
def _last_move(track: Block, i: int) -> Move:
    return Move(path_exp(track.log_price[i]), track.log_price[i], track.log_before[i], track.deviation[i])


@functools.cache
def _joined(step: StepRule, rule: PayoffRule) -> Threaded:
    parts, (observe, settle, advance), layout, starts = inlined(step, rule)
    factors, second_line, kept_line = step.factors, step.line("second_z"), step.line("log_kept")

    @stage
    @made_of(*parts)
    def start(count: int, track: Block, paths: Block) -> None:
        for line in range(len(track.all)):
            fill(track.all[line], count, 0.0)
        for line in range(len(starts)):
            fill(paths.all[line], count, starts[line])

    @stage
    @made_of(*parts)
    def move(given: Record, count: int, tilt: float, normals: Block, spot: Block, twin: Block, paths: Block) -> None:
        stop = own_copy(given)
        for i in range(count):
            moved = advance(stop, paths, i, fma(tilt, stop.tilt, normals.z[i]))
            spot.log_own[i], spot.variance[i] = moved.log_price, fma(moved.deviation, moved.deviation, spot.variance[i])
        for i in range(count):
            z = fma(tilt, stop.tilt, normals.z[i])
            spot.log_density[i] = fma(stop.tilt, fma(-0.5, stop.tilt, z), spot.log_density[i])
            if factors > 1:
                z = fma(stop.first_share, z, stop.second_share * paths.all[second_line, i])
            twin.log_own[i] = fma(stop.twin_deviation, z, twin.log_own[i])
            twin.variance[i] = fma(stop.twin_deviation, stop.twin_deviation, twin.variance[i])

    @stage
    @made_of(*parts)
    def look(row: Record, stop: Record, count: int, level: float, track: Block, paths: Block) -> None:
        for i in range(count):
            track.log_before[i], track.deviation[i] = track.log_price[i], math.sqrt(track.variance[i])
            track.log_price[i], track.variance[i] = track.log_own[i] + track.log_kept[i] + level, 0.0
            observe(row, stop, _last_move(track, i), paths, i)

    @stage
    @made_of(*parts)
    def walk(row: Record, stops: Any, source: Source, mirror: float, tilt: float, share: float, out: Block) -> None:
        normals, count, is_fine = on_stack(NORMALS), source[3], not stops[-1].merged
        spot, paths, twin, twin_paths = on_stack(_TRACK), on_stack(layout), on_stack(_TRACK), on_stack(layout)
        start(count, spot, paths)
        start(count, twin, twin_paths)
        for number in range(len(stops)):
            stop = stops[number]
            if stop.draw >= 0.0:
                for factor in range(factors):
                    lane = paths.all[second_line] if factor else normals.all[0]
                    step_normals(source, stop, factor, factors, mirror, lane)
                move(stop, count, tilt, normals, spot, twin, paths)
            if stop.cash > 0.0:
                _drop(stop.cash, stop.per_paid, count, spot)
                if kept_line >= 0:
                    store(spot.log_kept, count, paths.all[kept_line])
            if stop.seen > 0.0:
                look(row, stop, count, 0.0, spot, paths)
                if is_fine:
                    look(row, stop, count, stop.twin_level, twin, twin_paths)
        for i in range(count):
            weight = share / (1.0 + path_exp(spot.log_density[i])) if row.per_forward else share
            payoff = weight * (settle(row, _last_move(spot, i), paths, i)[0] + spot.paid[i])
            if is_fine:
                out.payoff[i] += payoff
                out.control[i] += weight * settle(row, _last_move(twin, i), twin_paths, i)[1]
                out.grown[i] += weight * path_exp(spot.log_own[i] - row.log_forward)
            else:
                out.coarse[i] += payoff

    @made_of(*parts, PathKernelByStops)
    def sample(row: Record, stops: Any, source: Source, antithetic: bool, sums: Block) -> None:
        """A row with a `per_forward` walks again under the share measure, as in the plain driver."""
        out, mirrors, fine = on_stack(_OUTCOMES), 2 if antithetic else 1, int(row.fine_stops)
        for line in range(len(out.all)):
            fill(out.all[line], source[3], 0.0)
        for measure in range(2 if row.per_forward else 1):
            for mirror in range(mirrors):
                for first in range(0, len(stops), fine):
                    chosen = stops[first : first + fine]
                    walk(row, chosen, source, 1.0 - 2.0 * mirror, float(measure), 1.0 / mirrors, out)
        for i in range(source[3]):
            gap = out.payoff[i] - out.coarse[i] if fine < len(stops) else 0.0
            payoff = fma(row.extrapolation, gap, out.payoff[i])
            add(sums, 0, i, payoff - out.control[i])
            add(sums, 1, i, out.control[i])
            add(sums, 2, i, payoff)
            add(sums, STEP_GAP, i, gap)
            add(sums, GROWN, i, out.grown[i])

    return simulation(OUTPUTS)(sample)
