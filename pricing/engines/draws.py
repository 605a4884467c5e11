"""Tables of normal draws that all rows share, with a line for each time step and factor, and a column for each path."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from pricing.kernels.rows import Floats, records
from pricing.kernels.simulation import shared_normals
from pricing.kernels.sobol import BITS, bridged_steps


@functools.lru_cache(maxsize=1)  # a table serves many batches of rows in turn
def philox_table(seed: int, start: int, count: int, steps: int) -> Floats:
    table = np.empty((steps, count))
    shared_normals((np.uint64(seed), start), 0, table)
    return table


@functools.lru_cache(maxsize=1)
def sobol_table(seed: int, scrambles: range, count: int, times: tuple[float, ...], factors: int = 1) -> Floats:
    """Scrambled Sobol sets, side by side, as standardised steps of Brownian motions that are observed at `times`."""
    table = np.empty((factors * len(times), len(scrambles) * count))
    operands = _sobol_points(len(table), count), _bridge(times, factors)
    bridged_steps((np.uint64(seed), scrambles.start), operands, table)
    return table


@functools.lru_cache(maxsize=8)  # every scramble starts from the same points
def _sobol_points(dimensions: int, count: int) -> NDArray[np.uint32]:
    from scipy.stats import qmc  # slow to import, and plain simulation does not need it

    points = qmc.Sobol(dimensions, scramble=False, bits=BITS).random(count)
    return (points * 2.0**BITS).T.astype(np.uint32, order="C")


@functools.lru_cache(maxsize=8)
def _bridge(times: tuple[float, ...], factors: int) -> NDArray[np.void]:
    """Sobol's first dimensions are its best, so they fix the end of the path, then its middle, and so on."""
    last, at = len(times) - 1, (*times, 0.0)  # so that date -1 is today
    fixed, gaps = [(last, -1, -1, math.sqrt(at[last]), 0.0, 0.0)], [(-1, last)]
    for left, right in gaps:
        if right - left > 1:
            middle = (left + right) // 2
            weight = (at[middle] - at[left]) / (at[right] - at[left] or 1.0)
            fixed.append((middle, left, right, math.sqrt(weight * (at[right] - at[middle])), 1 - weight, weight))
            gaps += [(left, middle), (middle, right)]
    lengths = np.diff(times, prepend=0.0)
    names = ("date", "left", "right", "deviation", "left_weight", "right_weight", "per_step", "before")
    lines = (*zip(*fixed, strict=True), 1 / np.sqrt(np.where(lengths > 0, lengths, np.inf)), np.arange(-1, last))
    bridge = records(len(times), dict(zip(names, lines, strict=True))).repeat(factors)
    for name in ("date", "left", "right", "before"):  # the factors take turns, so today is still below 0
        bridge[name] = factors * bridge[name] + np.arange(len(bridge)) % factors
    return bridge
