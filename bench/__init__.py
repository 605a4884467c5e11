"""The `bench` command, and its readers of books, curves and quotes."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.desk.readers import read_book, read_curve, read_quotes

__all__ = ["read_book", "read_curve", "read_quotes"]


def __getattr__(name: str) -> Any:
    """The readers load on first use, since `bench --help` must not wait for pandas and Numba."""
    if name not in __all__:
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
    from bench.desk import readers

    return getattr(readers, name)


def __dir__() -> list[str]:
    return __all__
