"""The options and quotes that are timed, as plain arrays that any library can take."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench.speed import smiles
from bench.speed.smiles import SPOT
from pricing import European, FittedSurface, Heston, Market, RoughBergomi
from pricing.kernels.rows import Floats

HESTON_RANGES = {"v0": (0.01, 0.25), "kappa": (0.5, 4), "theta": (0.01, 0.25), "xi": (0.1, 1), "rho": (-0.9, 0)}
ROUGH_RANGES = {"variance": (0.01, 0.16), "eta": (0.5, 2.5), "rho": (-0.95, -0.1), "hurst": (0.05, 0.3)}
TRADE_RANGES = {"strike": (70, 130), "days": (36, 730)}
STRIKES_IN_A_SMILE = 11

_QUOTED_DAYS = np.array([37, 110, 219, 329, 438, 548, 657, 730])


@dataclass(frozen=True, eq=False)
class Options:
    """Europeans out of the money, with no rates. Each of the dynamics' `terms` is one number, or one for each row."""

    strike: Floats
    days: Floats  # whole, as QuantLib needs
    terms: dict[str, Any]

    def __len__(self) -> int:
        return len(self.strike)

    def take(self, rows: Any) -> "Options":
        terms = {name: value[rows] if np.ndim(value) else value for name, value in self.terms.items()}
        return Options(self.strike[rows], self.days[rows], terms)

    def first(self, count: int) -> "Options":
        return self.take(slice(count))

    def each(self) -> list["Options"]:
        """Every row alone, in plain numbers."""
        table = np.array(np.broadcast_arrays(self.strike, self.days, *self.terms.values())).T.tolist()
        return [Options(strike, days, dict(zip(self.terms, rest, strict=True))) for strike, days, *rest in table]

    def by_smile(self) -> list["Options"]:
        """Each run of strikes, with its expiry and terms as plain numbers."""
        runs = (self.take(slice(i, i + STRIKES_IN_A_SMILE)) for i in range(0, len(self), STRIKES_IN_A_SMILE))
        return [replace(run.each()[0], strike=run.strike) for run in runs]

    @functools.cached_property
    def sign(self) -> Any:
        return np.where(self.strike < SPOT, -1, 1)

    @functools.cached_property
    def kind(self) -> Any:
        words = np.where(self.sign > 0, "call", "put")
        return words if words.ndim else words.item()

    def trade(self) -> European:
        return European(strike=self.strike, expiry=self.days / 365, kind=self.kind, csa="full")


@dataclass(frozen=True, eq=False)
class Quoted:
    """What a dynamics is calibrated to."""

    options: Options
    vols: Floats

    @classmethod
    def of(cls, surface: FittedSurface) -> "Quoted":
        """On whole days, and with each strike moved so that its forward is SPOT."""
        strike = SPOT * surface.strikes / surface.forward(surface.expiries)
        return cls(Options(strike, np.maximum(np.round(365 * surface.expiries), 1), {}), surface.vols)


def market(vol: Any = None) -> Market:
    return Market(spot=SPOT, vol=vol, repo=0.0, collateral=0.0, funding=0.0)


def _drawn(ranges: dict[str, Any], count: int) -> dict[str, Floats]:
    """A shorter draw is the start of a longer one."""
    lows, highs = zip(*ranges.values(), strict=True)
    return dict(
        zip(ranges, np.random.default_rng(2027).uniform(lows, highs, (count, len(ranges))).T.copy(), strict=True)
    )


@functools.cache
def own_hestons(count: int) -> Options:
    terms = _drawn(TRADE_RANGES | HESTON_RANGES, count)
    return Options(terms.pop("strike"), terms.pop("days").round(), terms)


@functools.cache
def heston_surface(count: int) -> Options:
    """The first rows of 10 expiries by 100 strikes."""
    days, strike = np.meshgrid(
        np.geomspace(*TRADE_RANGES["days"], 10).round(), np.linspace(70, 130, 100), indexing="ij"
    )
    model = Heston(v0=0.03, kappa=1.5, theta=0.05, xi=0.6, rho=-0.7)
    return Options(strike.ravel(), days.ravel(), model.given()).first(count)


def _grid(deviations: Floats, days: Floats, vol: float = 0.22) -> tuple[Floats, Floats]:
    """Strikes and days, one expiry after another."""
    strike = SPOT * np.exp(vol * np.sqrt(days[:, None] / 365) * deviations)
    return strike.ravel(), np.repeat(days, len(deviations)).astype(float)


@functools.cache
def _ssvi_quotes() -> Options:
    return Options(*_grid(np.linspace(-4, 2.5, 27), np.append([7, 18], _QUOTED_DAYS)), {})


@functools.cache
def ssvi_surface() -> FittedSurface:
    expiry, strike = _ssvi_quotes().days / 365, _ssvi_quotes().strike
    return FittedSurface(expiries=expiry, strikes=strike, vols=smiles.true_vols(expiry, strike), spot=SPOT, repo=0.0)


@functools.cache
def on_ssvi(count: int) -> Options:
    """Among its quotes, so that the fit is not judged with the paths."""
    quotes = _ssvi_quotes()
    is_usual = (quotes.days >= _QUOTED_DAYS[0]) & (
        np.abs(np.log(quotes.strike / SPOT)) < 0.3 * np.sqrt(quotes.days / 365)
    )
    return quotes.take(np.random.default_rng(2027).permutation(np.flatnonzero(is_usual))[:count])


@functools.cache
def rough_smiles(count: int) -> Options:
    terms = _drawn({"days": TRADE_RANGES["days"]} | ROUGH_RANGES, -(-count // STRIKES_IN_A_SMILE))
    strike, days = _grid(np.linspace(-1.5, 1, STRIKES_IN_A_SMILE), terms.pop("days").round())
    return Options(strike, days, {name: np.repeat(line, STRIKES_IN_A_SMILE) for name, line in terms.items()}).first(
        count
    )


def rough_grid() -> Options:
    """11 strikes by 8 expiries."""
    model = RoughBergomi(variance=0.05, eta=1.9, rho=-0.75, hurst=0.1)
    return Options(*_grid(np.linspace(-2, 1.2, STRIKES_IN_A_SMILE), _QUOTED_DAYS), model.given())
