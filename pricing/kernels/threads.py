"""Spreads a kernel over Numba's threads, wherever that is safe and pays."""

import functools
import os
import threading
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numba
import numpy as np

from pricing.kernels.compiler import kernel, parallel_driver
from pricing.kernels.intrinsics import ticks

# task(first, last, scalars, arrays, out) fills columns first to last of `out`, and says if all were valid.
Task = Callable[[int, int, Any, Any, Any], bool]
Threaded = Callable[[Any, Any, Any], bool]

# Numba's `workqueue` layer aborts the process if two threads enter it, and its OpenMP layer aborts in a
# forked child. Whoever cannot take this lock runs on the calling thread instead; a child never can.
_launch = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _launch.acquire(blocking=False))

_PARTS = numba.config.NUMBA_NUM_THREADS  # if fewer threads are asked for, each takes several parts
_OUTLASTS_A_STALL = 256  # times the work that is worth threads; such a job takes them even on a busy machine


class Backoff:
    """Keeps short jobs on one thread while other programs hold the cores.

    A launch waits for every thread, so one that has lost its core costs a whole time slice. OpenMP's own remedy, a
    passive wait, slows an idle machine, and is fixed by whichever library loads OpenMP first.
    """

    STALL_SECONDS = 3e-4  # waking a sleeping thread costs less than this
    RESTS = (4, 16, 64)  # in stalls' lengths, for the first, second and later stalls in a row
    LONGEST_SECONDS = 1.0

    def __init__(self) -> None:
        self.until, self._stalls = 0.0, 0

    def note_stall(self, now: float, seconds: float) -> None:
        in_a_row = now - self.until < self.RESTS[1] * seconds
        self._stalls = min(self._stalls + 1, len(self.RESTS) - 1) if in_a_row else 0
        self.until = now + min(self.RESTS[self._stalls] * seconds, self.LONGEST_SECONDS)


_backoff = Backoff()


def threaded(*, grain: int, worth_threads: int, allocates: bool = False) -> Callable[[Task], Threaded]:
    """Makes `run(scalars, arrays, out)` from a task.

    Each thread gets a multiple of `grain` columns. Fewer than `worth_threads` stay on one thread.
    """

    def decorate(task: Task) -> Threaded:
        serial = kernel(task, allocates)

        def spread(threads: int, scalars: Any, arrays: Any, out: Any) -> tuple[bool, float]:
            """Also gives the share of its time that one thread would not have needed."""
            count, launched = out.shape[1], ticks()
            share = (count + threads * grain - 1) // (threads * grain) * grain
            faults = worked = 0
            for part in numba.prange(threads):
                first, started = min(np.int64(part) * share, count), ticks()
                faults += not serial(first, min(first + share, count), scalars, arrays, out)
                worked += ticks() - started
            elapsed = ticks() - launched
            return faults == 0, (elapsed - worked) / max(elapsed, 1)

        parallel = parallel_driver(spread, task)

        @functools.wraps(task)  # so that it pickles by name, for a worker
        def run(scalars: Any, arrays: Any, out: Any) -> bool:
            count = out.shape[1]
            if (
                count < worth_threads
                or ((started := perf_counter()) < _backoff.until and count < _OUTLASTS_A_STALL * worth_threads)
                or not _launch.acquire(blocking=False)
            ):
                return serial(0, count, scalars, arrays, out)
            try:
                was_loaded = bool(parallel.overloads)  # or else the time is the compiler's
                valid, lost_share = parallel(_PARTS, scalars, arrays, out)
                if lost_share > 0 and was_loaded:
                    now = perf_counter()
                    if (lost := lost_share * (now - started)) > Backoff.STALL_SECONDS:
                        _backoff.note_stall(now, lost)
                return valid
            finally:
                _launch.release()

        return run

    return decorate
