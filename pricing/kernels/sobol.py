"""Turns Sobol points into the steps of a Brownian motion: a scramble, the normal quantile, and a bridge."""

from typing import Any, TypeAlias

from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import exact_float, path_normal_quantile
from pricing.kernels.intrinsics import fma, reversed_bits
from pricing.kernels.philox import Word, philox
from pricing.kernels.rows import Floats
from pricing.kernels.threads import threaded

BITS = 32

# Sobol's points as whole numbers, a line for each dimension. Then, for each dimension: the date that it fixes and the
# two that it lies between, or -1 for none; and its deviation and their weights. Last, 1 / sqrt(length) for each step.
Operands: TypeAlias = tuple[Any, Any, Floats, Floats]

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


@threaded(grain=64, worth_threads=4_096)
def bridged_steps(first: int, last: int, stream: tuple[Word, Word], operands: Operands, out: Floats) -> bool:
    """`stream` is the seed and the scramble's number. `out` has a line for each step, and a column for each path."""
    (seed, scramble), (points, dates, weights, per_step) = stream, operands
    for k in range(len(out)):
        keys = philox(Word(k), _OWN_COUNTERS, scramble, Word(0), seed, seed >> Word(BITS))
        keys_too = philox(Word(k), _OWN_COUNTERS, scramble, Word(1), seed, seed >> Word(BITS))
        line = out[dates[k, 0], first:last]
        _normals(points[k, first:last], keys + keys_too, line)
        _scale(line, weights[k, 0])
        for end in (1, 2):
            if dates[k, end] >= 0:
                _add(line, weights[k, end], out[dates[k, end], first:last])
    for step in range(len(out) - 1, -1, -1):
        if step:
            _add(out[step, first:last], -1.0, out[step - 1, first:last])
        _scale(out[step, first:last], per_step[step])
    return True
