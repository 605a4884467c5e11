"""Our side of the work. Every call goes through the public API, and builds and checks its inputs."""

import functools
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


def _simulated(parts: list[tuple[Options, Any]], **settings: Any) -> Call:
    """Each part has its own dynamics and seed. Rows that share their draws share their luck, which must not decide."""
    engines = [MonteCarlo(sobol=True, seed=seed, **settings) for seed in range(len(parts))]
    return lambda: np.concatenate(
        [by.price(rows.trade(), market(made())).price for by, (rows, made) in zip(engines, parts, strict=True)]
    )


def _quarters(rows: Options) -> list[Options]:
    return [rows.take(part) for part in np.array_split(np.arange(len(rows)), min(len(rows), 4))]


def heston_paths(rows: Options, steps: int, paths: int) -> Call:
    parts = [(part, functools.partial(Heston, **part.terms)) for part in _quarters(rows)]
    return _simulated(parts, steps=steps, paths=paths, antithetic=True)


def local_vol_paths(rows: Options, steps: int, paths: int) -> Call:
    parts = [(part, functools.partial(LocalVol, ssvi_surface())) for part in _quarters(rows)]
    return _simulated(parts, steps=steps, paths=paths)


def rough_paths(rows: Options, steps: int, paths: int) -> Call:
    parts = [(smile, functools.partial(RoughBergomi, **smile.terms)) for smile in rows.by_smile()]
    return _simulated(parts, steps=steps, paths=paths)


def calibration(quotes: Quoted, dynamics: Any, pricer: Any = None) -> Call:
    """Gives the fitted terms."""

    def run() -> dict[str, float]:
        surface = VolSurface(expiries=quotes.options.days / 365, strikes=quotes.options.strike, vols=quotes.vols)
        return calibrate(dynamics, surface, market(), pricer=pricer).model.given()

    return run


def network_calibration(quotes: Quoted) -> Call:
    return calibration(quotes, RoughBergomi, models.load("rough-bergomi"))
