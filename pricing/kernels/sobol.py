"""Turns Sobol points into the steps of a Brownian motion: a scramble, the normal quantile, and a bridge."""

from typing import Any, TypeAlias

from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import exact_float, path_normal_quantile
from pricing.kernels.intrinsics import fma, reversed_bits
from pricing.kernels.philox import Word, philox
from pricing.kernels.rows import Floats
from pricing.kernels.threads import threaded

BITS = 32

# Sobol's points as whole numbers, a line for each dimension; and a record for each, which says what date it fixes.
Operands: TypeAlias = tuple[Any, Any]

_CACHED_PATHS = 1024  # bridged at a time, so that their lines stay in a cache
_LOW = Word(2**BITS - 1)
_ODD, _EVEN = Word(1), Word(2**BITS - 2)
_OWN_COUNTERS = Word(2**BITS - 1)  # no stream of plain draws gets this far


@inline
def scrambled(point: Word, keys: tuple[Word, ...]) -> Word:
    """Owen's nested scramble by a hash (Burley, 2020): each bit flips by a function of the bits before it.

    Sums and products carry upwards only, so the bits are reversed first. The first sum makes each point uniform.
    """
    x = reversed_bits(point) >> Word(BITS)
    for k in range(0, len(keys), 4):
        x = ((x + keys[k]) & _LOW) * ((keys[k + 1] | _ODD) & _LOW)
        x ^= (x & _LOW) * (keys[k + 2] & _EVEN)
        x ^= (x & _LOW) * (keys[k + 3] & _EVEN)
    return reversed_bits(x) >> Word(BITS)


@stage
def _normals(points: Any, keys: tuple[Word, ...], out: Floats) -> None:
    for i in range(len(out)):
        out[i] = (exact_float(scrambled(Word(points[i]), keys)) + 0.5) * 2.0**-BITS
    for i in range(len(out)):
        out[i] = path_normal_quantile(out[i])


@stage
def _scale(line: Floats, factor: float) -> None:
    for i in range(len(line)):
        line[i] *= factor


@stage
def _add(line: Floats, weight: float, other: Floats) -> None:
    for i in range(len(line)):
        line[i] = fma(weight, other[i], line[i])


@stage
def _bridge(seed: Word, scramble: Word, operands: Operands, first: int, out: Floats, start: int, count: int) -> None:
    """Fills `count` columns of `out` from `start` on, with one scramble of the points from `first` on."""
    points, bridge = operands
    for k in range(len(out)):
        keys = philox(Word(k), _OWN_COUNTERS, scramble, Word(0), seed, seed >> Word(BITS))
        keys_too = philox(Word(k), _OWN_COUNTERS, scramble, Word(1), seed, seed >> Word(BITS))
        fixed = bridge[k]
        line = out[int(fixed.date), start : start + count]
        _normals(points[k, first:], keys + keys_too, line)
        _scale(line, fixed.deviation)
        for end, weight in ((fixed.left, fixed.left_weight), (fixed.right, fixed.right_weight)):
            if end >= 0:
                _add(line, weight, out[int(end), start:])
    for step in range(len(out) - 1, -1, -1):
        line = out[step, start : start + count]
        if bridge[step].before >= 0:
            _add(line, -1.0, out[int(bridge[step].before), start:])
        _scale(line, bridge[step].per_step)


@threaded(grain=64, worth_threads=4_096)
def bridged_steps(first: int, last: int, stream: tuple[Word, int], operands: Operands, out: Floats) -> bool:
    """`stream` is the seed and the first scramble's number. `out` has the scrambles side by side."""
    (seed, first_scramble), size = stream, operands[0].shape[1]
    while first < last:
        scramble, point = divmod(first, size)
        count = min(size - point, last - first, _CACHED_PATHS)
        _bridge(seed, Word(first_scramble + scramble), operands, point, out, first, count)
        first += count
    return True
