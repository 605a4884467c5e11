"""`calibrate`, which joins quotes, a pricer's Smile and the solver."""

import functools
from dataclasses import replace
from time import perf_counter
from typing import Any

from pricing.calibration.outcome import Calibration
from pricing.calibration.quotes import Quotes, out_of_the_money, quotes_of, vols_by
from pricing.calibration.searches import SEARCHES
from pricing.calibration.smile import BumpedSmile, FourierSmile, Smile
from pricing.calibration.solver import Solver
from pricing.dynamics.heston import Heston
from pricing.engines.auto import Auto
from pricing.engines.executor import HERE, Runner
from pricing.engines.fourier import Fourier
from pricing.engines.monte_carlo import MonteCarlo
from pricing.market.market import Market
from pricing.market.term_structures import VolSurface
from pricing.results import ImpliedVols, brief

_SIMULATION = MonteCarlo(paths=2**14, sobol=True)


def calibrate(
    dynamics: type, surface: VolSurface, market: Market, pricer: Any = None, runner: Runner = HERE
) -> Calibration:
    """Fits the class `Heston` or `RoughBergomi` to a surface's quotes, by least squares in vol. It needs no guess.

    Quotes count alike; but where they have bids and asks, one whose spread is over a vol point counts for less. The
    market gives the forwards, and needs no vol. `pricer` may be a network. By default it is `Fourier` for Heston, and
    for rough Bergomi a simulation, whose batches run where `runner` says.

    >>> vols = [0.292, 0.245, 0.193, 0.156, 0.253, 0.219, 0.187, 0.159]
    >>> surface = VolSurface(expiries=[0.25] * 4 + [1] * 4, strikes=[80, 90, 100, 110] * 2, vols=vols)
    >>> found = calibrate(Heston, surface, Market(spot=100, repo=0.03, collateral=0.03, funding=0.03))
    >>> round(found.model.rho, 1), found.rmse < 0.002
    (-0.7, True)
    """
    _check(dynamics, pricer)
    quotes = quotes_of(surface, market)
    solver = Solver(smile := _smile(dynamics, quotes, market, pricer, runner), quotes)
    solution = solver.best_of(SEARCHES[dynamics].starts(quotes))
    reprice = functools.partial(_reference_vols, quotes, market, runner) if hasattr(pricer, "smile") else None
    seconds = perf_counter() - solver.started
    return Calibration(
        dynamics, smile.ranges, quotes, solution, seconds=seconds, evaluations=solver.evaluations, reprice=reprice
    )


def _check(dynamics: Any, pricer: Any) -> None:
    if type(dynamics) in SEARCHES:
        raise ValueError(f"calibrate takes the class {type(dynamics).__name__} itself, and needs no starting guess")
    if not (isinstance(dynamics, type) and dynamics in SEARCHES):
        given = dynamics.__name__ if isinstance(dynamics, type) else brief(dynamics)
        hint = "; LocalVol(surface) has no parameters, and needs no calibration" * given.startswith("LocalVol")
        raise ValueError(f"calibrate fits the class Heston or RoughBergomi, not {given}{hint}")
    if pricer is not None and (isinstance(pricer, type) or not (hasattr(pricer, "smile") or hasattr(pricer, "price"))):
        raise ValueError(f"pricer must be an engine or a network, such as models.load gives, but it is {brief(pricer)}")


def _smile(dynamics: type, quotes: Quotes, market: Market, pricer: Any, runner: Runner) -> Smile:
    ranges, points = SEARCHES[dynamics].ranges, (quotes.expiries, quotes.log_moneyness)
    if hasattr(pricer, "smile"):
        return pricer.smile(dynamics, *points)
    if dynamics is Heston and (pricer is None or type(pricer) is Fourier):
        return FourierSmile(ranges, *points)
    pricer = _SIMULATION if pricer is None else pricer
    price = functools.partial(pricer.price, runner=runner) if isinstance(pricer, MonteCarlo | Auto) else pricer.price
    return BumpedSmile(ranges, dynamics, price, market, *points)


def _reference_vols(quotes: Quotes, market: Market, runner: Runner, model: Any) -> ImpliedVols:
    trade = out_of_the_money(quotes.expiries, quotes.strikes, quotes.log_moneyness)
    return vols_by(functools.partial(Auto().price, runner=runner), trade, replace(market, vol=model))
