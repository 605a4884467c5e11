"""QuantLib prices one trade a call. It is timed on the first rows of a job, and scaled to all."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import QuantLib as ql

from bench.speed import smiles
from bench.speed.americans.peers.quantlib import TODAY, repricing
from bench.speed.dynamics.rows import Options, Quoted
from bench.speed.ladders import Call, Ladder, Rung, by_work
from bench.speed.smiles import SPOT

Engine = Callable[[Any], Any]  # from a model, or a process

_MOST_ROWS = 1_000
_NODES = (12, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96, 128, 192)
_FORMULAS = ("Gatheral", "OptimalCV", "AngledContour")
_STEPS, _PATHS = (4, 8, 16, 32, 64), tuple(2**power - 1 for power in range(8, 17))
_IN_ITS_ORDER = ("theta", "kappa", "xi", "rho", "v0")


def _no_rate() -> Any:
    ql.Settings.instance().evaluationDate = TODAY
    return ql.YieldTermStructureHandle(ql.FlatForward(TODAY, 0.0, ql.Actual365Fixed()))


def _heston(v0: float, kappa: float, theta: float, xi: float, rho: float) -> Any:
    """Its paths take Andersen's quadratic-exponential step."""
    return ql.HestonProcess(_no_rate(), _no_rate(), ql.makeQuoteHandle(SPOT), v0, kappa, theta, xi, rho)


def _option(row: Any, engine: Any) -> Any:
    payoff = ql.PlainVanillaPayoff(int(row.sign), row.strike)
    option = ql.VanillaOption(payoff, ql.EuropeanExercise(TODAY + int(row.days)))
    option.setPricingEngine(engine)
    return option


def by_formula(rows: Options, engine: Engine, most_rows: int = _MOST_ROWS) -> Call:
    each = rows.first(most_rows).each()
    return repricing([_option(row, engine(ql.HestonModel(_heston(**row.terms)))) for row in each])


def _analytic(formula: str, integration: Any) -> Engine:
    return lambda model: ql.AnalyticHestonEngine(model, getattr(ql.AnalyticHestonEngine, formula), integration, 1e-14)


def adaptive() -> Engine:
    return _analytic("Gatheral", ql.FourierIntegration.gaussLobatto(1e-13, 1e-14, 1_000_000))


def _on_nodes(formula: str, nodes: int) -> tuple[str, Engine]:
    integration = ql.FourierIntegration.gaussLaguerre(nodes)
    return f"AnalyticHestonEngine, {formula}, {nodes} Laguerre nodes", _analytic(formula, integration)


def formulas(job: Callable[..., Call] = by_formula) -> Iterator[Ladder]:
    ladders = [[_on_nodes(formula, nodes) for nodes in _NODES] for formula in _FORMULAS]
    ladders.append([("ExponentialFittingHestonEngine", ql.ExponentialFittingHestonEngine)])
    ladders.append(
        [(f"COSHestonEngine, {n} terms", functools.partial(_cosines, terms=n)) for n in (100, 200, 400, 800)]
    )
    for ladder in ladders:
        yield [Rung(setting, functools.partial(job, engine=engine)) for setting, engine in ladder]


def _cosines(model: Any, terms: int) -> Any:
    return ql.COSHestonEngine(model, 16, terms)


def _relinking(rows: Options, engine: Engine) -> Call:
    each = rows.each()
    model = ql.HestonModel(_heston(**each[0].terms))
    shared = engine(model)

    def price(row: Options) -> float:
        model.setParams([row.terms[name] for name in _IN_ITS_ORDER])
        return _option(row, shared).NPV()

    return lambda: np.array([price(row) for row in each])


def one_by_one() -> Iterator[Ladder]:
    return formulas(_relinking)


