"""Reads whatever a function returns as named outputs, each with a value and a standard error for every row."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_OUTPUTS = 32

Lines = NDArray[np.float64]  # one for each output

_NOISE = re.compile(r"(?i)(?:(.+?)[_ ])?(?:std|standard)[_ ]?err(?:or)?")
_MAIN = ("value", "price")
_NO_OUTPUTS = ("status", "spread")


class Answer(NamedTuple):
    outputs: tuple[str, ...]
    values: Lines
    std_error: Lines


class Unreadable(ValueError):
    """Its text says what the function returned."""


def noise_of(name: str) -> str | None:
    """The output whose standard error a name holds; "" if it does not say; None if it holds none."""
    return found[1] or "" if (found := _NOISE.fullmatch(name)) else None


def owner_of_noise(outputs: list[str]) -> str:
    """The output to which a bare `std_error` belongs."""
    return next((name for name in outputs if len(outputs) == 1 or name.lower() in _MAIN), "value")


def read_answer(result: Any, rows: int) -> Answer:
    """A table may lie either way round, so several rows are never asked for if there are as many outputs."""
    if rows == 1 and type(result) is list and len(result) == 1:
        result = result[0]
    parts = _named(result) or {"value": result}
    lines = {name: _lines(part, rows) for name, part in parts.items() if noise_of(name) is None}
    noise = {name: np.zeros_like(line) for name, line in lines.items()}
    for name, part in _noise(parts, list(lines)).items():
        given = _lines(np.full(rows, part) if np.isscalar(part) else part, rows)
        if name not in lines or given.shape != lines[name].shape:
            raise Unreadable(f"a standard error that fits no output {name!r}")
        noise[name] = given
    names = [f"{name}_{i}" if len(line) > 1 else name for name, line in lines.items() for i in range(len(line))]
    if not 1 <= len(names) <= MAX_OUTPUTS:
        raise Unreadable(f"{len(names):,} outputs for a row, where 1 to {MAX_OUTPUTS} are allowed")
    outputs = tuple(names) if len(names) > 1 else ("value",)
    return Answer(outputs, np.concatenate([*lines.values()]), np.concatenate([*noise.values()]))


def _named(result: Any) -> dict[str, Any]:
    """Empty if the parts have no names."""
    if isinstance(result, float):
        return {}
    if isinstance(result, Mapping) or hasattr(result, "columns") or _is_series_of_names(result):
        parts = dict(result.items())
    elif names := getattr(result, "_fields", None) or getattr(getattr(result, "dtype", None), "names", None):
        parts = {name: getattr(result, name) if isinstance(result, tuple) else result[name] for name in names}
    elif dataclasses.is_dataclass(result):
        parts = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    else:
        main = [name for name in _MAIN if hasattr(result, name)][:1]
        parts = {name: getattr(result, name, None) for name in (*main, "std_error") if main}
    return {str(name): part for name, part in parts.items() if part is not None and name not in _NO_OUTPUTS}


def _is_series_of_names(result: Any) -> bool:
    return hasattr(result, "iloc") and all(isinstance(label, str) for label in result.index)


def _noise(parts: dict[str, Any], outputs: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, part in parts.items():
        if (output := noise_of(name)) == "":
            found |= _named(part) or {owner_of_noise(outputs): part}
        elif output is not None:
            found[output] = part
    return found


def _lines(part: Any, rows: int) -> Lines:
    try:
        if isinstance(part, tuple | list):  # item by item, so that none loses its mask
            array = np.array([_floats(item).squeeze() for item in part])
        else:
            array = _floats(part)
    except (TypeError, ValueError):
        raise Unreadable(f"{repr(part)[:60]}, which is not real numbers of one shape") from None
    if rows == 1 and array.squeeze().ndim <= 1:
        return array.reshape(-1, 1)
    if array.ndim in (1, 2) and rows in array.shape:
        return array.reshape(rows, -1).T if len(array) == rows else array
    raise Unreadable(f"an array of shape {array.shape} for {rows} row{'s' * (rows > 1)}")


def _floats(part: Any) -> Lines:
    array = np.asarray(part)
    if part is None or array.dtype.kind not in "fiubO":
        raise TypeError
    # A copy, as the function may use its array again. What lies under a mask is no answer.
    return np.where(part.mask, np.nan, array.astype(float)) if hasattr(part, "hardmask") else array.astype(float)
