"""The one Monte Carlo driver. A payoff is a sampler: it adds a block of samples to running sums."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from pricing.kernels.compiler import inline, kernel, made_of, stage
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.philox import DRAWS, LANE, NORMALS, draw_normals
from pricing.kernels.rows import Block, Floats, Record, lanes, store
from pricing.kernels.threads import Threaded, threaded

# The most draws in one unit of work. It is fixed, so that sums never depend on how units are shared out.
UNIT = 32 * DRAWS

# The batch's first unit, the draws in a unit and in a row, the seed, and whether draws are paired.
Settings: TypeAlias = tuple[int, int, int, np.uint64, bool]
# A record for each row, with its `stream`; a column of dates for each; any shared draws, a line for each time step.
Operands: TypeAlias = tuple[Any, Any, Floats]
# The seed, the row's stream, the block's first draw, its size, and the shared draws if there are any.
Source: TypeAlias = tuple[np.uint64, int, int, int, Floats]
# sample(row, dates, source, antithetic, sums)
Sampler: TypeAlias = Callable[[Record, Any, Source, bool, Block], None]

_STEP_SHIFT = 40  # a stream's number holds the row below this bit, and the time step above it
_FOLD = 8


@stage
def draw(source: Source, step: int, normals: Block) -> int:
    """Fills `normals` for one time step, and says how many paths the block has."""
    seed, row, start, count, shared = source
    if shared.size:
        store(shared[step, start:], count, normals.z)
    else:
        draw_normals(seed, np.uint64(row + (step << _STEP_SHIFT)), start, count, normals)
    return count


@inline
def add(sums: Block, output: int, i: int, sample: float) -> None:
    sums.all[2 * output, i] += sample
    sums.all[2 * output + 1, i] = fma(sample, sample, sums.all[2 * output + 1, i])


@stage
def fill(lane: Floats, count: int, value: float) -> None:
    for i in range(count):
        lane[i] = value


@stage
def _total(lane: Floats, count: int) -> float:
    """The sum of a lane, which it overwrites, in a fixed order that vectorises."""
    while count > _FOLD:
        kept = (count + 1) // 2
        upper = lane[kept:]
        for i in range(count - kept):
            lane[i] += upper[i]
        count = kept
    result = 0.0
    for i in range(count):
        result += lane[i]
    return result


@stage
def add_block(sums: Block, output: int, samples: Floats, count: int) -> None:
    """For sums of width 1. It overwrites the samples."""
    squares = on_stack(NORMALS).z
    for i in range(count):
        squares[i] = samples[i] * samples[i]
    sums.all[2 * output, 0] += _total(samples, count)
    sums.all[2 * output + 1, 0] += _total(squares, count)


def simulation(outputs: int, width: int = LANE) -> Callable[[Sampler], Threaded]:
    """Makes a kernel from a sampler. For each unit, it writes each output's sum and sum of squares.

    A sampler with few outputs keeps a running sum for each path of a block; one with many has sums of `width` 1.
    """
    layout = lanes(*(f"line_{line}" for line in range(2 * outputs)), length=width)

    def decorate(sampler: Sampler) -> Threaded:
        sample = stage(sampler)

        def unit_sums(first: int, last: int, settings: Settings, operands: Operands, out: Floats) -> bool:
            sums = on_stack(layout)
            (first_unit, unit, draws, seed, antithetic), (rows, dates, shared) = settings, operands
            units_per_row = (draws + unit - 1) // unit
            for slot in range(first, last):
                row, part = divmod(first_unit + slot, units_per_row)
                begin, end = part * unit, min((part + 1) * unit, draws)
                used = min(width, DRAWS, end - begin)
                for line in range(len(out)):
                    fill(sums.all[line], used, 0.0)
                for start in range(begin, end, DRAWS):
                    source = (seed, int(rows[row].stream), start, min(DRAWS, end - start), shared)
                    sample(rows[row], dates[:, row], source, antithetic, sums)
                for line in range(len(out)):
                    out[line, slot] = _total(sums.all[line], used)
            return True

        return threaded(grain=1, worth_threads=2)(made_of(sampler)(unit_sums))

    return decorate


@kernel
def add_in_order(place: tuple[int, int, int, int], sums: Floats, totals: Floats) -> None:
    """Adds each unit's sums to its set's and row's totals, one by one, so that batches leave no trace in the bits."""
    first_unit, units_per_row, first_set, units_per_set = place
    for slot in range(sums.shape[1]):
        row, part = divmod(first_unit + slot, units_per_row)
        for line in range(len(sums)):
            totals[first_set + part // units_per_set, line, row] += sums[line, slot]


@threaded(grain=DRAWS, worth_threads=16 * DRAWS)
def shared_normals(first: int, last: int, stream: tuple[np.uint64, int], unused: int, out: Floats) -> bool:
    """The draws that the first row would make for itself, from a given one on."""
    normals, (seed, offset) = on_stack(NORMALS), stream
    for step in range(len(out)):
        for start in range(first, last, DRAWS):
            count = draw((seed, 0, offset + start, min(DRAWS, last - start), out[:0]), step, normals)
            store(normals.z, count, out[step, start:])
    return True
