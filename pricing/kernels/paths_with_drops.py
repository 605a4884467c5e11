"""The path driver for rows that meet cash dividends. It takes the same steps and payoffs as the plain one.

The dynamics walks its own path, which never drops. Spot is the share of it that the dividends have left, which is
right for any dynamics that scales with spot. A twin, whose share is the same on every path, gives the control variate.
"""

import functools
import math
from typing import Any

from pricing.kernels.compiler import inline, made_of, stage
from pricing.kernels.elementary import TINY, at_least, at_most, path_log
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.paths import Move, PathKernel, PayoffRule, StepRule, inlined, path_exp, path_simulation
from pricing.kernels.philox import DRAWS, NORMALS
from pricing.kernels.rows import Block, Record, lanes
from pricing.kernels.simulation import Source, draw, fill
from pricing.kernels.threads import Threaded

_LOG_OF_ZERO = -1e8  # one such fixing among the most that there can be still makes a geometric average 0

# The dynamics' own path. `variance` is since the product last looked, and `paid` is the dividends, weighted.
_WALKED = lanes("price", "log_price", "variance", "log_density", "paid", length=DRAWS)
_SPOT = lanes("kept", "log_kept", *Move._fields, length=DRAWS)


class PathKernelWithDrops(PathKernel):
    """A date may `draw` a step, then drop by `cash`, and then be `seen` by the product."""

    def __call__(self, settings: Any, operands: Any, out: Any) -> bool:
        return _joined(self.step, self.payoff)(settings, operands, out)


@stage
def _start(block: Block, count: int) -> None:
    """The first lane is a share of today's spot, and the others start at 0."""
    for line in range(len(block.all)):
        fill(block.all[line], count, 0.0 if line else 1.0)


@stage
def _drop(date: Record, count: int, walked: Block, spot: Block, twin: Block) -> None:
    for i in range(count):
        walked.paid[i] = fma(date.per_paid, at_most(date.cash, spot.kept[i] * walked.price[i]), walked.paid[i])
        kept = spot.kept[i] = at_least(spot.kept[i] - date.cash / at_least(walked.price[i], TINY), 0.0)
        spot.log_kept[i] = path_log(kept) if kept > TINY else _LOG_OF_ZERO
    fill(twin.kept, count, date.twin_kept)
    fill(twin.log_kept, count, math.log(date.twin_kept))


@inline
def _last_move(spot: Block, i: int) -> Move:
    return Move(spot.price[i], spot.log_price[i], spot.log_before[i], spot.deviation[i])


@functools.cache
def _joined(step: StepRule, rule: PayoffRule) -> Threaded:
    parts, (observe, settle, advance), layout, starts = inlined(step, rule)

    @stage
    @made_of(*parts)
    def look(row: Record, date: Record, count: int, walked: Block, spot: Block, paths: Block) -> None:
        for i in range(count):
            spot.log_before[i], spot.deviation[i] = spot.log_price[i], math.sqrt(walked.variance[i])
            spot.price[i], spot.log_price[i] = spot.kept[i] * walked.price[i], spot.log_kept[i] + walked.log_price[i]
            observe(row, date, _last_move(spot, i), paths, i)

    @made_of(*parts, PathKernelWithDrops)
    def walk(row: Record, dates: Any, source: Source, mirror: float, tilt: float, share: float, out: Block) -> None:
        normals, walked, count = on_stack(NORMALS), on_stack(_WALKED), source[3]
        spot, paths, twin, twin_paths = on_stack(_SPOT), on_stack(layout), on_stack(_SPOT), on_stack(layout)
        for line in range(len(starts)):
            fill(paths.all[line], count, starts[line])
            fill(twin_paths.all[line], count, starts[line])
        _start(walked, count)
        _start(spot, count)
        _start(twin, count)
        for number in range(len(dates)):
            date = dates[number]
            if date.draw >= 0.0:
                for i in range(draw(source, int(date.draw), normals)):
                    z = fma(mirror, normals.z[i], tilt * date.tilt)
                    move = advance(date, paths, i, z)
                    walked.price[i], walked.log_price[i] = move.price, move.log_price
                    walked.variance[i] = fma(move.deviation, move.deviation, walked.variance[i])
                    walked.log_density[i] = fma(date.tilt, fma(-0.5, date.tilt, z), walked.log_density[i])
            if date.cash > 0.0:
                _drop(date, count, walked, spot, twin)
            if date.seen > 0.0:
                look(row, date, count, walked, spot, paths)
                look(row, date, count, walked, twin, twin_paths)
                fill(walked.variance, count, 0.0)
        for i in range(count):
            payoff = settle(row, _last_move(spot, i), paths, i)[0] + walked.paid[i]
            control = settle(row, _last_move(twin, i), twin_paths, i)[1]
            weight = share / (1.0 + path_exp(walked.log_density[i])) if row.per_forward else share
            out.payoff[i], out.control[i] = fma(weight, payoff, out.payoff[i]), fma(weight, control, out.control[i])

    return path_simulation(walk)
