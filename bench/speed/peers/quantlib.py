"""QuantLib prices one trade a call. Its slow engines are timed on the first rows of a job, and scaled to all."""

import functools
import itertools
import math
import timeit
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import QuantLib as ql

from bench.speed import smiles, workloads
from bench.speed.workloads import ASIAN_RMSE, FIXINGS, PDE_RMSE, THRESHOLD_NETWORK_RMSE, Call, CallOptions
from pricing.kernels.rows import Floats

ONE_THREAD = True

_MOST_ROWS = 10_000
_MOST_PATHS = 2_000_000
_DEFAULT_NODES = 500
_TODAY = ql.Date(9, 4, 2019)


def _black_terms(calls: CallOptions) -> Iterator[tuple[float, ...]]:
    """Strike, forward, total vol and discount."""
    forward, discount = calls.spot * np.exp(calls.repo * calls.expiry), np.exp(-calls.funding * calls.expiry)
    return zip(*(x.tolist() for x in (calls.strike, forward, calls.vol * np.sqrt(calls.expiry), discount)), strict=True)


def price(calls: CallOptions) -> Call | None:
    def run() -> object:
        return np.array([ql.blackFormula(ql.Option.Call, *terms) for terms in _black_terms(calls)])

    return run if len(calls.spot) <= _MOST_ROWS else None


def implied(calls: CallOptions) -> Call | None:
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


def _process(calls: CallOptions, row: int) -> Any:
    """Discounting at funding, with a dividend of funding less repo, grows the forward at repo."""
    ql.Settings.instance().evaluationDate = _TODAY
    rate, dividend = (
        ql.YieldTermStructureHandle(ql.FlatForward(_TODAY, value, ql.Actual365Fixed()))
        for value in (calls.funding[row], calls.funding[row] - calls.repo[row])
    )
    vol = ql.BlackConstantVol(_TODAY, ql.NullCalendar(), calls.vol[row], ql.Actual365Fixed())
    spot = ql.QuoteHandle(ql.SimpleQuote(calls.spot[row]))
    return ql.BlackScholesMertonProcess(spot, dividend, rate, ql.BlackVolTermStructureHandle(vol))


def _terms(calls: CallOptions, row: int, kind: int = ql.Option.Call) -> tuple[Any, Any]:
    expiry = _TODAY + round(calls.expiry[row] * 365)
    return ql.PlainVanillaPayoff(kind, calls.strike[row]), ql.EuropeanExercise(expiry)


def _asian(calls: CallOptions, row: int, kind: int = ql.Option.Call) -> Any:
    days = round(calls.expiry[row] * 365 / FIXINGS)
    dates = [_TODAY + days * fixing for fixing in range(1, FIXINGS + 1)]
    return ql.DiscreteAveragingAsianOption(ql.Average.Arithmetic, dates, *_terms(calls, row, kind))


def _vanilla(calls: CallOptions, row: int, kind: int = ql.Option.Call) -> Any:
    return ql.VanillaOption(*_terms(calls, row, kind))


def _repricing(calls: CallOptions, engine: Callable[[Any], Any], make: Any = _vanilla, row: int = 0) -> Call:
    option = make(calls, row)
    option.setPricingEngine(engine(_process(calls, row)))

    def run() -> float:
        option.recalculate()
        return option.NPV()

    return run


def _each_row(calls: CallOptions, engine: Callable[[Any], Any], make: Any = _vanilla) -> Call:
    rows = [_repricing(calls, engine, make, row) for row in range(len(calls.spot))]
    return lambda: np.array([run() for run in rows])


def _fastest(ladders: Iterable[Iterable[Call]], calls: CallOptions, expected: Floats, rmse: float) -> Call | None:
    """Each ladder is one method at rising cost. Of the first rungs that are accurate enough, the quickest."""
    found = [workloads.first_within(ladder, calls, expected, rmse) for ladder in ladders]
    return min(filter(None, found), key=lambda run: timeit.timeit(run, number=1), default=None)


def _extrapolated(calls: CallOptions, by_parity: bool, steps: int, nodes: int) -> Call:
    """Richardson's extrapolation, as in our own PDE. Its grid is far more accurate on the put than on the call."""

    def on_grid(size: int) -> Call:
        return _each_row(
            calls,
            lambda process: ql.FdBlackScholesVanillaEngine(process, size * steps, size * nodes),
            functools.partial(_vanilla, kind=ql.Option.Put if by_parity else ql.Option.Call),
        )

    coarse, fine, forward = on_grid(1), on_grid(2), by_parity * _forward_contract(calls, 1)
    return lambda: (4 * fine() - coarse()) / 3 + forward


def _forward_contract(calls: CallOptions, fixings: int) -> Floats:
    """A call less its put."""
    growth = np.outer(np.arange(1, fixings + 1) / fixings, calls.repo * calls.expiry)
    return np.exp(-calls.funding * calls.expiry) * (calls.spot * np.exp(growth).mean(axis=0) - calls.strike)


def _on_cheapest_grid(calls: CallOptions, rmse: float, by_parity: bool = True) -> Call | None:
    sample, sizes = calls.first(workloads.JUDGED_ROWS), [round(4 * 1.2**k) for k in range(24)]
    grids = sorted((grid for grid in itertools.product(sizes, sizes) if 1.5 <= grid[1] / grid[0] <= 8), key=math.prod)
    ladder = (_extrapolated(sample, by_parity, *grid) for grid in grids)
    return workloads.first_within(ladder, sample, sample.prices, rmse)


