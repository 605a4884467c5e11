"""Holds Numba to fewer threads for a while, as a fair timing needs."""

import contextlib
from collections.abc import Iterator

import numba


@contextlib.contextmanager
def numba_threads(count: int | None) -> Iterator[None]:
    """None leaves them as they are."""
    usual = numba.get_num_threads()
    numba.set_num_threads(count or usual)
    try:
        yield
    finally:
        numba.set_num_threads(usual)
