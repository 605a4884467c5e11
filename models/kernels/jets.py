"""An ensemble's output with its first and second derivatives in two inputs, carried forward together."""

import math

import numpy as np

from models.kernels.dense import RELU, SOFTPLUS, TANH, Activations, Indexes, Operands, Reals, affine, unit_buffer
from models.kernels.vectors import lanes_of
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
def _squareplus(line: Reals) -> None:
    for i in range(_ROWS):
        root = math.sqrt(line[i] * line[i] + 1.0)
        value = 0.5 * (line[i] + root)
        _chain(line, i, value, value / root, 0.5 / (root * root * root))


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
    source, target, spare, no_biases = buffers
    for layer in range(1, len(widths)):
        fan_in, width = widths[layer - 1], widths[layer]
        for at in range(0, _LENGTH, lanes_of(weights)):
            biases = weights[fan_in * width :] if at < _ROWS else no_biases
            affine(weights, biases, units[:fan_in], width, _LENGTH, source[at:], target[at:], False)
        weights = weights[(fan_in + 1) * width :]
        source, target, spare = target, spare, target
        for unit in range(width if layer < len(widths) - 1 else 0):
            if activations[0] == TANH:
                _tanh(source[unit * _LENGTH :])
            elif activations[0] == RELU:
                _relu(source[unit * _LENGTH :])
            else:
                _squareplus(source[unit * _LENGTH :])
    if activations[1] == SOFTPLUS:
        _softplus(source)
    for i in range(_LENGTH):
        total[i] += source[i]


@threaded(grain=_ROWS, worth_threads=2 * _ROWS, allocates=True)
def mean_jets(first: int, last: int, activations: Activations, operands: Operands, out: Floats) -> bool:
    """Writes the JETS of the members' mean to the rows of `out`."""
    features, parameters, widths = operands
    units, total = np.arange(widths.max()), np.empty(_LENGTH)
    size = len(units) * _LENGTH
    inputs, no_biases = unit_buffer(size, parameters), unit_buffer(len(units), parameters)
    buffers = inputs, unit_buffer(size, parameters), unit_buffer(size, parameters), no_biases
    a, b = inputs, inputs[_LENGTH:]
    a[_ROWS : 2 * _ROWS] = b[2 * _ROWS : 3 * _ROWS] = 1.0
    for start in range(first, last, _ROWS):
        count = min(_ROWS, last - start)
        for i in range(count):
            a[i], b[i] = features[0, start + i], features[1, start + i]
        total[:] = 0.0
        for member in range(len(parameters)):
            _add_member(activations, parameters[member], widths, units, buffers, total)
        for jet in range(len(out)):
            for i in range(count):
                out[jet, start + i] = total[jet * _ROWS + i] / len(parameters)
    return True
