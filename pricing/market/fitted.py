"""A surface that allows no arbitrage."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pricing.inputs.fields import Column, Field, as_numbers, check_limits, read_only
from pricing.kernels.rows import LIMITS, Floats
from pricing.market.dividends import Dividends
from pricing.market.kernels.smiles import density_terms, fitted_vols
from pricing.market.rates import combined, log_growth
from pricing.market.term_structures import Curve, VolSurface, look_up

MOST_EXPIRIES = 5_000
_MET_WITHIN = 1e-4  # of a vol that has no spread
FITTED_VOLS = (1e-4, 100.0)
_LEAST_LEFT = 1e-6  # of spot, where the dividends would take it all
_JUST_BEFORE = 1 - 1e-12
_FOREVER = 1e4  # years past the last expiry, to a smile that stands for all later times


def one_value(name: str, value: Any) -> Any:
    """A spot, or a rate that may be a Curve."""
    if name != "spot" and isinstance(value, Curve):
        return value
    if np.ndim(number := as_numbers(name, value)):
        raise ValueError(f"a surface has one {name}, but {np.size(number)} are given")
    check_limits(name, number, LIMITS[name])
    return number


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FittedSurface(VolSurface):
    """Smooth vols, as near the quotes as they can be with no butterfly or calendar arbitrage at any strike or date.

    The quotes are given as for a VolSurface, and it goes wherever one goes. With `bid_vols` and `ask_vols` it aims
    inside them, and sets stale quotes aside. It is free of arbitrage at the forwards of `spot`, `repo` and `dividend`,
    each one number or a Curve. With no repo, it takes both rates from any Market that it is in, and on its own a repo
    of 0. The fit is made at the first lookup. Cash `dividends` lower the forwards; the vols are then spot's own, and
    are held to the same conditions, which rule out arbitrage only as far as the drops are small beside spot.

    >>> surface = FittedSurface(expiries=[1, 1, 1], strikes=[90, 100, 110], vols=[0.24, 0.2, 0.18], spot=100)
    >>> surface.vol(expiry=1, strike=[90, 95, 100]).round(3).tolist()
    [0.24, 0.218, 0.2]
    """

    spot: float
    repo: float | Curve | None = None
    dividend: float | Curve = 0.0
    bid_vols: Field = None
    ask_vols: Field = None
    dividends: Dividends | None = None

    def __post_init__(self) -> None:
        given = [np.ravel(as_numbers(name, getattr(self, name))) for name in ("expiries", "strikes", "vols")]
        super().__post_init__()
        check_limits("strikes", given[1], LIMITS["spot"])
        check_limits("vols", given[2], FITTED_VOLS)
        for name in ("spot", "dividend") if self.repo is None else ("spot", "repo", "dividend"):
            self.__dict__[name] = one_value(name, getattr(self, name))
        if not isinstance(self.dividends, Dividends | None):
            raise ValueError(f"dividends must be Dividends(times=, amounts=), but it is {self.dividends!r}")
        if (self.bid_vols is None) != (self.ask_vols is None):
            raise ValueError("bid_vols and ask_vols go together")
        if self.bid_vols is not None:
            self._keep_spreads(*given)

    def _keep_spreads(self, expiries: Floats, strikes: Floats, vols: Floats) -> None:
        order = np.unique(expiries + 1j * strikes, return_index=True)[1]
        for name, side, sign in (("bid_vols", "above", 1), ("ask_vols", "below", -1)):
            line = np.ravel(as_numbers(name, getattr(self, name)))
            if line.size != vols.size:
                raise ValueError(f"{name} has {line.size} entries, but vols has {vols.size}")
            check_limits(name, line, LIMITS["vol"])
            for row in np.flatnonzero(sign * (line - vols) > 0)[:1]:
                raise ValueError(f"{name} is {side} vols in row {row}: {line[row]:g} against {vols[row]:g}")
            self.__dict__[name] = read_only(line[order])

    def under(self, repo: Any, dividend: Any) -> VolSurface:
        if self.repo is not None or np.ndim(repo) or np.ndim(dividend):
            return self
        last = self.__dict__.get("_last")
        if last is None or (last.repo, last.dividend) != (repo, dividend):
            last = self.__dict__["_last"] = replace(self, repo=repo, dividend=dividend)
        return last

    @property
    def _sides(self) -> tuple[Floats, Floats]:
        return (self.vols, self.vols) if self.bid_vols is None else (self.bid_vols, self.ask_vols)

    @functools.cached_property
    def _fit(self) -> tuple[Floats, Any, Floats]:
        """The smiles' times from 0 to far ahead, their pieces, and each piece's cubic."""
        from pricing.market.smiles.fit import fit  # SciPy and the solver are slow to import
        from pricing.market.smiles.targets import Targets

        times, smile = np.unique(self.expiries, return_inverse=True)
        if len(times) > MOST_EXPIRIES:
            raise ValueError(f"a fit takes at most {MOST_EXPIRIES:,} expiries, but there are {len(times):,}")
        variances = (vols**2 * self.expiries for vols in (self.vols, *self._sides))
        targets = Targets(times, smile, self._log_moneyness(self.expiries, self.strikes), *variances)
        splines, coefficients = fit(targets, _FOREVER / times[-1])
        return np.concatenate([[0.0], times, [times[-1] + _FOREVER]]), splines.pieces, splines.cubics(coefficients)

    @functools.cached_property
    def _tables(self) -> tuple[Any, ...]:
        times, pieces, cubics = self._fit
        starts, _, rates = combined(self.repo or 0.0, self.dividend, -1).segments
        ex_dates = np.empty(0) if self.dividends is None else self.dividends.times
        steps = np.union1d(starts, ex_dates)
        rates, growths = rates[np.searchsorted(starts, steps, side="right") - 1], self._log_growth(steps)
        lines = pieces.padded()
        origins = np.append(pieces.origins[lines[0]], pieces.origins[lines])
        starts = np.where(np.isin(steps, ex_dates), _JUST_BEFORE * steps, steps)
        tables = starts, growths, rates, times, origins, np.append(0 * cubics[lines[0]], cubics[lines])
        return self.spot, *map(read_only, tables)

    def _log_growth(self, expiry: Column) -> Any:
        """ln(forward / spot)."""
        carry = self.repo or 0.0, self.dividend, expiry
        paid = 0.0 if self.dividends is None else self.dividends.spot_value(*carry)
        return log_growth(*carry) + np.log(np.maximum(1 - paid / self.spot, _LEAST_LEFT))

    def _log_moneyness(self, expiry: Column, strike: Column) -> Any:
        return np.log(strike) - np.log(self.spot) - self._log_growth(expiry)

    def vol(self, *, expiry: Field, strike: Field) -> Column:
        """At any expiries and strikes, which broadcast together. NaN where one is negative."""
        return look_up(fitted_vols, self._tables, as_numbers("expiry", expiry), as_numbers("strike", strike))

    def to_frame(self) -> Any:
        """A row for each quote, with its `forward`, its `fitted_vol`, and whether that `met` it.

        A quote is met between its bid and ask; or, if it has no spread, within 0.01 vol points.
        """
        import pandas as pd

        fitted = self.vol(expiry=self.expiries, strike=self.strikes)
        bids, asks = self._sides
        slack = np.where(asks > bids, 0.0, _MET_WITHIN)
        quoted = {"expiry": self.expiries, "strike": self.strikes, "vol": self.vols, "bid_vol": bids, "ask_vol": asks}
        met = (fitted >= bids - slack) & (fitted <= asks + slack)
        return pd.DataFrame(quoted | {"forward": self.forward(self.expiries), "fitted_vol": fitted, "met": met})

    def forward(self, expiry: Field) -> Column:
        """In currency, for an expiry in years."""
        return self.spot * np.exp(self._log_growth(as_numbers("expiry", expiry)))

    def density(self, *, expiry: Field, strike: Field) -> Column:
        """Of the underlying at expiry, per unit of currency: the undiscounted call's second derivative in strike."""
        at = np.broadcast_arrays(as_numbers("expiry", expiry), as_numbers("strike", strike))
        check_limits("expiry", at[0], (1e-12, LIMITS["expiry"][1]))
        check_limits("strike", at[1], LIMITS["spot"])
        time, level = map(np.ravel, at)
        w, slope, bend, _ = self._shape(time, k := self._log_moneyness(time, level))
        flat = np.exp(-((k + w / 2) ** 2) / (2 * w)) / (level * np.sqrt(2 * np.pi * w))
        return (sum(density_terms(k, w, slope, bend)) * flat).reshape(at[0].shape)[()]

    def _shape(self, time: Floats, k: Floats) -> Floats:
        """Total variance, its two derivatives in k = ln(strike / forward), and its rise in a year just before then."""
        from pricing.market.smiles.splines import powers

        times, pieces, cubics = self._fit
        later, ends = np.searchsorted(times, time) - 1, []
        for smile in (np.maximum(later - 1, 0), later):
            piece = pieces.find(smile, k)
            ends.append(np.einsum("pij,pj->ip", powers(k - pieces.origins[piece]), cubics[piece]))
        early = ends[0] * (later > 0)
        rise = (ends[1] - early) / np.diff(times)[later]
        return np.vstack([early + (time - times[later]) * rise, rise[0]])
