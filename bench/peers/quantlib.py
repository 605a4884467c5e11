"""QuantLib prices one trade a call, so it is given no job of more than 10,000 rows."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import QuantLib as ql

from bench.workloads import Call, Calls

_MOST_ROWS = 10_000
_MOST_PATHS = 2_000_000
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


def _repricing(calls: Calls, engine: Callable[[Any], Any]) -> Call:
    option = ql.VanillaOption(*_terms(calls, 0))
    option.setPricingEngine(engine(_process(calls, 0)))

    def run() -> float:
        option.recalculate()
        return option.NPV()

    return run


def prepared(calls: Calls) -> Call:
    return _repricing(calls, ql.AnalyticEuropeanEngine)


def simulate(calls: Calls, paths: int) -> Call | None:
    if len(calls.spot) > 1 or paths > _MOST_PATHS:
        return None
    settings = {"timeSteps": 1, "requiredSamples": paths, "seed": 1}
    return _repricing(calls, lambda process: ql.MCEuropeanEngine(process, "pseudorandom", **settings))
