"""An ensemble's output with its first and second derivatives in two inputs, carried forward together."""

import math

import numpy as np

from models.kernels.dense import Activations, Indexes, Operands, Reals, affine, unit_buffer
from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import tanh
from pricing.kernels.rows import Floats
from pricing.kernels.threads import threaded

# With inputs a and b, a unit's line holds these one after another, for a block of rows each.
JETS = ("value", "a", "b", "aa", "ab", "bb")
_ROWS = 32
_LENGTH = len(JETS) * _ROWS


@inline
def _chain(line: Reals, i: int, value: float, slope: float, bend: float) -> None:
    """Passes one row's jets through a function with this value, and these first and second derivatives."""
    a, b = line[_ROWS + i], line[2 * _ROWS + i]
    line[i], line[_ROWS + i], line[2 * _ROWS + i] = value, slope * a, slope * b
    line[3 * _ROWS + i] = slope * line[3 * _ROWS + i] + bend * a * a
    line[4 * _ROWS + i] = slope * line[4 * _ROWS + i] + bend * a * b
    line[5 * _ROWS + i] = slope * line[5 * _ROWS + i] + bend * b * b


@stage
def _tanh(line: Reals) -> None:
    for i in range(_ROWS):
        value = tanh(line[i])
        slope = 1.0 - value * value
        _chain(line, i, value, slope, -2.0 * value * slope)


@stage
def _relu(line: Reals) -> None:
    for i in range(_ROWS):
        slope = 1.0 if line[i] > 0.0 else 0.0
        _chain(line, i, slope * line[i], slope, 0.0)


@stage
def _softplus(line: Reals) -> None:
    for i in range(_ROWS):
        small = math.exp(-abs(line[i]))
        slope = (1.0 if line[i] > 0.0 else small) / (1.0 + small)
        _chain(line, i, max(line[i], 0.0) + math.log1p(small), slope, small / (1.0 + small) ** 2)


@stage
def _add_member(
    activations: Activations, weights: Reals, widths: Indexes, units: Indexes, buffers: tuple[Reals, ...], total: Floats
) -> None:
    relu, softplus = activations
    source, target, spare = buffers
    for layer in range(1, len(widths)):
        fan_in, width = widths[layer - 1], widths[layer]
        affine(weights, units[:fan_in], fan_in, width, _LENGTH, _ROWS, source, target)
        weights = weights[(fan_in + 1) * width :]
        source, target, spare = target, spare, target
        for unit in range(width if layer < len(widths) - 1 else 0):
            if relu:
                _relu(source[unit])
            else:
                _tanh(source[unit])
    if softplus:
        _softplus(source[0])
    for i in range(_LENGTH):
        total[i] += source[0, i]


@threaded(grain=_ROWS, worth_threads=2 * _ROWS, allocates=True)
def mean_jets(first: int, last: int, activations: Activations, operands: Operands, out: Floats) -> bool:
    """Writes the JETS of the members' mean to the rows of `out`."""
    features, parameters, widths = operands
    inputs = unit_buffer(widths, _LENGTH, parameters)
    buffers = inputs, unit_buffer(widths, _LENGTH, parameters), unit_buffer(widths, _LENGTH, parameters)
    units, total = np.arange(len(inputs)), np.empty(_LENGTH)
    inputs[0, _ROWS : 2 * _ROWS] = inputs[1, 2 * _ROWS : 3 * _ROWS] = 1.0
    for start in range(first, last, _ROWS):
        count = min(_ROWS, last - start)
        for i in range(count):
            inputs[0, i], inputs[1, i] = features[0, start + i], features[1, start + i]
        total[:] = 0.0
        for member in range(len(parameters)):
            _add_member(activations, parameters[member], widths, units, buffers, total)
        for jet in range(len(out)):
            for i in range(count):
                out[jet, start + i] = total[jet * _ROWS + i] / len(parameters)
    return True
