"""Every compile option, in one place.

No fast-math flag is set. Fused multiply-adds are written out instead, so a row has the same bits
in a vector lane, in a loop's scalar remainder, and on any processor.
"""

import contextlib
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba

from pricing.kernels.vector_hints import VectorPipeline

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime, slicing an array costs no atomic reference count, which threads would fight over.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_ALLOCATING = _OPTIONS | {"_nrt": True}


def inline(function: Function) -> Function:
    """A function of numbers, to be merged into the loop that calls it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def stage(function: Function) -> Function:
    """Loops over one block, called from a kernel. Hot loops belong here, where they get vector hints."""
    return numba.njit(pipeline_class=VectorPipeline, no_cpython_wrapper=True, **_OPTIONS)(function)


def allocator(function: Function) -> Function:
    """A function that makes arrays. Only another allocator, or a kernel that `allocates`, may call it."""
    return numba.njit(no_cpython_wrapper=True, **_ALLOCATING)(function)


def kernel(function: Function, allocates: bool = False) -> Function:
    """An entry point from Python: it releases the GIL and is cached on disk.

    Call it with one set of argument types only. Two processes that fill a cold cache with different
    variants of one function can pair one's index with the other's code.
    """
    return _cached(numba.njit(nogil=True, **(_ALLOCATING if allocates else _OPTIONS))(function), function)


def parallel_driver(driver: Function, task: Callable[..., Any]) -> Function:
    """Compiles a `prange` closure around `task`, cached under the task's name."""
    driver.__qualname__ = f"{task.__module__}.{task.__name__}_in_parallel"
    return _cached(numba.njit(nogil=True, parallel=True, **_ALLOCATING)(driver), task)


def named_after(original: Any, wrapper: Any) -> Any:
    """A kernel is cached, and pickled, under its name."""
    wrapper.__module__, wrapper.__name__, wrapper.__qualname__ = (
        original.__module__,
        original.__name__,
        original.__qualname__,
    )
    return wrapper


def _cached(compiled: Any, source: Callable[..., Any]) -> Any:
    # Raised where no cache folder is writable; each process then compiles for itself.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
        # Numba's own stamp covers only the defining file, and would serve stale callees.
        folders = (Path(__file__).parent, Path(inspect.getfile(sys.modules[source.__module__])).parent)
        compiled._cache._cache_file._source_stamp = tuple(map(_source_digest, folders))
        # Its own key also pickles a closure's contents, which differ in every process.
        compiled._cache._index_key = lambda signature, codegen: (signature, codegen.magic_tuple())
    return compiled


@functools.cache
def _source_digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()
