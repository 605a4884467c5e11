"""Prices by simulation, with standard errors."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from pricing.batch import Batch, require
from pricing.kernels.european_paths import UNIT, payoff_sums
from pricing.kernels.rows import Floats
from pricing.kernels.threads import Threaded
from pricing.market import Market
from pricing.results import Prices, Status
from pricing.trades import European

MAX_PATHS = 10**12
# With fewer paths than this where the value lies, a standard error means nothing.
MIN_PAYING_PATHS = 30

# Python regains control after this many draws, for Ctrl-C and progress; it also bounds memory.
_DRAWS_PER_BATCH = 2**27
_MAX_UNITS_PER_BATCH = 2**16
_ALWAYS_RESOLVED_TOTAL_VOL = 2.0

Progress = Callable[[float], None]  # called with the share of the work that is done


@dataclass(frozen=True, kw_only=True)
class MonteCarlo:
    """Plain Monte Carlo, with an independent stream for each row.

    With `antithetic`, the paths are `paths / 2` mirrored pairs. The result depends on the seed and on a
    row's position, never on the number of threads.
    """

    paths: int = 500_000
    seed: int = 0
    antithetic: bool = False

    def __post_init__(self) -> None:
        fewest = 4 if self.antithetic else 2
        for name, lowest, highest in (("paths", fewest, MAX_PATHS), ("seed", 0, 2**64 - 1)):
            value = getattr(self, name)
            if not (isinstance(value, numbers.Real) and lowest <= value <= highest and value == int(value)):  # type: ignore[call-overload,operator]
                raise ValueError(f"{name} must be a whole number from {lowest} to {highest:,}, but it is {value!r}")
            object.__setattr__(self, name, int(value))  # type: ignore[call-overload]
        if self.antithetic and self.paths % 2:
            raise ValueError(f"paths must be even to form antithetic pairs, but it is {self.paths}")

    def price(self, trade: European, market: Market, progress: Progress | None = None) -> Prices:
        require(self, trade, market, European)
        batch = Batch(trade, market)
        terms = batch.terms()
        log_moneyness, _, larger, sign = terms
        (mean,), (error,) = self._simulate(payoff_sums, terms, 1, progress)
        intrinsic = -np.expm1(-np.maximum(sign * log_moneyness, 0.0))
        codes = self._statuses(terms)
        scale = np.where(codes == Status.OK, larger, np.nan)
        return batch.prices(scale * np.maximum(mean + intrinsic, 0.0), codes, scale * error)

    def _statuses(self, terms: Floats) -> NDArray[np.int8]:
        """A call's value comes from draws near its total vol. If none get there, it is low and looks precise."""
        reach = -NormalDist().inv_cdf(min(MIN_PAYING_PATHS / self.paths, 0.5))
        unresolved = (terms[3] > 0) & (terms[1] > max(reach, _ALWAYS_RESOLVED_TOTAL_VOL))
        return unresolved * np.int8(Status.TOO_FEW_PATHS)

    def _simulate(
        self, kernel: Threaded, terms: Floats, outputs: int, progress: Progress | None
    ) -> tuple[Floats, Floats]:
        """Means and standard errors for each output and row, from a kernel's sums and sums of squares."""
        draws = self.paths // 2 if self.antithetic else self.paths
        units_per_row = math.ceil(draws / UNIT)
        units = terms.shape[1] * units_per_row
        step = min(_DRAWS_PER_BATCH // min(draws, UNIT), _MAX_UNITS_PER_BATCH)
        totals = np.zeros((2 * outputs, terms.shape[1]))
        for first in range(0, units, step):
            last = min(first + step, units)
            sums = np.empty((2 * outputs, last - first))
            kernel((first, draws, np.uint64(self.seed), bool(self.antithetic)), (terms,), sums)
            rows = np.arange(first, last) // units_per_row
            for total, part in zip(totals, sums, strict=True):
                np.add.at(total, rows, part)  # strictly in order, so batches leave no trace in the bits
            if progress:
                progress(last / units)
        mean = totals[:outputs] / draws
        return mean, np.sqrt(np.maximum(totals[outputs:] / draws - mean * mean, 0.0) / (draws - 1))
