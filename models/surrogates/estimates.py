"""What a surrogate returns."""

import sys
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from models.surrogates.rows import Shape
from pricing.kernels.rows import Floats
from pricing.results import Result, Values


@dataclass(eq=False, repr=False)
class Estimates(Result):
    """`value` is the members' mean, in the function's own units, and `spread` is their standard deviation.

    Several outputs lie along a last axis, or are a DataFrame's columns if an input was a Series; `estimates["name"]`
    is the value of one. A row has one `status`, and no spread unless that is OK.
    """

    value: Values
    status: Values
    spread: Values

    outputs = cast(tuple[str, ...], ("value",))  # not a field, so that one surrogate can be another's fallback

    @classmethod
    def of(
        cls, value: Floats, status: Values, spread: Floats, outputs: tuple[str, ...], shape: Shape, index: Any
    ) -> Self:
        estimates = cls(shaped(value, outputs, shape, index), status, shaped(spread, outputs, shape, index))
        estimates.outputs = outputs
        return estimates

    def __getitem__(self, output: str) -> Values:
        return self._of(self.value, output)

    def _of(self, values: Values, output: str) -> Values:
        if output not in self.outputs:
            raise KeyError(f"{output!r} is not an output; they are {', '.join(self.outputs)}")
        if len(self.outputs) == 1:
            return values
        return np.moveaxis(values, -1, 0)[self.outputs.index(output)] if type(values) is np.ndarray else values[output]

    def _columns(self) -> dict[str, Values]:
        if len(self.outputs) == 1:
            return super()._columns()
        columns = {name: self[name] for name in self.outputs} | {"status": self.status}
        for name in self.outputs:
            columns[_unused(f"{name}_spread", columns)] = self._of(self.spread, name)
        return columns


def _unused(name: str, taken: Any) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def shaped(lines: NDArray[Any], outputs: tuple[str, ...], shape: Shape, index: Any) -> Values:
    """From a line for each output, without a copy."""
    if len(outputs) > 1:
        if index is None:
            return lines.T.reshape(*shape, len(outputs))
        return sys.modules["pandas"].DataFrame(lines.T, index, list(outputs), copy=False)
    if index is not None:
        return sys.modules["pandas"].Series(lines[0], index, copy=False)
    return lines.reshape(shape) if shape else lines.item()
