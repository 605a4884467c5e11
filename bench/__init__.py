"""The `bench` command, and its readers of books, curves, dividends, quotes and labels."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.desk.readers import read_book, read_curve, read_dividends, read_quotes
    from bench.files.labels import read_labels

__all__ = ["read_book", "read_curve", "read_dividends", "read_labels", "read_quotes"]


def __getattr__(name: str) -> Any:
    """The readers load on first use, since `bench --help` must not wait for pandas and Numba."""
    if name not in __all__:
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
    return getattr(
        importlib.import_module("bench.files.labels" if name == "read_labels" else "bench.desk.readers"), name
    )


def __dir__() -> list[str]:
    return __all__
