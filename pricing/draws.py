"""Tables of normal draws that all rows share, with a line for each time step and a column for each path."""

import functools

import numpy as np

from pricing.kernels.rows import Floats
from pricing.kernels.simulation import shared_normals

_SOBOL_BITS = 30


@functools.lru_cache(maxsize=1)  # a table serves many batches of rows in turn
def philox_table(seed: int, start: int, count: int, steps: int) -> Floats:
    table = np.empty((steps, count))
    shared_normals((np.uint64(seed), start), 0, table)
    return table


@functools.lru_cache(maxsize=1)
def sobol_table(seed: int, scramble: int, count: int, times: tuple[float, ...]) -> Floats:
    """One scrambled Sobol set as standardised steps of a Brownian motion that is observed at `times`."""
    from scipy.special import ndtri  # slow to import, and plain simulation does not need them
    from scipy.stats import qmc

    knots = np.unique([0.0, *times])
    table = np.zeros((len(times), count))
    if len(knots) > 1:
        engine = qmc.Sobol(len(knots) - 1, bits=_SOBOL_BITS, rng=np.random.default_rng([seed, scramble]))
        normals = ndtri(np.add(engine.random(count).T, 0.5**_SOBOL_BITS / 2, order="C"))
        table[np.diff(times, prepend=0.0) > 0] = (
            np.diff(_bridge(knots, normals), axis=0) / np.sqrt(np.diff(knots))[:, None]
        )
    return table


def _bridge(knots: Floats, normals: Floats) -> Floats:
    """Sobol's first dimensions are its best, so they fix the end of the path, then its middle, and so on."""
    path = np.zeros((len(knots), normals.shape[1]))
    path[-1] = np.sqrt(knots[-1]) * normals[0]
    gaps, used = [(0, len(knots) - 1)], 1
    for left, right in gaps:
        if right - left > 1:
            middle = (left + right) // 2
            weight = (knots[middle] - knots[left]) / (knots[right] - knots[left])
            deviation = np.sqrt(weight * (knots[right] - knots[middle]))
            path[middle] = (1 - weight) * path[left] + weight * path[right] + deviation * normals[used]
            used += 1
            gaps += [(left, middle), (middle, right)]
    return path
