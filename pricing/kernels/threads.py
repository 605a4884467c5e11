"""Spreads a kernel over Numba's threads, wherever that is safe."""

import functools
import os
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from pricing.kernels.compiler import kernel, parallel_driver

# task(first, last, scalars, arrays, out) fills columns first to last of `out`, and says if all were valid.
Task = Callable[[int, int, Any, Any, Any], bool]
Threaded = Callable[[Any, Any, Any], bool]

# Numba's `workqueue` layer aborts the process if two threads enter it, and its OpenMP layer aborts in a
# forked child. Whoever cannot take this lock runs on the calling thread instead; a child never can.
_launch = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _launch.acquire(blocking=False))

_PARTS = numba.config.NUMBA_NUM_THREADS  # if fewer threads are asked for, each takes several parts


def threaded(*, grain: int, worth_threads: int, allocates: bool = False) -> Callable[[Task], Threaded]:
    """Makes `run(scalars, arrays, out)` from a task.

    Each thread gets a multiple of `grain` columns. Fewer than `worth_threads` stay on one thread.
    """

    def decorate(task: Task) -> Threaded:
        serial = kernel(task, allocates)

        def spread(threads: int, scalars: Any, arrays: Any, out: Any) -> bool:
            count = out.shape[1]
            share = (count + threads * grain - 1) // (threads * grain) * grain
            faults = 0
            for part in numba.prange(threads):
                first = min(np.int64(part) * share, count)
                faults += not serial(first, min(first + share, count), scalars, arrays, out)
            return faults == 0

        parallel = parallel_driver(spread, task)

        @functools.wraps(task)  # so that it pickles by name, for a worker
        def run(scalars: Any, arrays: Any, out: Any) -> bool:
            if out.shape[1] < worth_threads or not _launch.acquire(blocking=False):
                return serial(0, out.shape[1], scalars, arrays, out)
            try:
                return parallel(_PARTS, scalars, arrays, out)
            finally:
                _launch.release()

        return run

    return decorate
