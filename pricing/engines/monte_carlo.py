"""Prices by simulation, with standard errors."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pricing.engines.batch import Batch, require
from pricing.engines.controls import REDUCTIONS
from pricing.engines.executor import HERE, Runner
from pricing.engines.sampler import Moments, Sampler, Simulation
from pricing.engines.schedules import checked_for_paths, schedules
from pricing.inputs.fields import Column, whole_number
from pricing.inputs.payoffs import Schedule, Terms, steps
from pricing.kernels.european_paths import european_partials, european_payoffs
from pricing.kernels.greeks import GREEKS, PARTIALS, black_greeks
from pricing.kernels.lognormal import LOGNORMAL
from pricing.kernels.paths import PathKernel
from pricing.kernels.rows import Floats, records
from pricing.market.market import Market
from pricing.products.option import European, Option
from pricing.results import Greeks, Prices

MAX_PATHS = 10**12
# Past this vol x sqrt(expiry), a call's value lies in paths that are rarely drawn, and its sample error hides that.
VOLATILE_EUROPEAN, VOLATILE_PATH = 1.0, 1.5  # a path product has a control variate to help it

# Outcomes that no path met may still be worth a few paths' share of the payoff's bound; three errors then allow six.
_UNSEEN_PATHS = 2.0
_THETA = 1 + GREEKS.index("theta")


@dataclass(frozen=True, kw_only=True)
class MonteCarlo:
    """Plain Monte Carlo by default, with an independent stream for each row.

    `antithetic` makes the paths `paths / 2` mirrored pairs. With `shared_draws` all rows use one stream, which
    is faster and correlates their errors. `sobol` shares 32 or more scrambled Sobol sets on a Brownian bridge, and
    rounds each up to a power of two. `control_variate` applies to Asians and barriers. A very volatile row is
    simulated through a bounded payoff. The result depends on the seed and on a row's position, never on the threads or
    machines that it ran on.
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
        require("MonteCarlo", trade, market, European, *REDUCTIONS)
        batch = Batch(trade, market)
        if type(trade) is European:
            price, error = self._europeans(batch, runner)
        else:
            (price, error), done = np.empty((2, batch.count)), 0
            for schedule in schedules(checked_for_paths("MonteCarlo", batch)):
                rows = schedule.timetable.rows
                part = runner.part(done / batch.count, len(rows) / batch.count)
                price[rows], error[rows] = self._on_paths(trade, schedule, part)
                done += len(rows)
        return batch.prices(np.maximum(price, 0.0), std_error=error)

    def _on_paths(self, trade: Any, schedule: Schedule, runner: Runner) -> tuple[Floats, Floats]:
        vol, rows = schedule.column("vol"), schedule.timetable.rows
        volatile = vol * np.sqrt(schedule.times[-1]) > self._plain_limit(VOLATILE_PATH)
        payoff, control, offset = REDUCTIONS[type(trade)](
            schedule, trade.payoff(schedule), self.control_variate, volatile
        )
        deviation = vol * np.sqrt(steps(schedule.times))
        per_forward = (volatile & (payoff.row["sign"] > 0)) * np.exp(-schedule.log_forwards[-1])
        dates = {"growth": steps(schedule.log_forwards), "deviation": deviation, "tilt": deviation}
        simulation = Simulation(
            PathKernel(LOGNORMAL, payoff.rule),
            3,
            records(len(rows), {**payoff.row, "per_forward": per_forward, "stream": rows}),
            records(schedule.times.shape, {**payoff.date, **dates}),
            tuple(schedule.timetable.dates.tolist()),
        )
        moments = self._moments(simulation, runner)
        plain = moments.means[:, -1], moments.variance[-1]
        mean, error = moments.controlled(control) if self.control_variate else moments.estimate(*plain)
        return payoff.scale * (offset + mean), payoff.scale * np.hypot(error, self._unseen(volatile, payoff.bound))

    def _europeans(self, batch: Batch, runner: Runner) -> tuple[Floats, Floats]:
        log_moneyness, _, larger, sign = terms = batch.terms()
        rows, volatile = self._bounded(terms)
        (mean,), (error,) = self._moments(_terminal(european_payoffs, 1, rows), runner).estimate()
        unseen = self._unseen(volatile, np.exp(-np.abs(log_moneyness)))
        return larger * (mean - np.expm1(-np.maximum(sign * log_moneyness, 0.0))), larger * np.hypot(error, unseen)

    def greeks(self, trade: European, market: Market, runner: Runner = HERE) -> Greeks:
        require("MonteCarlo.greeks", trade, market, European)
        batch = Batch(trade, market)
        log_moneyness, total_vol, larger, sign = terms = batch.terms()
        (rows, volatile), basis = self._bounded(terms), np.eye(len(PARTIALS))
        # Theta mixes three partials, so its error must be measured path by path.
        weights = {
            f"theta_{name}": batch.chain_rule(basis[:, [PARTIALS.index(name)]].repeat(batch.count, 1))[_THETA]
            for name in ("value", "by_x", "by_s")
        }
        rows = {**rows, **weights, "swapped": volatile & (log_moneyness < 0)}
        mean, error = self._moments(_terminal(european_partials, len(PARTIALS) + 1, rows), runner).estimate()
        parity, smaller = volatile & (sign * log_moneyness > 0), np.exp(-np.abs(log_moneyness))
        mean[PARTIALS.index("value")] += parity * (1 - smaller)
        mean[PARTIALS.index("by_x")] += parity * np.where(sign > 0, 1.0, -smaller)
        unseen = self._unseen(volatile, smaller * (1 + total_vol**2 / 4))
        values = batch.chain_rule(larger * mean[:-1])
        errors = np.abs(batch.chain_rule(larger * np.hypot(error[:-1], unseen)))
        errors[_THETA] = larger * np.hypot(error[-1], unseen * sum(map(np.abs, weights.values())))
        # With no vol there is nothing to simulate, and the likelihood ratio is undefined.
        certain = total_vol == 0
        if certain.any():
            values[:, certain], errors[:, certain] = batch.run(black_greeks, len(values))[:, certain], 0.0
        return batch.greeks(values, std_error=batch.greeks(errors))

    def _bounded(self, terms: Floats) -> tuple[Terms, Any]:
        """A volatile row's time value is simulated as a put on the larger of forward and strike, at the smaller."""
        log_moneyness, total_vol, _, sign = terms
        volatile = total_vol > self._plain_limit(VOLATILE_EUROPEAN)
        log_moneyness, sign = np.where(volatile, np.abs(log_moneyness), log_moneyness), np.where(volatile, -1.0, sign)
        return {"log_moneyness": log_moneyness, "total_vol": total_vol, "sign": sign}, volatile

    def _plain_limit(self, usual: float) -> float:
        """Without the control variate, paths stay plain for as long as there are enough to measure their error."""
        return usual if self.control_variate else max(usual, math.sqrt(math.log(self._draws) / 2.5))

    @property
    def _draws(self) -> int:
        return self.paths // 2 if self.antithetic else self.paths

    def _unseen(self, volatile: Any, bound: Column) -> Floats:
        return volatile * bound * (_UNSEEN_PATHS / self._draws)

    def _moments(self, simulation: Simulation, runner: Runner) -> Moments:
        sampler = Sampler(self._draws, self.seed, bool(self.antithetic), self.shared_draws, self.sobol)
        return sampler.moments(simulation, runner)


def _terminal(kernel: Any, outputs: int, rows: Terms) -> Simulation:
    count = np.size(rows["sign"])
    return Simulation(kernel, outputs, records(count, {**rows, "stream": np.arange(count)}), np.empty((0, count)))
