"""The path driver. It joins a dynamics' step to a product's payoff, and compiles the pair into one loop.

Both are plain functions of one path. They read named terms from `row` and `date`, and keep what they must remember in
named lanes of `paths`. Prices and amounts are shares of today's spot.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from pricing.kernels.compiler import inline, made_of, stage
from pricing.kernels.elementary import LOG2_E, at_most, path_exp2
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.philox import LANE, NORMALS
from pricing.kernels.rows import Block, Record, lanes
from pricing.kernels.simulation import Source, add, draw, fill, simulation
from pricing.kernels.threads import Threaded

Lanes = tuple[tuple[str, float], ...]  # each one's name, and its value today

_OUTCOMES = lanes("payoff", "control", length=LANE)


class Move(NamedTuple):
    """One path's step to a date. What a payoff does not read is never computed."""

    price: float
    log_price: float
    log_before: float
    deviation: float  # of the logarithm, over the step


class StepRule(NamedTuple):
    advance: Callable[[Record, Block, int, float], Move]  # (date, paths, i, z), where z is a normal draw
    lanes: Lanes  # one that is named `second_z` is filled with another, before each step

    @property
    def factors(self) -> int:
        return 1 if self.line("second_z") < 0 else 2

    def line(self, lane: str) -> int:
        """Its place among the lanes, or -1."""
        return next((place for place, (name, _) in enumerate(self.lanes) if name == lane), -1)


class PayoffRule(NamedTuple):
    # (row, move, paths, i) on the last date. It gives the payoff, and a control variate or 0.
    settle: Callable[[Record, Move, Block, int], tuple[float, float]]
    observe: Callable[[Record, Record, Move, Block, int], None] | None = None  # (row, date, move, paths, i), each date
    lanes: Lanes = ()


@dataclass(frozen=True)
class PathKernel:
    """Its outputs are the payoff less the control, the control, and the payoff."""

    step: StepRule
    payoff: PayoffRule

    def __call__(self, settings: Any, operands: Any, out: Any) -> bool:
        return _joined(self.step, self.payoff)(settings, operands, out)


@inline
def path_exp(x: float) -> float:
    return path_exp2(at_most(LOG2_E * x, 500.0))


def _ignore(row: Record, date: Record, move: Move, paths: Block, i: int) -> None:
    return


def inlined(step: StepRule, rule: PayoffRule) -> tuple[tuple[Any, ...], list[Any], Any, tuple[float, ...]]:
    """Observe, settle and advance, as written and for a loop; then the layout of their lanes, and each one's start."""
    parts: tuple[Any, ...] = (rule.observe or _ignore, rule.settle, step.advance)
    names, starts = zip(*step.lanes, *rule.lanes, strict=True)
    return parts, [inline(part) for part in parts], lanes(*names, length=LANE), starts


@functools.cache
def _joined(step: StepRule, rule: PayoffRule) -> Threaded:
    parts, (observe, settle, advance), layout, starts = inlined(step, rule)

    @stage
    @made_of(*parts)
    def walk(row: Record, dates: Any, source: Source, mirror: float, tilt: float, share: float, out: Block) -> None:
        normals, paths = on_stack(NORMALS), on_stack(layout)
        for line in range(len(starts)):
            for i in range(source[3]):
                paths.all[line, i] = starts[line]
        last = len(dates) - 1
        for number in range(last):
            date = dates[number]
            for i in range(draw(source, number, normals)):
                observe(row, date, advance(date, paths, i, fma(mirror, normals.z[i], tilt * date.tilt)), paths, i)
        date = dates[last]
        for i in range(draw(source, last, normals)):
            move = advance(date, paths, i, fma(mirror, normals.z[i], tilt * date.tilt))
            observe(row, date, move, paths, i)
            payoff, control = settle(row, move, paths, i)
            weight = share / fma(move.price, row.per_forward, 1.0)
            out.payoff[i], out.control[i] = fma(weight, payoff, out.payoff[i]), fma(weight, control, out.control[i])

    @made_of(*parts)
    def sample(row: Record, dates: Any, source: Source, antithetic: bool, sums: Block) -> None:
        """A row with a `per_forward` walks each path again under the share measure, to which `tilt` moves a draw.

        Both walks are weighted by 1 / (1 + price / forward), which bounds a payoff that grows with the price.
        """
        out, mirrors = on_stack(_OUTCOMES), 2 if antithetic else 1
        fill(out.payoff, source[3], 0.0)
        fill(out.control, source[3], 0.0)
        for measure in range(2 if row.per_forward else 1):
            for mirror in range(mirrors):
                walk(row, dates, source, 1.0 - 2.0 * mirror, float(measure), 1.0 / mirrors, out)
        for i in range(source[3]):
            add(sums, 0, i, out.payoff[i] - out.control[i])
            add(sums, 1, i, out.control[i])
            add(sums, 2, i, out.payoff[i])

    return simulation(outputs=3)(sample)
