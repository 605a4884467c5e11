"""Prices by simulation, with standard errors."""

import numbers
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from pricing.batch import Batch, require
from pricing.kernels.european_paths import european_partials, european_payoffs
from pricing.kernels.greeks import GREEKS, PARTIALS, black_greeks
from pricing.kernels.rows import Floats
from pricing.kernels.threads import Threaded
from pricing.market import Market
from pricing.results import Greeks, Prices, Status
from pricing.sampler import Progress, Sampler
from pricing.trades import European

MAX_PATHS = 10**12
# With fewer paths than this where the value lies, a standard error means nothing.
MIN_PAYING_PATHS = 30

_ALWAYS_RESOLVED_TOTAL_VOL = 2.0
_THETA = 1 + GREEKS.index("theta")


@dataclass(frozen=True, kw_only=True)
class MonteCarlo:
    """Plain Monte Carlo, with an independent stream for each row.

    With `antithetic`, the paths are `paths / 2` mirrored pairs. With `shared_draws`, all rows use one
    stream: that is faster, and their errors are then correlated. The result depends on the seed and on a row's
    position, never on the number of threads.
    """

    paths: int = 500_000
    seed: int = 0
    antithetic: bool = False
    shared_draws: bool = False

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
        require("MonteCarlo", trade, market, European)
        batch = Batch(trade, market)
        terms = batch.terms()
        log_moneyness, _, larger, sign = terms
        (mean,), (error,) = self._simulate(european_payoffs, terms, 1, progress)
        intrinsic = -np.expm1(-np.maximum(sign * log_moneyness, 0.0))
        codes = self._statuses(terms)
        scale = np.where(codes == Status.OK, larger, np.nan)
        return batch.prices(scale * np.maximum(mean + intrinsic, 0.0), codes, scale * error)

    def greeks(self, trade: European, market: Market, progress: Progress | None = None) -> Greeks:
        require("MonteCarlo.greeks", trade, market, European)
        batch = Batch(trade, market)
        terms, basis = batch.terms(), np.eye(len(PARTIALS))
        # Theta mixes three partials, so its error must be measured path by path.
        mixed = [basis[:, [PARTIALS.index(name)]].repeat(batch.count, 1) for name in ("value", "by_x", "by_s")]
        weights = [batch.chain_rule(partials)[_THETA] for partials in mixed]
        mean, error = self._simulate(european_partials, np.vstack([terms, *weights]), len(PARTIALS) + 1, progress)
        codes = self._statuses(terms)
        scale = np.where(codes == Status.OK, terms[2], np.nan)
        values, errors = batch.chain_rule(scale * mean[:-1]), np.abs(batch.chain_rule(scale * error[:-1]))
        errors[_THETA] = scale * error[-1]
        # With no vol there is nothing to simulate, and the likelihood ratio is undefined.
        certain = terms[1] == 0
        if certain.any():
            values[:, certain], errors[:, certain] = batch.run(black_greeks, len(values))[:, certain], 0.0
        return batch.greeks(values, codes, batch.greeks(errors, codes))

    def _statuses(self, terms: Floats) -> NDArray[np.int8]:
        """A call's value comes from draws near its total vol. If none get there, it is low and looks precise."""
        reach = -NormalDist().inv_cdf(min(MIN_PAYING_PATHS / self.paths, 0.5))
        unresolved = (terms[3] > 0) & (terms[1] > max(reach, _ALWAYS_RESOLVED_TOTAL_VOL))
        return unresolved * np.int8(Status.TOO_FEW_PATHS)

    def _simulate(
        self, kernel: Threaded, terms: Floats, outputs: int, progress: Progress | None
    ) -> tuple[Floats, Floats]:
        sampler = Sampler(kernel, terms, outputs, self.seed, bool(self.antithetic))
        return sampler.estimate(self.paths // 2 if self.antithetic else self.paths, self.shared_draws, progress)
