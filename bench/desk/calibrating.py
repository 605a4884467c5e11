"""Calibrates a dynamics to quotes as they were read, and keeps all that a report or a later mark needs."""

from typing import Any

import msgspec
import numpy as np
import pandas as pd

import models
from bench.files.calibrations import CALIBRATED, CalibrationRecord, Expiry, FittedQuote, Parameter, dynamics_named
from bench.files.quotes import Quotes
from bench.files.source import Mask
from pricing import FittedSurface, Market, MonteCarlo, RoughBergomi, Runner, calibrate
from pricing.calibration.outcome import Calibration
from pricing.calibration.quotes import quotes_of
from pricing.dynamics.names import name_of
from pricing.engines.executor import HERE

FOURIER, SIMULATION = "fourier", "monte-carlo"

_PER_QUOTE = ("expiries", "strikes", "vols", "bid_vols", "ask_vols")


def calibrate_quotes(
    quotes: FittedSurface, dynamics: Any, *, pricer: Any = None, runner: Runner = HERE
) -> CalibrationRecord:
    """Fits "heston" or "rough-bergomi" to what `read_quotes` gives, on its own forwards. It is `bench calibrate`.

    `pricer` is an engine, a network, or the name of either. Rough Bergomi's default is the shipped network, and
    "monte-carlo" is its simulation. Quotes outside a network's domain are set aside, and counted in `.set_aside`.
    The result has `.model`, for a Market's `vol`; `.rmse`, in vol; `.converged`; `.parameters`; and `.save(path)`.

    >>> grid = "expiry,80%,90%,100%,110%\\n3M,29.2%,24.5%,19.3%,15.6%\\n1Y,25.3%,21.9%,18.7%,15.9%\\n"
    >>> _ = open("quotes.csv", "w").write(grid)
    >>> found = calibrate_quotes(read_quotes("quotes.csv", spot=100, repo=0.03), "heston")
    >>> found.converged, found.rmse < 0.002, found.model.rho < 0
    (True, True, True)
    """
    kind: Any = CALIBRATED.get(dynamics_named(dynamics) or "") if isinstance(dynamics, str) else dynamics
    if kind not in CALIBRATED.values():
        raise ValueError(f"the dynamics to calibrate must be {' or '.join(CALIBRATED)}, not {dynamics!r}")
    if not isinstance(quotes, FittedSurface):
        raise ValueError(f"quotes must be a FittedSurface, as read_quotes gives, but it is a {type(quotes).__name__}")
    label, engine = _pricer(kind, pricer)
    carry: dict[str, Any] = {name: getattr(quotes, name) for name in ("spot", "dividend", "dividends")}
    carry["repo"] = quotes.repo or 0.0
    market = Market(**carry, collateral=0.0, funding=0.0)  # no vol depends on the discount
    inside = np.ones(len(quotes.vols), bool)
    if hasattr(engine, "covers"):
        inside = engine.covers(quotes.expiries, quotes_of(quotes, market).log_moneyness)
    if not inside.any():
        raise ValueError(f"none of the {inside.size:,} quotes is in the domain of {label}; say --pricer {SIMULATION}")
    kept = {name: line[inside] for name in _PER_QUOTE if (line := getattr(quotes, name)) is not None}
    found = calibrate(kind, FittedSurface(**kept, **carry), market, pricer=engine, runner=runner)
    rows = found.to_frame().assign(**{name[:-1]: kept[name] for name in kept.keys() & {"bid_vols", "ask_vols"}})
    return CalibrationRecord(
        format="piterbarg-bench calibration",
        version=1,
        dynamics=name_of(kind),
        **_about(quotes),
        pricer=label,
        **{name: getattr(found, name) for name in ("converged", "rmse", "reference_rmse", "gap")},
        seconds=found.seconds,
        evaluations=found.evaluations,
        parameters=_structs(found.parameters().rename_axis("name").reset_index(), Parameter),
        expiries=_structs(_by_expiry(quotes, inside, found), Expiry),
        quotes=_structs(rows, FittedQuote),
    )


def _pricer(kind: Any, given: Any) -> tuple[str, Any]:
    """Its name, and what `calibrate` takes for it."""
    if given in (None, "auto"):
        given = name_of(kind) if kind is RoughBergomi else FOURIER
    if given == (SIMULATION if kind is RoughBergomi else FOURIER):
        return given, None
    if isinstance(given, MonteCarlo):
        return SIMULATION, given
    if given in (FOURIER, SIMULATION):
        raise ValueError(f"{name_of(kind)} is not calibrated by {given}; leave --pricer out")
    return (type(given).__name__, given) if hasattr(given, "price") else (f"the network {given}", models.load(given))


def _about(quotes: FittedSurface) -> dict[str, Any]:
    cash = [] if quotes.dividends is None else np.array([quotes.dividends.times, quotes.dividends.amounts]).T.tolist()
    about: dict[str, Any] = {"spot": quotes.spot, "cash": list(map(tuple, cash))}
    if not isinstance(quotes, Quotes):
        return about | {"source": "the surface", "underlyings": [], "date": None, "carry": "given"}
    about |= {"source": quotes.name, "underlyings": sorted(quotes.underlyings), "date": quotes.date}
    return about | {"spot": quotes.spot if quotes.has_spot else None, "carry": quotes.carry}


def _by_expiry(quotes: FittedSurface, inside: Mask, found: Calibration) -> pd.DataFrame:
    counts = pd.DataFrame({"expiry": quotes.expiries, "fitted": inside, "set_aside": ~inside}).groupby("expiry").sum()
    return counts.assign(forward=quotes.forward(counts.index.to_numpy())).join(found.by_expiry()).reset_index()


def _structs(frame: pd.DataFrame, shape: Any) -> Any:
    """What is not finite becomes None, as it will be once it has been saved."""
    known = frame.replace([np.inf, -np.inf], np.nan).astype(object)
    return msgspec.convert(known.where(known.notna(), None).to_dict("records"), list[shape])
