"""Our side of the work. Every call goes through the public API, and builds and checks its inputs."""

import numpy as np

from bench.speed.americans.rows import Vanillas
from bench.speed.ladders import Call
from pricing import Asian, Auto, ExerciseBoundary, MonteCarlo, Pde, implied_vol
from pricing.kernels.rows import Floats

GREEKS = ("price", "delta", "gamma", "theta", "vega", "rho")  # rho moves every rate, and holds the yield


def prices(rows: Vanillas, tolerance: float = 1e-6) -> Call:
    engine = ExerciseBoundary(tolerance=tolerance)
    return lambda: engine.price(rows.trade(), rows.market()).price


def one_by_one(rows: Vanillas, tolerance: float = 1e-6) -> Call:
    engine, each = Auto(tolerance=tolerance), rows.each()
    return lambda: np.array([engine.price(row.trade(), row.market()).price for row in each])


def greeks(rows: Vanillas, tolerance: float = 1e-6) -> Call:
    """A column for each of GREEKS."""
    engine = ExerciseBoundary(tolerance=tolerance)

    def run() -> Floats:
        found = engine.greeks(rows.trade(), rows.market())
        rho = found.rho_repo + found.rho_collateral
        return np.array([found.price, found.delta, found.gamma, found.theta, found.vega, rho]).T

    return run


def quotes(rows: Vanillas) -> Floats:
    """What every library is given to invert."""
    return prices(rows, 1e-8)()


def vols(rows: Vanillas, tolerance: float = 1e-6) -> Call:
    quoted = quotes(rows)
    return lambda: implied_vol(quoted, rows.trade(), rows.market(), tolerance=tolerance).vol


def with_cash(rows: Vanillas, product: type, steps: int) -> Call:
    engine = Pde(steps=steps)
    return lambda: engine.price(rows.trade(product), rows.paying_market()).price


def asians_with_cash(rows: Vanillas, paths: int) -> Call:
    engine = MonteCarlo(paths=paths)
    return lambda: engine.price(rows.trade(Asian), rows.paying_market()).price
