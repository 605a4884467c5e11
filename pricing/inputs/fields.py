"""Turns what users pass for a field into a float or a read-only float64 array, or says what is wrong."""

import dataclasses
import functools
import math
import re
import sys
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pricing.kernels.rows import LIMITS, Floats
from pricing.kernels.words import match_words

Field: TypeAlias = Any  # a number, a sequence, an array or a Series
Column: TypeAlias = float | Floats

_FLOAT64 = np.dtype(np.float64)
_SAMPLE_ROWS = 64
_LAID_OUT = 0x101  # NumPy's flags for contiguous and aligned

SCALAR, IRREGULAR = -1, -2
NO_ARRAY = np.frombuffer(b"")  # empty and read-only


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


def limited_numbers(name: str, value: Field, limits: tuple[float, float]) -> Column:
    column = as_numbers(name, value)
    check_limits(name, value if is_series(value) and value.dtype.kind in "fiu" else column, limits)
    return column


def whole_numbers(name: str, value: Field, highest: int, also: float = math.nan) -> Column:
    if type(value) is int and 1 <= value <= highest:
        return float(value)
    column = np.asarray(as_numbers(name, value))
    bad = ~(((column >= 1) & (column <= highest) & (column == np.floor(column))) | (column == also))
    if bad.any():
        refuse(name, f"a whole number from 1 to {highest:,}", value, int(bad.argmax()))
    return column if column.ndim else float(column)


def whole_number(name: str, value: Any, lowest: int, highest: int) -> int:
    if not (
        isinstance(value, int | float | np.integer | np.floating) and lowest <= value <= highest and value == int(value)
    ):
        raise ValueError(f"{name} must be a whole number from {lowest} to {highest:,}, but it is {value!r}")
    return int(value)


def look_up(words: Mapping[str, float], word: object) -> float:
    """In any case, and with any of the usual joins: "Down and out" is "down-out". NaN if it is not there."""
    return (
        words.get(re.sub(r"[\s_&-]+(and[\s_-]+)?", "-", word.strip().lower()), math.nan)
        if isinstance(word, str)
        else math.nan
    )


def word_field(name: str, value: Field, meanings: Mapping[str, float] | Callable[[Any], float], rule: str) -> Column:
    """Maps words to numbers. A function gives NaN for an entry that it does not know."""
    meaning = meanings if callable(meanings) else functools.partial(look_up, meanings)
    if isinstance(value, str):
        number = meanings[value] if not callable(meanings) and value in meanings else meaning(value)
        return refuse(name, rule, value) if math.isnan(number) else number
    words = value if is_series(value) else _as_array(name, value)
    numbers = _match_usual_words(words, meaning)
    if numbers is None:
        numbers = _match_any_words(words, meaning)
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


class Rule(NamedTuple):
    """How one field becomes a column."""

    name: str
    convert: Callable[[str, Field], Any] = number_field
    words: Mapping[str, float] | None = None  # the usual spellings, for a field that is shown as it was given


class Inputs(Rebuilt):
    """The base of trades and markets: frozen dataclasses whose fields feed the kernels' columns."""

    RULES: ClassVar[tuple[Rule, ...]]
    FIELDS: ClassVar[tuple[str, ...]]
    SHARED_LISTS: ClassVar[tuple[str, ...]] = ()  # fields that hold one list for all rows, not an entry for each
    columns: tuple[Any, ...]
    # The columns as a kernel takes them. They serve as they are if `rows` is not IRREGULAR.
    scalars: tuple[float, ...]
    arrays: tuple[Floats, ...]
    rows: int  # the length of every array, or SCALAR if there is none
    indexes: Mapping[str, Any] = MappingProxyType({})  # of the fields that are Series
    extras: Mapping[str, Column] = MappingProxyType({})  # a product's further numbers, which broadcast too

    def __init_subclass__(cls) -> None:
        cls.FIELDS = tuple(rule.name for rule in cls.RULES)

    def __post_init__(self) -> None:
        # For a small batch this loop costs as much as the pricing, so the usual cases make no calls.
        state, rows = self.__dict__, SCALAR
        columns, scalars, arrays = [], [], []
        for name, convert, words in self.RULES:
            column = state[name]
            given = type(column)
            if words:
                column = words[column] if given is str and column in words else self._converted(name, convert)
            elif given is np.ndarray and column.dtype is _FLOAT64 and column.ndim:
                column = state[name] = column.view()
                column.setflags(False)  # type: ignore[call-arg]  # a keyword would double its cost
            elif not (given is float and LIMITS[name][0] <= column <= LIMITS[name][1]):
                column = self._converted(name, convert)
                state[name] = state[name] if name in self.indexes else column
            columns.append(column)
            if type(column) is float:
                scalars.append(column)
                arrays.append(NO_ARRAY)
            else:
                is_line = type(column) is np.ndarray and column.ndim == 1 and column.flags.num & _LAID_OUT == _LAID_OUT
                rows = len(column) if is_line and (rows == SCALAR or rows == len(column)) else IRREGULAR
                scalars.append(0.0)
                arrays.append(column)
        state["columns"], state["scalars"], state["arrays"] = tuple(columns), tuple(scalars), tuple(arrays)
        state["rows"] = rows

    def add_extra(self, name: str, given: Field, column: Column) -> None:
        self._note_index(name, given)
        if isinstance(column, np.ndarray):
            self.__dict__.update(extras={**self.extras, name: read_only(column)}, rows=IRREGULAR)
        else:
            self.__dict__["extras"] = {**self.extras, name: column}

    def _converted(self, name: str, convert: Callable[[str, Field], Any]) -> Any:
        self._note_index(name, self.__dict__[name])
        return convert(name, self.__dict__[name])

    def _note_index(self, name: str, given: Field) -> None:
        if is_series(given):
            self.__dict__["indexes"] = {**self.indexes, name: given.index}
