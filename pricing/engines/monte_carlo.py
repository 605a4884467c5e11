"""Prices by simulation, with standard errors."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pricing.dynamics.rough_bergomi import RoughBergomi
from pricing.engines.batch import Batch, ForwardTerms
from pricing.engines.controls import Reduced, reduced, with_twin
from pricing.engines.executor import HERE, Runner
from pricing.engines.formulas import european_greeks
from pricing.engines.rough_europeans import rough_europeans
from pricing.engines.sampler import Moments, Sampler, Simulation
from pricing.engines.schedules import timetables
from pricing.engines.stops import Stops, with_stops
from pricing.engines.takes import Takes
from pricing.engines.walks import on_paths, stepping_error
from pricing.inputs.fields import Column, whole_number
from pricing.inputs.payoffs import Schedule, Terms
from pricing.kernels.european_paths import european_partials, european_payoffs
from pricing.kernels.greeks import GREEKS, PARTIALS
from pricing.kernels.rows import Floats, records
from pricing.market.market import Market
from pricing.products.european import European
from pricing.products.option import PRODUCTS, Option
from pricing.results import Greeks, Prices

MAX_PATHS, MAX_STEPS = 10**12, 20_000
# Past this vol x sqrt(expiry), a call's value lies in paths that are rarely drawn, and its sample error hides that.
VOLATILE_EUROPEAN, VOLATILE_PATH = 1.0, 1.5  # a path product has a control variate to help it

# Outcomes that no path met may still be worth a few paths' share of the payoff's bound; three errors then allow six.
_UNSEEN_PATHS = 2.0
_CERTAIN = 1e-14  # a payoff's variance that is only rounding
_TAKES = Takes("MonteCarlo", PRODUCTS, any_dynamics=True, dividends=True)
_GREEKS = Takes("MonteCarlo.greeks", (European,))
_THETA = 1 + GREEKS.index("theta")


@dataclass(frozen=True, kw_only=True)
class MonteCarlo:
    """Plain Monte Carlo by default, with an independent stream for each row.

    `antithetic` makes the paths `paths / 2` mirrored pairs. With `shared_draws` all rows use one stream, which
    is faster and correlates their errors. `sobol` shares 32 or more scrambled Sobol sets on a Brownian bridge, and
    rounds each up to a power of two. `control_variate` applies to Asians and barriers, and to Europeans that meet a
    cash dividend. A very volatile row is simulated through a bounded payoff. The result depends on the seed and on a
    row's position, never on the threads or machines that it ran on.

    A smile dynamics takes at least `steps` time steps over a row's life, and by default chooses them for each row. Each
    path is walked again in half the steps; the price is extrapolated from the two, and their gap is in its error.

    >>> market = Market(spot=100, vol=0.2, repo=0.04, collateral=0.03, funding=0.05)
    >>> found = MonteCarlo(paths=2**14, sobol=True).price(Asian(strike=100, expiry=1, kind="call", csa="zero"), market)
    >>> round(found.price, 2), found.std_error < 0.001
    (5.83, True)
    """

    paths: int = 500_000
    seed: int = 0
    antithetic: bool = False
    shared_draws: bool = False
    sobol: bool = False
    control_variate: bool = True
    steps: int | None = None

    def __post_init__(self) -> None:
        fewest = (64 if self.sobol else 2) * (2 if self.antithetic else 1)
        object.__setattr__(self, "paths", whole_number("paths", self.paths, fewest, MAX_PATHS))
        object.__setattr__(self, "seed", whole_number("seed", self.seed, 0, 2**64 - 1))
        if self.steps is not None:
            object.__setattr__(self, "steps", whole_number("steps", self.steps, 2, MAX_STEPS))
        if self.antithetic and self.paths % 2:
            raise ValueError(f"paths must be even to form antithetic pairs, but it is {self.paths}")

    def price(self, trade: Option, market: Market, runner: Runner = HERE) -> Prices:
        """Prices and their standard errors, in currency. `runner` says where the batches run."""
        batch = _TAKES.batch(trade, market)
        is_plain_european = type(trade) is European and not np.any(market.pays_cash_by(batch.compact("expiry")))
        if is_plain_european and market.is_lognormal:
            price, error = self._europeans(batch.terms(), np.arange(batch.count), runner)
        elif is_plain_european and type(market.dynamics) is RoughBergomi:
            steps = 2 * math.ceil(self._time_steps(batch) / 2)
            price, error = rough_europeans(batch, steps, self._moments, runner)
        else:
            (price, error), done, steps = np.empty((2, batch.checked().count)), 0, self._time_steps(batch)
            for timetable in timetables(batch):
                for schedule, walks in with_stops(batch, timetable, steps):
                    rows = schedule.timetable.rows
                    part = runner.part(done / batch.count, len(rows) / batch.count)
                    price[rows], error[rows] = self._on_schedule(batch, schedule, walks, part)
                    done += len(rows)
        return batch.prices(np.maximum(price, 0.0), std_error=error)

    def _time_steps(self, batch: Batch) -> Any:
        usual = batch.market.dynamics.time_steps(batch.compact)
        return float(self.steps) if self.steps and np.any(usual) else usual

    def _on_schedule(
        self, batch: Batch, schedule: Schedule, walks: list[Stops], runner: Runner
    ) -> tuple[Floats, Floats]:
        rows = schedule.timetable.rows
        if type(batch.trade) is European and batch.market.is_lognormal and not walks:
            return self._europeans(ForwardTerms(*(line[rows] for line in batch.terms())), rows, runner)
        plans = [self._plan(batch, walk.schedule(), walk) for walk in walks] or [self._plan(batch, schedule, None)]
        plan, moments = plans[0], self._moments(on_paths(batch, schedule, walks, plans), runner)
        is_controlled = self.control_variate and plan.control is not None
        mean, error = moments.controlled(plan.control) if is_controlled else moments.uncontrolled()
        error = np.hypot(error, self._unseen(plan.unseen))
        if len(walks) > 1:
            hidden = self._hidden(batch, walks[0], plan) * (moments.variance[2] > _CERTAIN)
            error = np.hypot(error, stepping_error(moments, schedule, plan) + hidden)
        return plan.payoff.scale * (plan.offset + mean), plan.payoff.scale * error

    def _hidden(self, batch: Batch, stops: Stops, plan: Reduced) -> Any:
        """What the dynamics' HIDDEN_BIAS would move the control variate by."""
        if plan.control is None or not (share := batch.market.dynamics.HIDDEN_BIAS):
            return 0.0
        moved: Any = self._plan(batch, stops.schedule(), stops._replace(twin_vol=stops.twin_vol * (1 + share))).control
        return np.abs(moved - plan.control)

    def _plan(self, batch: Batch, schedule: Schedule, stops: Stops | None) -> Reduced:
        product, payoff = type(batch.trade), batch.trade.payoff(schedule)
        if batch.market.is_lognormal:
            limit = self._plain_limit(VOLATILE_EUROPEAN if stops else VOLATILE_PATH)  # a twin's control helps less
            return reduced(product, schedule, stops, payoff, self.control_variate, limit)
        is_heavy = batch.market.dynamics.has_heavy_tail(schedule.column)
        return with_twin(product, stops, payoff, is_heavy) if stops else Reduced(payoff)

    def _europeans(self, terms: ForwardTerms, streams: NDArray[np.int64], runner: Runner) -> tuple[Floats, Floats]:
        log_moneyness, _, larger_leg, sign = terms
        rows, volatile = self._bounded(terms)
        (mean,), (error,) = self._moments(_terminal(european_payoffs, 1, rows, streams), runner).estimate()
        unseen = self._unseen(volatile * np.exp(-np.abs(log_moneyness)))
        return larger_leg * (mean - np.expm1(-np.maximum(sign * log_moneyness, 0.0))), larger_leg * np.hypot(
            error, unseen
        )

    def greeks(self, trade: European, market: Market, runner: Runner = HERE) -> Greeks:
        """Pathwise and likelihood-ratio derivatives, each per unit of its input and with its standard error."""
        batch = _GREEKS.batch(trade, market)
        log_moneyness, total_vol, larger_leg, sign = terms = batch.terms()
        (rows, volatile), basis = self._bounded(terms), np.eye(len(PARTIALS))
        # Theta mixes three partials, so its error must be measured path by path.
        weights = {
            f"theta_{name}": batch.chain_rule(basis[:, [PARTIALS.index(name)]].repeat(batch.count, 1))[_THETA]
            for name in ("value", "by_x", "by_s")
        }
        rows = {**rows, **weights, "swapped": volatile & (log_moneyness < 0)}
        simulation = _terminal(european_partials, len(PARTIALS) + 1, rows, np.arange(batch.count))
        mean, error = self._moments(simulation, runner).estimate()
        parity, smaller = volatile & (sign * log_moneyness > 0), np.exp(-np.abs(log_moneyness))
        mean[PARTIALS.index("value")] += parity * (1 - smaller)
        mean[PARTIALS.index("by_x")] += parity * np.where(sign > 0, 1.0, -smaller)
        unseen = self._unseen(volatile * smaller * (1 + total_vol**2 / 4))
        values = batch.chain_rule(larger_leg * mean[:-1])
        errors = np.abs(batch.chain_rule(larger_leg * np.hypot(error[:-1], unseen)))
        errors[_THETA] = larger_leg * np.hypot(error[-1], unseen * sum(map(np.abs, weights.values())))
        # With no vol there is nothing to simulate, and the likelihood ratio is undefined.
        certain = total_vol == 0
        if certain.any():
            values[:, certain], errors[:, certain] = european_greeks(batch)[:, certain], 0.0
        return batch.greeks(values, std_error=batch.greeks(errors))

    def _bounded(self, terms: ForwardTerms) -> tuple[Terms, Any]:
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

    def _unseen(self, bound: Column) -> Any:
        return bound * (_UNSEEN_PATHS / self._draws)

    def _moments(self, simulation: Simulation, runner: Runner) -> Moments:
        sampler = Sampler(self._draws, self.seed, bool(self.antithetic), self.shared_draws, self.sobol)
        return sampler.moments(simulation, runner)


@dataclass(frozen=True, kw_only=True)
class UsualSimulation(MonteCarlo):
    """Time steps make a path dear, so under a smile dynamics it takes fewer paths, and better ones."""

    smile_paths: int = 2**16

    def price(self, trade: Option, market: Market, runner: Runner = HERE) -> Prices:
        is_plain = not isinstance(market, Market) or market.is_lognormal
        return MonteCarlo.price(
            self if is_plain else replace(self, paths=self.smile_paths, sobol=True), trade, market, runner
        )


def _terminal(kernel: Any, outputs: int, rows: Terms, streams: NDArray[np.int64]) -> Simulation:
    count = len(streams)
    return Simulation(kernel, outputs, records(count, {**rows, "stream": streams}), np.empty((0, count)))
