"""A call's keywords as rows: checked, broadcast, and handed to the kernel a chunk at a time."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.box import Box
from pricing.engines.batch import MAX_ROWS, common_index
from pricing.inputs.fields import as_array, as_numbers, is_series
from pricing.kernels.rows import Floats

Shape = tuple[int, ...]

_NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64, np.int32})
_CHOICES: Any = (str, np.bool_, *_NUMBERS)
_ABSENT = object()


class Reader:
    """What is worked out once for a box. To the kernel, a choice is its position, or -1."""

    def __init__(self, box: Box) -> None:
        self.box, self.names = box, frozenset(box.inputs)
        lowest = box.points(np.zeros((len(box.inputs), 1)))
        self.fixed = {name: lowest[name].item() for name in box.inputs if box.levels(name) == 1}
        self.positions = {name: {option: at for at, option in enumerate(box.choices[name])} for name in box.choices}
        self._each = [(name, self.fixed.get(name, _ABSENT), self.positions.get(name)) for name in box.inputs]

    def one_row(self, inputs: Mapping[str, Any]) -> tuple[Floats, Shape] | None:
        """The short way for plain values and arrays of one. Anything else, right or wrong, is left to `Rows`."""
        if not self.names.issuperset(inputs):
            return None
        value: Any
        row, shape = [], ()
        for name, default, positions in self._each:
            value = inputs.get(name, default)
            if type(value) is np.ndarray:
                if value.shape != (1,):
                    return None
                value, shape = value[0], (1,)  # type: ignore[assignment]
            if positions is None:
                if type(value) not in _NUMBERS:
                    return None
            elif not isinstance(value, _CHOICES) or (value := positions.get(value)) is None:
                return None
            row.append(value)
        return np.array(row, np.float64).reshape(-1, 1), shape


class Rows:
    """No input is copied whole, or spread to the common shape."""

    def __init__(self, reader: Reader, inputs: Mapping[str, Any]) -> None:
        self._reader, names, given = reader, reader.box.inputs, {**reader.fixed, **inputs}
        if given.keys() != reader.names:
            faults = [f"{name} is not an input" for name in given if name not in names]
            faults += [f"{name} is missing" for name in names if name not in given]
            raise ValueError(f"{'; '.join(faults)}. This surrogate takes {', '.join(names)}")
        self._columns = {name: self._column(name, given[name]) for name in names}
        self.shape = _common_shape(self._columns)
        self.count = math.prod(self.shape)
        if self.count > MAX_ROWS:
            raise ValueError(f"the inputs broadcast to {self.shape}, past the limit of {MAX_ROWS:,} rows in a call")
        indexes = {name: value.index for name, value in inputs.items() if is_series(value)}
        self.index = common_index(indexes, self.shape) if indexes else None

    def lines(self, start: int, stop: int) -> Floats:
        """A line for each input."""
        lines = np.empty((len(self._columns), stop - start))
        for at, (name, column) in enumerate(self._columns.items()):
            values = column if column.size == 1 else self._take(column, slice(start, stop))
            lines[at] = (self._positions(name, values) if name in self._reader.positions else values).ravel()
        return lines

    def fields(self, rows: NDArray[np.intp]) -> dict[str, NDArray[Any]]:
        """Those rows, in the caller's own values."""
        return {name: self._take(column, rows) for name, column in self._columns.items()}

    def _take(self, column: NDArray[Any], rows: Any) -> NDArray[Any]:
        whole = column if column.shape == self.shape else np.broadcast_to(column, self.shape)
        return whole.reshape(-1)[rows] if whole.ndim == 1 or whole.flags.c_contiguous else whole.flat[rows]

    def _column(self, name: str, value: Any) -> NDArray[Any]:
        array, options = as_array(name, value), self._reader.box.choices.get(name, (0,))
        if array.dtype.kind in "fiu" or isinstance(options[0], str):
            return array
        if isinstance(options[0], bool) and array.dtype.kind in "bO":
            return array
        return np.asarray(as_numbers(name, value))

    def _positions(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        if values.dtype.kind != "O":
            return self._reader.box.position(name, values)
        try:  # pandas' missing value cannot be compared
            return np.array([self._reader.positions[name].get(value, -1) for value in values.ravel().tolist()])
        except TypeError as error:
            raise ValueError(f"{name} must hold one choice for each row ({error})") from None


def _common_shape(columns: Mapping[str, NDArray[Any]]) -> Shape:
    shapes = {column.shape for column in columns.values()} - {()}
    try:
        return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        listed = ", ".join(f"{name} {column.shape}" for name, column in columns.items() if column.ndim)
        raise ValueError(f"these shapes do not broadcast together: {listed}") from None
