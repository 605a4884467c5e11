"""Tells one Python function from another by its code and the values that it uses, alike in every process."""

import contextlib
import functools
import hashlib
import inspect
import random
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from models.functions.sources import digest_of, is_left_out

_PLAIN = (type(None), bool, int, float, complex, str, bytes, type(...), np.generic)
_STREAMS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator, Iterator)
_DEEPEST = 40


def parts_of(function: Any) -> dict[str, str]:
    """A digest of its code, and of each variable that it uses. Whatever will not show its state counts by its type."""
    parts: dict[str, str] = {}
    seen: set[int] = set()

    def visit(name: str, value: Any, depth: int) -> None:
        members = _members(value) if depth < _DEEPEST else None
        if members is None:
            parts[name] = _digest(value, ())
        elif id(value) not in seen:
            seen.add(id(value))
            parts[name] = _own(value)
            for key, member in members.items():
                visit(f"{name}.{key}".lstrip("."), member, depth + 1)

    visit("", function, 0)
    return parts


def _members(value: Any) -> dict[str, Any] | None:
    """The named parts of the user's own functions, classes and objects."""
    if isinstance(value, functools.partial):
        return {"function": value.func, "arguments": value.args} | value.keywords
    if isinstance(value, MethodType):
        return {"method": value.__func__, "self": value.__self__}
    if isinstance(value, FunctionType):
        return _variables(value) if _is_users(value) else _closure(value) or None
    if isinstance(value, type):
        own = {key: part for key, part in vars(value).items() if callable(part) or not key.startswith(("__", "_abc"))}
        return own | {"bases": value.__bases__} if _is_users(value) else None
    if isinstance(value, property | staticmethod | classmethod):
        return {"function": value.fget if isinstance(value, property) else value.__func__}
    for wrapped in ("__wrapped__", "py_func", "pyfunc", "func"):  # caches, Numba and np.vectorize
        if not _is_users(type(value)) and callable(inspect.getattr_static(value, wrapped, None)):
            return {"function": getattr(value, wrapped)}
    if _is_users(type(value)) and hasattr(value, "__dict__") and not isinstance(value, Mapping | list | tuple):
        return {"class": type(value)} | vars(value)
    return None


def _closure(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it is not yet set
            found[name] = cell.cell_contents
    return found


def _variables(function: FunctionType) -> dict[str, Any]:
    names = sorted(_names(function.__code__))
    found = {name: function.__globals__[name] for name in names if name in function.__globals__} | _closure(function)
    for key, module in list(found.items()):
        if isinstance(module, ModuleType) and _file_of(module):
            found |= {f"{key}.{name}": vars(module)[name] for name in names if name in vars(module)}
    return found | {"defaults": (function.__defaults__, function.__kwdefaults__)}


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _file_of(module: ModuleType | None) -> Path | None:
    """If it is the user's own."""
    file = vars(module).get("__file__") if module else None
    return Path(file) if file and not is_left_out(Path(file).resolve()) and Path(file).is_file() else None


def _is_users(value: type | FunctionType) -> bool:
    module = sys.modules.get(value.__module__)
    return module is None or module.__name__ == "__main__" or _file_of(module) is not None


def _own(value: Any) -> str:
    return _digest(value.__code__ if isinstance(value, FunctionType) else type(value).__qualname__, ())


def _digest(value: Any, above: tuple[int, ...]) -> str:
    digest = hashlib.sha256(type(value).__qualname__.encode())
    if isinstance(value, _PLAIN):
        digest.update(ascii(value).encode())
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        digest.update(f"{value.dtype}{value.shape}".encode() + value.tobytes())
    elif id(value) not in above and len(above) < _DEEPEST:
        digests = [_digest(part, (*above, id(value))) for part in _contents(value)]
        digest.update("".join(sorted(digests) if isinstance(value, set | frozenset | dict) else digests).encode())
    return digest.hexdigest()


def _contents(value: Any) -> list[Any]:
    if isinstance(value, list | tuple | set | frozenset | dict):
        return list(value.items() if isinstance(value, dict) else value)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, ModuleType):
        return [digest_of(file) if (file := _file_of(value)) else value.__name__]
    if isinstance(value, _STREAMS):
        return []
    if (members := _members(value)) is not None:
        return [_own(value), *members.items()]
    if isinstance(value, type | FunctionType):
        return [value.__module__, value.__qualname__]
    try:
        reduced = value.__reduce_ex__(4)
        return [reduced] if isinstance(reduced, str) else [*reduced[1:3], *(list(more or ()) for more in reduced[3:5])]
    except Exception:  # whatever an object raises to say that it cannot be pickled
        return []
