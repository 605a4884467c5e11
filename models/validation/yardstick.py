"""Times a model against a fixed yardstick, so that the figure means the same on a faster or a busier machine."""

import contextlib
import math
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

from models.threads import numba_threads
from models.validation.report import Pace

ROUNDS = 40

_SAMPLE_SECONDS = 1e-3  # short enough that most samples fit in one time slice of a busy machine
_SECONDS_A_ROUND = 0.025  # a slower model gets fewer rounds
_LEAST_ROUNDS = 5
_READINGS = 10
_SCHEDULER = Path("/proc/thread-self/schedstat")
_LINE = np.linspace(0.5, 1.5, 1_024)


def yardstick() -> None:
    """Python's own overhead and NumPy's arithmetic, in about the mix that a small model has. It must never change."""
    for _ in range(8):
        np.sqrt(_LINE * _LINE + 1.0) / _LINE
    sum(number * number for number in range(400))


def pace(call: Callable[[], object], rows: int, rounds: int = ROUNDS) -> Pace:
    """On one of Numba's threads. The two take turns, for equally long, so that other work hits both alike."""
    with numba_threads(1):
        # By the plain clock, which never reads too little: these set the length of the loops.
        once, unit = (max(min(timeit.repeat(work, number=1, repeat=3)), 1e-7) for work in (call, yardstick))
        loops = math.ceil(_SAMPLE_SECONDS / once)
        beside = math.ceil(min(loops * once, 4 * _SECONDS_A_ROUND) / unit)
        rounds = int(np.clip(rounds * _SECONDS_A_ROUND / once, _LEAST_ROUNDS, rounds))
        samples = [(_seconds(call, loops), _seconds(yardstick, beside)) for _ in range(rounds)]
    seconds, unit = np.quantile(samples, 0.25, axis=0).tolist()  # other work only ever adds time
    return Pace(rows, seconds, seconds / unit)


def _seconds(call: Callable[[], object], loops: int) -> float:
    started = _clock()
    for _ in range(loops):
        call()
    return max(_clock() - started, 1e-9) / loops


def _clock() -> float:
    """It stands still while this thread waits for a core that others are using, if the system says how long that is."""
    for _ in range(_READINGS):
        waited, now = _waited(), time.perf_counter()
        if _waited() == waited:  # a wait between the two readings would put the clock out by all of it
            break
    return now - waited


def _waited() -> float:
    with contextlib.suppress(OSError), _SCHEDULER.open("rb", buffering=0) as file:
        return 1e-9 * int(file.read().split()[1])
    return 0.0
