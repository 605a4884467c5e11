"""Runs a simulation kernel over rows in batches, and adds up its sums in an order that never changes."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pricing.kernels.rows import Floats
from pricing.kernels.simulation import UNIT, shared_normals
from pricing.kernels.threads import Threaded

Progress = Callable[[float], None]  # called with the share of the work that is done

# Python regains control after this many draws, for Ctrl-C and progress; it also bounds memory.
_DRAWS_PER_BATCH = 2**27
_MAX_UNITS_PER_BATCH = 2**16
_SHARED_DRAWS = 4 * UNIT  # held at a time, which keeps them in the level-2 cache
_OWN_DRAWS = np.empty((0, 0))


@dataclass(frozen=True)
class Sampler:
    """`terms` has a line for each of the kernel's terms, and a column for each row."""

    kernel: Threaded
    terms: Floats
    outputs: int
    seed: int
    antithetic: bool

    def estimate(self, draws: int, shared: bool, progress: Progress | None) -> tuple[Floats, Floats]:
        """Means and standard errors, for each output and row."""
        totals = np.zeros((2 * self.outputs, self.terms.shape[1]))
        if shared:
            for start in range(0, draws, _SHARED_DRAWS):
                normals = np.empty((1, min(_SHARED_DRAWS, draws - start)))
                shared_normals((np.uint64(self.seed), start), 0, normals)
                self._add_sums(totals, normals.shape[1], normals, None)
                if progress:
                    progress((start + normals.shape[1]) / draws)
        else:
            self._add_sums(totals, draws, _OWN_DRAWS, progress)
        mean = totals[::2] / draws
        return mean, np.sqrt(np.maximum(totals[1::2] / draws - mean * mean, 0.0) / (draws - 1))

    def _add_sums(self, totals: Floats, draws: int, normals: Floats, progress: Progress | None) -> None:
        units_per_row = math.ceil(draws / UNIT)
        units = self.terms.shape[1] * units_per_row
        step = min(_DRAWS_PER_BATCH // min(draws, UNIT), _MAX_UNITS_PER_BATCH)
        for first in range(0, units, step):
            rows = np.arange(first, min(first + step, units)) // units_per_row
            sums = np.empty((len(totals), len(rows)))
            self.kernel((first, 0, draws, np.uint64(self.seed), self.antithetic), (self.terms, normals), sums)
            for total, part in zip(totals, sums, strict=True):
                np.add.at(total, rows, part)  # strictly in order, so batches leave no trace in the bits
            if progress:
                progress((first + len(rows)) / units)