def solve(calls: CallOptions, by_parity: bool) -> Call | None:
    return _on_cheapest_grid(calls, PDE_RMSE, by_parity)


def threshold_network(calls: CallOptions) -> Call | None:
    """It has no thresholds, so it solves the easier linear CSA to the same accuracy."""
    return _on_cheapest_grid(calls, THRESHOLD_NETWORK_RMSE)


def _by_sobol(calls: CallOptions, paths: int, kind: int) -> Call:
    """A call may be had from the put by parity, as our own simulation does."""
    settings = {"brownianBridge": True, "controlVariate": True, "requiredSamples": paths, "seed": 1}
    run = _each_row(
        calls,
        lambda process: ql.MCDiscreteArithmeticAPEngine(process, "lowdiscrepancy", **settings),
        functools.partial(_asian, kind=kind),
    )
    forward = _forward_contract(calls, FIXINGS)
    return run if kind == ql.Option.Call else lambda: run() + forward


def _by_choi(calls: CallOptions, fineness: float) -> Call:
    return _each_row(calls, lambda process: ql.ChoiAsianEngine(process, fineness), _asian)


def simulate_asian(calls: CallOptions, one_by_one: bool = False) -> Call | None:
    sample, paths = calls.first(workloads.JUDGED_ROWS), [2**power - 1 for power in range(8, 15)]
    ladders: list[Iterable[Call]] = [
        map(functools.partial(_by_sobol, sample, kind=kind), paths) for kind in (ql.Option.Call, ql.Option.Put)
    ]
    ladders.append(_by_choi(sample, fineness) for fineness in (6, 7, 8, 10, 12, 15))
    return _fastest(ladders, sample, sample.asian_prices, ASIAN_RMSE)


asian_network = simulate_asian


def prepared(calls: CallOptions) -> Call:
    return _repricing(calls, ql.AnalyticEuropeanEngine)


def simulate(calls: CallOptions, paths: int) -> Call | None:
    if len(calls.spot) > 1 or paths > _MOST_PATHS:
        return None
    settings = {"timeSteps": 1, "requiredSamples": paths, "seed": 1}
    return _repricing(calls, lambda process: ql.MCEuropeanEngine(process, "pseudorandom", **settings))


def _dates(expiry: Floats) -> list[Any]:
    return [_TODAY + round(years * 365) for years in expiry.tolist()]


def _andreasen_huge(expiry: Floats, strike: Floats, vol: Floats, nodes: int) -> Call:
    """Gives what makes the fit. Linear local vols, fitted to calls alone, are its quickest scheme."""
    ql.Settings.instance().evaluationDate = _TODAY
    quotes, scheme = ql.CalibrationSet(), ql.AndreasenHugeVolatilityInterpl
    for date, level, quote in zip(_dates(expiry), strike.tolist(), vol.tolist(), strict=True):
        option = ql.VanillaOption(ql.PlainVanillaPayoff(ql.Option.Call, level), ql.EuropeanExercise(date))
        quotes.push_back((option, ql.SimpleQuote(quote)))
    spot = ql.QuoteHandle(ql.SimpleQuote(smiles.SPOT))
    rate = ql.YieldTermStructureHandle(ql.FlatForward(_TODAY, 0.0, ql.Actual365Fixed()))
    return lambda: ql.AndreasenHugeVolatilityAdapter(
        scheme(quotes, spot, rate, rate, scheme.Linear, scheme.Call, nodes)
    )


def _vols(surface: Any, dates: list[Any], strike: Floats) -> Floats:
    """Dates and a handle are its quickest way in from Python."""
    surface.enableExtrapolation()
    return np.array(list(map(ql.BlackVolTermStructureHandle(surface).blackVol, dates, strike.tolist())))


def look_up(calls: CallOptions, is_peer_bilinear: bool) -> Call:
    """The adapter keeps each date's prices after the first call. The bilinear surface needs a rectangle."""
    points = _dates(calls.expiry), calls.strike
    if not is_peer_bilinear:
        return functools.partial(_vols, _andreasen_huge(*smiles.grid(), _DEFAULT_NODES)(), *points)
    expiries, strikes = np.unique(smiles.grid()[0]), smiles.SPOT * np.geomspace(0.4, 1.6, 48)
    vols = ql.Matrix(smiles.true_vols(expiries, strikes[:, None]).tolist())
    terms = _TODAY, ql.NullCalendar(), _dates(expiries), strikes.tolist(), vols, ql.Actual365Fixed()
    return functools.partial(_vols, ql.BlackVarianceSurface(*terms), *points)


def fit_grid(calls: CallOptions, is_peer_tuned: bool) -> Call | None:
    def on_nodes(nodes: int) -> Call:
        fit, dates = _andreasen_huge(calls.expiry, calls.strike, calls.vol, nodes), _dates(calls.expiry)
        return lambda: _vols(fit(), dates, calls.strike)

    if not is_peer_tuned:
        return on_nodes(_DEFAULT_NODES)
    ladder = map(on_nodes, (40, 50, 60, 80, 100, 140, 200, 300, _DEFAULT_NODES))
    return next((run for run in ladder if np.max(np.abs(run() - calls.vol)) <= smiles.FIT_ERROR), None)
