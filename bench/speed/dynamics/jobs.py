"""Our side of the work. Every call goes through the public API, and builds and checks its inputs."""

from typing import Any

import numpy as np

import models
from bench.speed.dynamics.rows import Options, Quoted, market, ssvi_surface
from bench.speed.ladders import Call
from pricing import Auto, Fourier, Heston, LocalVol, MonteCarlo, RoughBergomi, VolSurface, calibrate

SIMULATION = "MonteCarlo(sobol=True, steps={steps}, paths={paths})"


def hestons(rows: Options, pricer: Any = None) -> Call:
    pricer = pricer or Fourier()
    return lambda: pricer.price(rows.trade(), market(Heston(**rows.terms))).price


def hestons_one_by_one(rows: Options) -> Call:
    calls = [hestons(row, Auto()) for row in rows.each()]
    return lambda: np.array([call() for call in calls])


def heston_paths(rows: Options, steps: int, paths: int) -> Call:
    return hestons(rows, MonteCarlo(paths=paths, steps=steps, sobol=True))


def local_vol_paths(rows: Options, steps: int, paths: int) -> Call:
    engine, dynamics = MonteCarlo(paths=paths, steps=steps, sobol=True), LocalVol(ssvi_surface())
    return lambda: engine.price(rows.trade(), market(dynamics)).price


def rough_paths(rows: Options, steps: int, paths: int) -> Call:
    """Each smile has its own seed, so that their errors are independent."""
    smiles = [(s, MonteCarlo(paths=paths, steps=steps, sobol=True, seed=i)) for i, s in enumerate(rows.by_smile())]
    return lambda: np.concatenate([by.price(s.trade(), market(RoughBergomi(**s.terms))).price for s, by in smiles])


def calibration(quotes: Quoted, dynamics: Any, pricer: Any = None) -> Call:
    """Gives the fitted terms."""

    def run() -> dict[str, float]:
        surface = VolSurface(expiries=quotes.options.days / 365, strikes=quotes.options.strike, vols=quotes.vols)
        return calibrate(dynamics, surface, market(), pricer=pricer).model.given()

    return run


def network_calibration(quotes: Quoted) -> Call:
    return calibration(quotes, RoughBergomi, models.load("rough-bergomi"))
