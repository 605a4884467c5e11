"""Runs a simulation kernel over rows in batches, and adds up its sums in an order that never changes."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pricing.draws import philox_table, sobol_table
from pricing.executor import Runner
from pricing.kernels.rows import Floats
from pricing.kernels.simulation import UNIT
from pricing.kernels.threads import Threaded

SCRAMBLES = 32  # at least; a Sobol estimate's error is measured by their spread

# Python regains control after this many steps of paths, for Ctrl-C and progress; it also bounds memory.
_STEPS_PER_BATCH = 2**27
_MAX_UNITS_PER_BATCH = 2**16
_SHARED_DRAWS = 4 * UNIT  # held at a time, which keeps them in the level-2 cache
_SOBOL_DRAWS = 2**21
_OWN_DRAWS = np.empty((0, 0))

Table = Callable[[], Floats] | None


@dataclass(frozen=True)
class Payoffs:
    """Rows that one kernel simulates on one schedule. `terms` has a column for each row."""

    kernel: Threaded
    outputs: int
    terms: Floats
    rows: NDArray[np.int64]  # their positions in the batch, which number their streams
    times: tuple[float, ...] = (1.0,)  # the ends of the steps, in any unit


@dataclass(frozen=True)
class Moments:
    """For each output and row. There is one set of means, or one for each independent scramble."""

    means: Floats
    variance: Floats  # of one draw
    draws: int

    def estimate(self, means: Floats | None = None, variance: Floats | None = None) -> tuple[Floats, Floats]:
        """The mean and its standard error, of every output or of some combination of them."""
        means, variance = self.means if means is None else means, self.variance if variance is None else variance
        if len(means) > 1:
            return means.mean(axis=0), means.std(axis=0, ddof=1) / math.sqrt(len(means))
        return means[0], np.sqrt(np.maximum(variance, 0.0) / (self.draws - 1))

    def controlled(self, exact: Floats) -> tuple[Floats, Floats]:
        """The outputs are a payoff less its control, the control, and the payoff. `exact` is the control's mean."""
        gap, control, payoff = self.variance
        covariance = (payoff - gap - control) / 2
        # Bounded, since a slope fitted to the few paths that pay can be wild.
        slope = np.divide(covariance, control, out=np.zeros_like(control), where=control > 0).clip(-1, 1)
        means = exact + self.means[:, 0] - slope * (self.means[:, 1] - exact)
        return self.estimate(means, gap - 2 * slope * covariance + slope * slope * control)


@dataclass(frozen=True)
class Sampler:
    draws: int
    seed: int
    antithetic: bool
    shared: bool
    sobol: bool

    def moments(self, payoffs: Payoffs, runner: Runner) -> Moments:
        count, size = len(payoffs.rows), self._table_size(len(payoffs.times))
        tables = math.ceil(self.draws / size)
        totals = np.zeros((tables if self.sobol else 1, 2 * payoffs.outputs, count))
        batches, jobs = itertools.tee(self._batches(payoffs, size))
        for (table, rows, _), sums in zip(batches, runner.in_order(job for *_, job in jobs), strict=True):
            for total, part in zip(totals[table if self.sobol else 0], sums, strict=True):
                np.add.at(total, rows, part)  # strictly in order, so batches leave no trace in the bits
            runner.report((table + (rows[-1] + 1) / count) / tables)
        draws = size * tables if self.sobol else self.draws
        mean, square = totals[:, ::2].sum(axis=0) / draws, totals[:, 1::2].sum(axis=0) / draws
        return Moments(totals[:, ::2] * len(totals) / draws if self.sobol else mean[None], square - mean * mean, draws)

    def _table_size(self, steps: int) -> int:
        if self.sobol:  # a power of two, as Sobol's balance needs
            return 1 << min(math.ceil(self.draws / SCRAMBLES) - 1, _SOBOL_DRAWS // steps // 2).bit_length()
        return max(_SHARED_DRAWS // steps // UNIT * UNIT, UNIT // 16) if self.shared else self.draws

    def _batches(self, payoffs: Payoffs, size: int) -> Iterator[tuple[int, NDArray[np.int64], Callable[[], Floats]]]:
        """Each is its table's number, the row of each of its units, and the job that gives the units' sums."""
        steps = len(payoffs.times)
        for number, start in enumerate(range(0, self.draws, size)):
            draws, table = size if self.sobol else min(size, self.draws - start), None
            if self.sobol:
                table = functools.partial(sobol_table, self.seed, number, size, payoffs.times)
            elif self.shared:
                table = functools.partial(philox_table, self.seed, start, draws, steps)
            units_per_row = math.ceil(draws / UNIT)
            units = len(payoffs.rows) * units_per_row
            step = min(max(_STEPS_PER_BATCH // steps // min(draws, UNIT), 2), _MAX_UNITS_PER_BATCH)
            for first in range(0, units, step):
                rows = np.arange(first, min(first + step, units)) // units_per_row
                span = slice(rows[0], rows[-1] + 1)
                settings = (int(first - span.start * units_per_row), draws, np.uint64(self.seed), self.antithetic)
                operands = (np.ascontiguousarray(payoffs.terms[:, span]), payoffs.rows[span])
                shape = (2 * payoffs.outputs, len(rows))
                yield number, rows, functools.partial(_unit_sums, payoffs.kernel, settings, operands, table, shape)


def _unit_sums(
    kernel: Threaded, settings: object, operands: tuple[NDArray[Any], ...], table: Table, shape: tuple[int, int]
) -> Floats:
    sums = np.empty(shape)
    # An array that has come through a network may be read-only, for which the kernel is not compiled.
    kernel(settings, (*(np.require(a, requirements="W") for a in operands), table() if table else _OWN_DRAWS), sums)
    return sums
