"""Our own simulation, which is how rough Bergomi is calibrated without a network."""

from collections.abc import Iterator

from bench.speed.dynamics import jobs
from bench.speed.dynamics.rows import Quoted
from bench.speed.ladders import Call, Ladder, by_work
from pricing import MonteCarlo, RoughBergomi

_STEPS, _PATHS = (16, 32, 64), (2**10, 2**12, 2**14)


def _calibration(quotes: Quoted, steps: int, paths: int) -> Call:
    return jobs.calibration(quotes, RoughBergomi, MonteCarlo(paths=paths, steps=steps, sobol=True))


def calibrations() -> Iterator[Ladder]:
    yield by_work(jobs.SIMULATION, _calibration, _STEPS, _PATHS)
