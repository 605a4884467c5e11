"""QuantLib prices one trade a call. Its slow engines are timed on the first rows of a job, and scaled to all."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import QuantLib as ql

from bench.workloads import ASIAN_STANDARD_ERROR, FIXINGS, PDE_RMSE, THRESHOLD_NETWORK_RMSE, Call, Calls

_MOST_ROWS = 10_000
_MOST_PATHS = 2_000_000
_GRID_ROWS = 24
_CHOI_ROWS = 4
_TODAY = ql.Date(9, 4, 2019)


def _black_terms(calls: Calls) -> Iterator[tuple[float, ...]]:
    """Strike, forward, total vol and discount."""
    forward, discount = calls.spot * np.exp(calls.repo * calls.expiry), np.exp(-calls.funding * calls.expiry)
    return zip(*(x.tolist() for x in (calls.strike, forward, calls.vol * np.sqrt(calls.expiry), discount)), strict=True)


def price(calls: Calls) -> Call | None:
    def run() -> object:
        return np.array([ql.blackFormula(ql.Option.Call, *terms) for terms in _black_terms(calls)])

    return run if len(calls.spot) <= _MOST_ROWS else None


def implied(calls: Calls) -> Call | None:
    def solve(price: float, strike: float, forward: float, _: float, discount: float) -> float:
        try:
            guess = ql.nullDouble()
            return ql.blackFormulaImpliedStdDev(ql.Option.Call, strike, forward, price, discount, 0.0, guess, 1e-13)
        except RuntimeError:
            return math.nan

    def run() -> object:
        rows = zip(calls.prices.tolist(), _black_terms(calls), strict=True)
        return np.array([solve(price, *terms) for price, terms in rows]) / np.sqrt(calls.expiry)

    return run if len(calls.spot) <= _MOST_ROWS else None


def _process(calls: Calls, row: int) -> Any:
    """Discounting at funding, with a dividend of funding less repo, grows the forward at repo."""
    ql.Settings.instance().evaluationDate = _TODAY
    rate, dividend = (
        ql.YieldTermStructureHandle(ql.FlatForward(_TODAY, value, ql.Actual365Fixed()))
        for value in (calls.funding[row], calls.funding[row] - calls.repo[row])
    )
    vol = ql.BlackConstantVol(_TODAY, ql.NullCalendar(), calls.vol[row], ql.Actual365Fixed())
    spot = ql.QuoteHandle(ql.SimpleQuote(calls.spot[row]))
    return ql.BlackScholesMertonProcess(spot, dividend, rate, ql.BlackVolTermStructureHandle(vol))


def _terms(calls: Calls, row: int) -> tuple[Any, Any]:
    expiry = _TODAY + round(calls.expiry[row] * 365)
    return ql.PlainVanillaPayoff(ql.Option.Call, calls.strike[row]), ql.EuropeanExercise(expiry)


def _asian(calls: Calls, row: int) -> Any:
    days = round(calls.expiry[row] * 365 / FIXINGS)
    dates = [_TODAY + days * fixing for fixing in range(1, FIXINGS + 1)]
    return ql.DiscreteAveragingAsianOption(ql.Average.Arithmetic, dates, *_terms(calls, row))


def _vanilla(calls: Calls, row: int) -> Any:
    return ql.VanillaOption(*_terms(calls, row))


def _repricing(calls: Calls, engine: Callable[[Any], Any], make: Any = _vanilla, row: int = 0) -> Call:
    option = make(calls, row)
    option.setPricingEngine(engine(_process(calls, row)))

    def run() -> float:
        option.recalculate()
        return option.NPV()

    return run


def _first_rows(calls: Calls, count: int, engine: Callable[[Any], Any], make: Any = _vanilla) -> Call:
    rows = [_repricing(calls, engine, make, row) for row in range(count)]
    return lambda: np.array([run() for run in rows])


def _on_cheapest_grid(calls: Calls, rmse: float) -> Call | None:
    sample = calls.first(_GRID_ROWS)
    grids = itertools.product([round(10 * 1.5**k) for k in range(14)], [round(50 * 1.5**k) for k in range(14)])
    for steps, nodes in sorted((grid for grid in grids if 1 <= grid[1] / grid[0] <= 12), key=math.prod):
        run = _first_rows(sample, _GRID_ROWS, functools.partial(_finite_differences, steps, nodes))
        if np.sqrt(np.mean(((run() - sample.prices) / sample.strike) ** 2)) <= rmse:
            return run
    return None


def _finite_differences(steps: int, nodes: int, process: Any) -> Any:
    return ql.FdBlackScholesVanillaEngine(process, steps, nodes)


def solve(calls: Calls) -> Call | None:
    return _on_cheapest_grid(calls, PDE_RMSE)


def threshold_network(calls: Calls) -> Call | None:
    """It has no thresholds, so it solves the easier linear CSA to the same accuracy."""
    return _on_cheapest_grid(calls, THRESHOLD_NETWORK_RMSE)


def simulate_asian(calls: Calls) -> Call:
    settings = {"controlVariate": True, "requiredTolerance": ASIAN_STANDARD_ERROR * calls.strike.item(), "seed": 1}
    return _repricing(
        calls, lambda process: ql.MCDiscreteArithmeticAPEngine(process, "pseudorandom", **settings), _asian
    )


def asian_network(calls: Calls) -> Call:
    return _first_rows(calls, _CHOI_ROWS, ql.ChoiAsianEngine, _asian)


def prepared(calls: Calls) -> Call:
    return _repricing(calls, ql.AnalyticEuropeanEngine)


def simulate(calls: Calls, paths: int) -> Call | None:
    if len(calls.spot) > 1 or paths > _MOST_PATHS:
        return None
    settings = {"timeSteps": 1, "requiredSamples": paths, "seed": 1}
    return _repricing(calls, lambda process: ql.MCEuropeanEngine(process, "pseudorandom", **settings))