def calibration(quotes: Quoted, engine: Engine, tolerance: float) -> Call:
    """From the variances at the money of the first and the last expiry. Its errors are in vol, as ours are."""
    rows, rate, in_vol = quotes.options, _no_rate(), ql.BlackCalibrationHelper.ImpliedVolError
    order = np.argsort(np.abs(rows.strike - SPOT), kind="stable")
    v0, theta = (quotes.vols[order][rows.days[order] == days][0] ** 2 for days in (rows.days.min(), rows.days.max()))
    model = ql.HestonModel(_heston(v0, 2.0, theta, 1.0, -0.5))
    start, shared, helpers = ql.Array(list(model.params())), engine(model), []
    for row, vol in zip(rows.each(), quotes.vols.tolist(), strict=True):
        when = ql.Period(int(row.days), ql.Days), ql.NullCalendar()
        helpers.append(ql.HestonModelHelper(*when, SPOT, row.strike, ql.makeQuoteHandle(vol), rate, rate, in_vol))
        helpers[-1].setPricingEngine(shared)

    def run() -> dict[str, float]:
        model.setParams(start)
        solver = ql.LevenbergMarquardt(1e-8, tolerance, tolerance)
        model.calibrate(helpers, solver, ql.EndCriteria(1_000, 40, tolerance, tolerance, tolerance))
        return dict(zip(_IN_ITS_ORDER, model.params(), strict=True))

    return run


def best_fit(quotes: Quoted) -> dict[str, float]:
    return calibration(quotes, ql.ExponentialFittingHestonEngine, 1e-8)()


def _least_squares(formula: str, nodes: int, tolerance: float) -> Rung:
    setting, engine = _on_nodes(formula, nodes)
    job = functools.partial(calibration, engine=engine, tolerance=tolerance)
    return Rung(f"Levenberg-Marquardt to {tolerance:g}, on {setting}", job)


def tuned_calibrations() -> Iterator[Ladder]:
    """Each formula's fewest nodes and loosest stop that still come to the least sum, which a user could not know."""
    for formula in _FORMULAS:
        yield (_least_squares(formula, nodes, stop) for nodes in (12, 16, 24, 32, 48, 64, 128) for stop in (1e-2, 1e-4))


def usual_calibration() -> Iterator[Ladder]:
    yield [_least_squares("OptimalCV", 64, 1e-8)]


def _simulations(name: str, job: Callable[[Options, int, int], Call]) -> Iterator[Ladder]:
    """Richardson's extrapolation, which we use too, takes the same points at half the steps."""

    def extrapolated(rows: Options, steps: int, paths: int) -> Call:
        fine, coarse = job(rows, steps, paths), job(rows, steps // 2, paths)
        return lambda: 2 * fine() - coarse()

    yield by_work(name + ", {steps} steps and half as many, {paths:,} antithetic pairs", extrapolated, _STEPS, _PATHS)
    yield by_work(name + ", {steps} steps, {paths:,} antithetic pairs", job, _STEPS, _PATHS)


def _on_heston_paths(rows: Options, steps: int, paths: int) -> Call:
    settings = {"timeSteps": steps, "antitheticVariate": True, "requiredSamples": paths, "seed": 1}
    engines = (ql.MCEuropeanHestonEngine(_heston(**row.terms), "lowdiscrepancy", **settings) for row in rows.each())
    return repricing(list(map(_option, rows.each(), engines)))


def heston_paths() -> Iterator[Ladder]:
    return _simulations("MCEuropeanHestonEngine on Sobol points", _on_heston_paths)


@functools.cache
def _local_vol() -> Any:
    """A table is its quickest local vol. This one is worked out from the formula that made the quotes."""
    times, strikes = 2.1 * np.linspace(0.03, 1, 100) ** 2, SPOT * np.exp(0.1 * np.sinh(np.linspace(-3.8, 3.2, 201)))
    table = ql.Matrix(smiles.true_local_vols(times, strikes[:, None]).tolist())
    local = ql.FixedLocalVolSurface(TODAY, times.tolist(), strikes.tolist(), table, ql.Actual365Fixed())
    local.enableExtrapolation()
    unread = ql.BlackVarianceCurve(TODAY, [TODAY + 1_000], [0.2], ql.Actual365Fixed())
    vols = ql.BlackVolTermStructureHandle(unread), ql.LocalVolTermStructureHandle(local)
    return ql.GeneralizedBlackScholesProcess(ql.makeQuoteHandle(SPOT), _no_rate(), _no_rate(), *vols)


def _on_local_vol_paths(rows: Options, steps: int, paths: int) -> Call:
    settings = {"timeSteps": steps, "antitheticVariate": True, "requiredSamples": paths, "seed": 1}
    engine = ql.MCEuropeanEngine(_local_vol(), "lowdiscrepancy", brownianBridge=True, **settings)
    return repricing([_option(row, engine) for row in rows.each()])


def local_vol_paths() -> Iterator[Ladder]:
    return _simulations("MCEuropeanEngine on Sobol points and a bridge", _on_local_vol_paths)
