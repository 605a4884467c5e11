"""Turns what users pass for a field into a float or a read-only float64 array, or says what is wrong."""

import dataclasses
import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pricing.kernels.rows import LIMITS, Floats
from pricing.kernels.words import match_words

Field: TypeAlias = Any  # a number, a sequence, an array or a Series
Column: TypeAlias = float | Floats

_FLOAT64 = np.dtype(np.float64)
_SAMPLE_ROWS = 64


def is_series(value: object) -> bool:
    # Nobody can hold a Series without having imported pandas, so we need not pay for the import.
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].Series)


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    view = values.view()
    view.setflags(write=False)
    return view


def flat(column: Floats, shape: tuple[int, ...]) -> Floats:
    """A read-only column with one entry for each row, laid out as the kernels need it."""
    if column.shape != shape:
        column = np.broadcast_to(column, shape)
    if column.ndim == 1 and column.flags.c_contiguous and column.flags.aligned:
        return column
    return read_only(np.require(column, requirements=["C", "A"]).reshape(-1))


def refuse(name: str, rule: str, values: Any, position: int = 0) -> NoReturn:
    """Raises the ValueError for one entry of a field, counted in row-major order."""
    array = np.asarray(values, dtype=None if isinstance(values, np.ndarray) else object)
    value = array.flat[position]
    shown = repr(value.item() if isinstance(value, np.number | np.str_) else value)
    if array.ndim == 0:
        raise ValueError(f"{name} must be {rule}, but it is {shown}")
    row = position if array.ndim == 1 else tuple(map(int, np.unravel_index(position, array.shape)))
    label = f" (index {values.index[position]})" if is_series(values) else ""
    raise ValueError(f"{name} must be {rule}, but row {row}{label} is {shown}")


def check_limits(name: str, values: Field, limits: tuple[float, float]) -> None:
    numbers = np.asarray(values)
    outside = ~((numbers >= limits[0]) & (numbers <= limits[1]))
    if outside.any():
        refuse(name, f"a number from {limits[0]:g} to {limits[1]:g}", values, int(outside.argmax()))


def as_numbers(name: str, value: Field) -> Column:
    """Converts without checking limits. An array of float64 is viewed, not copied."""
    if type(value) is np.ndarray and value.dtype is _FLOAT64 and value.ndim:
        return read_only(value)
    if type(value) is float:
        return value
    array = _as_array(name, value)
    if array.dtype.kind not in "fiu":
        for position, entry in enumerate(array.flat):
            if isinstance(entry, bool | np.bool_ | np.complexfloating | np.timedelta64 | np.datetime64 | str):
                refuse(name, "a number", value, position)
            if not hasattr(entry, "__float__"):
                refuse(name, "a number", value, position)
    return read_only(array.astype(np.float64, copy=False)) if array.ndim else float(array)


def _as_array(name: str, value: Field) -> NDArray[Any]:
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        refuse(name, "given", value, int(np.ma.getmaskarray(value).argmax()))
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a regular array: {error}") from None


def number_field(name: str, value: Field) -> Column:
    """A scalar is checked here. An array is checked by the kernel that reads it, in the same pass."""
    column = as_numbers(name, value)
    if type(column) is float and not LIMITS[name][0] <= column <= LIMITS[name][1]:
        check_limits(name, column, LIMITS[name])
    return column


def word_field(name: str, value: Field, meaning: Callable[[Any], float], rule: str) -> Column:
    """Maps words to numbers. `meaning` gives NaN for an entry that it does not know."""
    if isinstance(value, str):
        number = meaning(value)
        return refuse(name, rule, value) if math.isnan(number) else number
    numbers = _match_usual_words(value, meaning)
    if numbers is None:
        numbers = _match_any_words(value if is_series(value) else _as_array(name, value), meaning)
        if np.isnan(numbers).any():
            refuse(name, rule, value, int(np.isnan(numbers).argmax()))
    return read_only(numbers) if numbers.ndim else float(numbers)


def _match_usual_words(value: Field, meaning: Callable[[Any], float]) -> Floats | None:
    """The fast way, for a NumPy text array whose few spellings all occur in its first rows."""
    if not (type(value) is np.ndarray and value.dtype.kind == "U" and value.size > _SAMPLE_ROWS):
        return None
    text = np.ascontiguousarray(value).reshape(-1)
    words = list(set(text[:_SAMPLE_ROWS].tolist()))
    meanings = np.array([meaning(word) for word in words])
    out = np.empty(value.shape)
    rows, known = [read_only(a.view(np.uint32).reshape(len(a), -1)) for a in (text, np.array(words, text.dtype))]
    return out if match_words(rows, known, meanings, out.reshape(-1)) and not np.isnan(meanings).any() else None


def _match_any_words(values: Any, meaning: Callable[[Any], float]) -> Floats:
    if values.size <= _SAMPLE_ROWS:
        return np.array([meaning(word) for word in np.ravel(values)], np.float64).reshape(values.shape)
    import pandas as pd

    codes, words = pd.factorize(values if is_series(values) else values.reshape(-1), use_na_sentinel=False)
    return np.array([meaning(word) for word in words], dtype=np.float64)[codes].reshape(values.shape)


class Rebuilt:
    """A dataclass that is unpickled through its constructor, since pickle drops the read-only flag."""

    def __reduce__(self) -> tuple[Any, ...]:
        given = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}  # type: ignore[arg-type]
        return functools.partial(type(self), **given), ()


class Inputs(Rebuilt):
    """The base of trades and markets: frozen dataclasses whose fields feed the kernels' columns."""

    # The fields that fill the kernels' columns, in order.
    FIELDS: ClassVar[tuple[str, ...]]
    columns: tuple[Any, ...]
    is_scalar: bool
    indexes: dict[str, Any]
    structures: ClassVar[Sequence[str]] = ()  # the fields that hold something other than numbers

    def _set_columns(self, columns: tuple[Any, ...], words: tuple[str, ...] = ()) -> None:
        """Stores the columns, and shows each field as the number or read-only array that it became."""
        state = self.__dict__
        indexes, is_scalar = {}, True
        for name, column in zip(self.FIELDS, columns, strict=True):
            given = state[name]
            if type(column) is not float:
                is_scalar = False
                if type(given) is not np.ndarray and is_series(given):
                    indexes[name] = given.index
                    continue
            if name not in words:
                state[name] = column
        state.update(columns=columns, is_scalar=is_scalar, indexes=indexes)
