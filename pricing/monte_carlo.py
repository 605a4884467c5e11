"""Prices by simulation, with standard errors."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from pricing.batch import Batch, require
from pricing.executor import HERE, Runner
from pricing.fields import whole_number
from pricing.kernels.european_paths import european_partials, european_payoffs
from pricing.kernels.greeks import GREEKS, PARTIALS, black_greeks
from pricing.kernels.rows import Floats
from pricing.market import Market
from pricing.paths import PathOption
from pricing.results import Greeks, Prices, Status
from pricing.sampler import Moments, Payoffs, Sampler
from pricing.schedules import without_surface
from pricing.trades import European, Option

MAX_PATHS = 10**12
# With fewer paths than this where the value lies, a standard error means nothing.
MIN_PAYING_PATHS = 30

_ALWAYS_RESOLVED_TOTAL_VOL = 2.0
_THETA = 1 + GREEKS.index("theta")


@dataclass(frozen=True, kw_only=True)
class MonteCarlo:
    """Plain Monte Carlo by default, with an independent stream for each row.

    `antithetic` makes the paths `paths / 2` mirrored pairs. With `shared_draws` all rows use one stream, which
    is faster and correlates their errors. `sobol` shares 32 or more scrambled Sobol sets on a Brownian bridge, and
    rounds each up to a power of two. `control_variate` applies to Asians and barriers. The result depends on the
    seed and on a row's position, never on the threads or machines that it ran on.
    """

    paths: int = 500_000
    seed: int = 0
    antithetic: bool = False
    shared_draws: bool = False
    sobol: bool = False
    control_variate: bool = True

    def __post_init__(self) -> None:
        fewest = (64 if self.sobol else 2) * (2 if self.antithetic else 1)
        object.__setattr__(self, "paths", whole_number("paths", self.paths, fewest, MAX_PATHS))
        object.__setattr__(self, "seed", whole_number("seed", self.seed, 0, 2**64 - 1))
        if self.antithetic and self.paths % 2:
            raise ValueError(f"paths must be even to form antithetic pairs, but it is {self.paths}")

    def price(self, trade: Option, market: Market, runner: Runner = HERE) -> Prices:
        require("MonteCarlo", trade, market, European, PathOption)
        batch = Batch(trade, market)
        terms = batch.terms()
        if isinstance(trade, PathOption):
            price, error = self._on_paths(trade, without_surface("MonteCarlo", batch), runner)
        else:
            log_moneyness, _, larger, sign = terms
            (mean,), (error,) = self._moments(
                Payoffs(european_payoffs, 1, terms, np.arange(batch.count)), runner
            ).estimate()
            price, error = larger * (mean - np.expm1(-np.maximum(sign * log_moneyness, 0.0))), larger * error
        codes = self._statuses(terms)
        return batch.prices(np.where(codes, np.nan, np.maximum(price, 0.0)), codes, np.where(codes, np.nan, error))

    def _on_paths(self, trade: PathOption, batch: Batch, runner: Runner) -> Floats:
        results, done = np.empty((2, batch.count)), 0
        for group in trade.simulations(batch, self.control_variate):
            rows = group.payoffs.rows
            moments = self._moments(group.payoffs, runner.part(done / batch.count, len(rows) / batch.count))
            plain = moments.means[:, -1], moments.variance[-1]
            mean, error = moments.controlled(group.control) if self.control_variate else moments.estimate(*plain)
            results[:, rows] = group.offset + group.scale * mean, group.scale * error
            done += len(rows)
        return results

    def greeks(self, trade: European, market: Market, runner: Runner = HERE) -> Greeks:
        require("MonteCarlo.greeks", trade, market, European)
        batch = Batch(trade, market)
        terms, basis = batch.terms(), np.eye(len(PARTIALS))
        # Theta mixes three partials, so its error must be measured path by path.
        mixed = [basis[:, [PARTIALS.index(name)]].repeat(batch.count, 1) for name in ("value", "by_x", "by_s")]
        weights = [batch.chain_rule(partials)[_THETA] for partials in mixed]
        payoffs = Payoffs(european_partials, len(PARTIALS) + 1, np.vstack([terms, *weights]), np.arange(batch.count))
        mean, error = self._moments(payoffs, runner).estimate()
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

    def _moments(self, payoffs: Payoffs, runner: Runner) -> Moments:
        draws = self.paths // 2 if self.antithetic else self.paths
        return Sampler(draws, self.seed, bool(self.antithetic), self.shared_draws, self.sobol).moments(payoffs, runner)
