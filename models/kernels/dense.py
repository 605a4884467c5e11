"""The forward pass of an ensemble of dense networks. Rows run along the vector lanes, unless they are few."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pricing.kernels.compiler import allocator, inline, stage
from pricing.kernels.elementary import tanh
from pricing.kernels.intrinsics import fma
from pricing.kernels.rows import BLOCK, Floats
from pricing.kernels.threads import threaded

Reals: TypeAlias = NDArray[Any]  # in the precision that the network was trained in
Indexes: TypeAlias = NDArray[np.int64]
Activations: TypeAlias = tuple[bool, bool]  # ReLU rather than tanh; a softplus output rather than none
Operands: TypeAlias = tuple[Floats, Reals, Indexes]  # features by row, parameters by member, layer widths

_PADDING = 16  # keeps a layer's units from falling on the same cache sets
_UNITS_PER_ROW = 10  # with more, a layer's units fill the lanes better than the rows do
_CACHE_LINE = 64  # bytes; a vector that straddles two lines costs two loads


@allocator
def unit_buffer(widths: Indexes, length: int, like: Reals) -> Reals:
    """One line for each unit of the widest layer, and a spare so that units can go in pairs."""
    lines, stride = widths.max() + 1, (length + 2 * _PADDING - 1) // _PADDING * _PADDING
    memory = np.zeros(lines * stride + _PADDING, like.dtype)
    aligned = -np.int64(memory.ctypes.data) % _CACHE_LINE // like.itemsize
    return memory[aligned : aligned + lines * stride].reshape((lines, stride))


@stage
def _add_four_to_two(source: Reals, inputs: Any, upper: Any, lower: Any, count: int, a: Reals, b: Reals) -> None:
    """Eight multiply-adds for six loads, which keeps the arithmetic units busy."""
    p, q, r, s = source[inputs[0]], source[inputs[1]], source[inputs[2]], source[inputs[3]]
    for i in range(count):
        w, x, y, z = p[i], q[i], r[i], s[i]
        a[i] = fma(upper[3], z, fma(upper[2], y, fma(upper[1], x, fma(upper[0], w, a[i]))))
        b[i] = fma(lower[3], z, fma(lower[2], y, fma(lower[1], x, fma(lower[0], w, b[i]))))


@inline
def _four_weights(weights: Reals, inputs: Any, width: int, unit: int, remaining: int) -> Any:
    zero = weights.dtype.type(0)
    return (
        weights[inputs[0] * width + unit],
        weights[inputs[1] * width + unit] if remaining > 1 else zero,
        weights[inputs[2] * width + unit] if remaining > 2 else zero,
        weights[inputs[3] * width + unit] if remaining > 3 else zero,
    )


@stage
def affine(
    weights: Reals,
    live: Indexes,
    fan_in: int,
    width: int,
    count: int,
    biased: int,
    source: Reals,
    target: Reals,
) -> None:
    """One layer before its activation, from the `live` inputs. Only the first `biased` columns get the bias."""
    for unit in range(width):
        line, bias = target[unit], weights[fan_in * width + unit]
        for i in range(biased):
            line[i] = bias
        line[biased:count] = 0
    last = len(live) - 1
    for k in range(0, len(live), 4):
        inputs = (live[k], live[min(k + 1, last)], live[min(k + 2, last)], live[min(k + 3, last)])
        for unit in range(0, width, 2):
            upper = _four_weights(weights, inputs, width, unit, len(live) - k)
            lower = _four_weights(weights, inputs, width, min(unit + 1, width - 1), len(live) - k)
            _add_four_to_two(source, inputs, upper, lower, count, target[unit], target[unit + 1])


@stage
def _affine_by_row(weights: Reals, live: Indexes, fan_in: int, sums: Reals, source: Reals, target: Reals) -> None:
    """As `affine`, and to the same bits, for one row."""
    width = len(sums)
    biases = weights[fan_in * width :]
    for unit in range(width):
        sums[unit] = biases[unit]
    for k in live:
        value, outgoing = source[k], weights[k * width :]
        for unit in range(width if value else 0):
            sums[unit] = fma(outgoing[unit], value, sums[unit])
    for unit in range(width):
        target[unit] = sums[unit]


@stage
def _activate(relu: bool, width: int, count: int, units: Reals, live: Indexes) -> int:
    """Lists the units that are not zero throughout the block: most of a trained ReLU layer is."""
    found, zero = 0, units.dtype.type(0)
    for unit in range(width):
        line, active = units[unit], not relu
        if relu:
            for i in range(count):
                active |= line[i] > zero
                line[i] = line[i] if line[i] > zero else zero
        else:
            for i in range(count):
                line[i] = tanh(np.float64(line[i]))
        live[found] = unit
        found += active
    return found


@allocator
def _mean_output(first: int, last: int, activations: Activations, operands: Operands, out: Floats) -> bool:
    _, parameters, widths = operands
    length = min(BLOCK, last - first)
    source, target = unit_buffer(widths, length, parameters), unit_buffer(widths, length, parameters)
    buffers = source, target, np.empty(len(source), parameters.dtype)
    _forward(first, last, activations, operands, buffers, np.empty(len(source), np.int64), out)
    return True


@stage
def _forward(
    first: int, last: int, activations: Activations, operands: Operands, buffers: Any, live: Indexes, out: Floats
) -> None:
    (relu, softplus), (features, parameters, widths) = activations, operands
    source, target, sums = buffers
    for start in range(first, last, BLOCK):
        count = min(BLOCK, last - start)
        mean = out[0, start : start + count]
        mean[:] = 0.0
        for member in range(len(parameters)):
            for unit in range(widths[0]):
                live[unit], line, feature = unit, source[unit], features[unit, start:]
                for i in range(count):
                    line[i] = feature[i]
            weights, found = parameters[member], widths[0]
            for layer in range(1, len(widths)):
                fan_in, width = widths[layer - 1], widths[layer]
                if width > _UNITS_PER_ROW * count:
                    for i in range(count):
                        _affine_by_row(weights, live[:found], fan_in, sums[:width], source[:, i], target[:, i])
                else:
                    affine(weights, live[:found], fan_in, width, count, count, source, target)
                weights = weights[(fan_in + 1) * width :]
                source, target = target, source
                if layer < len(widths) - 1:
                    found = _activate(relu, width, count, source, live)
            output = source[0]
            for i in range(count if softplus else 0):
                output[i] = max(output[i], 0.0) + math.log1p(math.exp(-abs(np.float64(output[i]))))
            for i in range(count):
                mean[i] += output[i]
        for i in range(count):
            mean[i] /= len(parameters)


@threaded(grain=16, worth_threads=64, allocates=True)
def mean_output_float64(first: int, last: int, activations: Activations, operands: Operands, out: Floats) -> bool:
    return _mean_output(first, last, activations, operands, out)


@threaded(grain=32, worth_threads=64, allocates=True)
def mean_output_float32(first: int, last: int, activations: Activations, operands: Operands, out: Floats) -> bool:
    return _mean_output(first, last, activations, operands, out)
