"""From a surrogate's raw inputs to its status, means, spreads and gradients, a block at a time."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from models.kernels.dense import Indexes, backward, forward, stride_for, unit_buffer, unit_count, unit_lists
from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import log_ratio
from pricing.kernels.rows import Floats
from pricing.kernels.status import Status
from pricing.kernels.threads import threaded

FORMS = ("linear", "log", "choice")
LEAST_TRUST = 0.5  # a guard is trained to give 1 or more where there are values, and -1 or less where there are none

Table: TypeAlias = NDArray[np.void]
# The activation; how many heads are outputs, after which any other is the guard; whether a refused row is made NaN.
Settings: TypeAlias = tuple[int, int, bool]
# A line for each input, with a choice as its position; each input's low, high and is_whole; each feature's input,
# form, shift, centre and slope; parameters by direction, head and member; layer widths.
Operands: TypeAlias = tuple[Floats, Table, Table, Floats, Indexes]

_, _LOG, _CHOICE = range(len(FORMS))
_OK, _OUTSIDE, _UNLEARNT = float(Status.OK), float(Status.OUTSIDE), float(Status.UNLEARNT)


def is_trusted(mean: Any, spread: Any) -> Any:
    """By the guard's members, for numbers, arrays or the tensors of a graph."""
    return mean - spread >= LEAST_TRUST


_is_trusted = inline(is_trusted)


@stage
def _clear(line: Floats) -> None:
    for i in range(len(line)):
        line[i] = 0.0


@stage
def _check(lines: Floats, limits: Table, start: int, status: Floats) -> None:
    for position in range(len(limits)):
        line, limit = lines[position, start:], limits[position]
        low, high, is_real = limit.low, limit.high, not limit.is_whole
        for i in range(len(status)):
            inside = (line[i] >= low) & (line[i] <= high) & (is_real | (np.floor(line[i]) == line[i]))
            status[i] = status[i] if inside else _OUTSIDE


@stage
def _encode(lines: Floats, features: Table, start: int, count: int, stride: int, units: Floats) -> None:
    for unit in range(len(features)):
        feature, encoded = features[unit], units[unit * stride :]
        line, shift, centre, slope = lines[int(feature.input), start:], feature.shift, feature.centre, feature.slope
        if feature.form == _LOG:
            for i in range(count):
                encoded[i] = (log_ratio(line[i] + shift, 1.0) - centre) * slope
        else:
            is_choice = feature.form == _CHOICE
            for i in range(count):
                encoded[i] = ((np.float64(line[i] == shift) if is_choice else line[i]) - centre) * slope


@stage
def _add_gradient(
    lines: Floats, features: Table, start: int, count: int, stride: int, slopes: Floats, share: float, out: Floats
) -> None:
    """The chain rule through the encoding. The line of a choice means nothing."""
    for unit in range(len(features)):
        feature, by_feature = features[unit], slopes[unit * stride :]
        line, total = lines[int(feature.input), start:], out[int(feature.input), start:]
        shift, slope, is_log = feature.shift, share * feature.slope, feature.form == _LOG
        for i in range(count):
            total[i] += by_feature[i] * slope / (line[i] + shift if is_log else 1.0)


@stage
def _take_in(output: Floats, seen: int, mean: Floats, squares: Floats) -> None:
    """Welford's update, which keeps its digits when the members all but agree."""
    share = 1.0 / (seen + 1)
    for i in range(len(mean)):
        gap = output[i] - mean[i]
        mean[i] += gap * share
        squares[i] += gap * (output[i] - mean[i])


@stage
def _block(
    start: int, count: int, stride: int, settings: Settings, operands: Operands, buffers: Any, out: Floats
) -> None:
    (activation, outputs, refuses), (lines, limits, features, parameters, widths) = settings, operands
    (units, slopes, lists), (_, heads, members, _), end = buffers, parameters.shape, start + count
    status, gradients = out[0, start:end], out[1 + 2 * heads :]
    for line in range(len(out)):
        _clear(out[line, start:end])  # a status of 0 is OK
    _check(lines, limits, start, status)
    _encode(lines, features, start, count, stride, units)
    for head in range(heads):
        mean, spread = out[1 + head, start:end], out[1 + heads + head, start:end]
        for member in range(members):
            output = units[forward(activation, parameters[0, head, member], widths, stride, units, lists) :]
            _take_in(output, member, mean, spread)
            if len(gradients) and head < outputs:
                found = slopes[
                    backward(activation, parameters[1, head, member], widths, stride, units, slopes, lists) :
                ]
                _add_gradient(lines, features, start, count, stride, found, 1 / members, gradients[head * len(lines) :])
        for i in range(count):
            spread[i] = math.sqrt(spread[i] / max(members - 1, 1))
        for i in range(count if head == outputs else 0):
            status[i] = status[i] if (status[i] != _OK) | _is_trusted(mean[i], spread[i]) else _UNLEARNT
    for i in range(count if refuses else 0):
        for line in range(1, len(out) if status[i] != _OK else 0):
            out[line, start + i] = math.nan


@threaded(grain=32, worth_threads=128, allocates=True)
def estimate(start: int, last: int, settings: Settings, operands: Operands, out: Floats) -> bool:
    """The lines of `out` are the status, each head's mean, and each head's spread.

    If there are more, they are the first output's derivative in each input, then the second's, and so on.
    """
    parameters, widths = operands[3], operands[4]
    size = unit_count(widths) * stride_for(last - start, widths, parameters)
    units = unit_buffer(size, parameters)
    slopes = unit_buffer(size, parameters) if len(out) > 1 + 2 * parameters.shape[1] else units
    buffers = units, slopes, unit_lists(widths)
    while start < last:
        stride = stride_for(last - start, widths, parameters)
        _block(start, min(stride, last - start), stride, settings, operands, buffers, out)
        start += stride
    return True
