"""Each side's error, against values that neither side's raced settings give."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bench.speed import smiles
from bench.speed.duels import Judge
from bench.speed.dynamics import rows as drawn
from bench.speed.dynamics.peers import hybrid, quantlib
from bench.speed.dynamics.rows import STRIKES_IN_A_SMILE, Options, Quoted
from pricing import implied_vol
from pricing.kernels.rows import Floats

_POINTS = 100  # of vol, in 1.00


@functools.lru_cache(maxsize=8)
def heston_prices(rows: Options) -> Floats:
    """Good to 1e-13 of strike."""
    return quantlib.by_formula(rows, quantlib.adaptive(), len(rows))()


def ssvi_prices(rows: Options) -> Floats:
    expiry = rows.days / 365
    return hybrid.black(smiles.SPOT, rows.strike, smiles.true_vols(expiry, rows.strike) ** 2 * expiry, rows.sign)


@functools.lru_cache(maxsize=8)
def rough_prices(rows: Options, steps: int = 256, pairs: int = 2**15) -> Floats:
    """Good to about 4e-5 of strike."""
    return hybrid.at_its_finest(rows, steps, pairs)


def vols(prices: Floats, rows: Options) -> Floats:
    return implied_vol(prices, rows.trade(), drawn.market()).vol


def _on_prices(against: str, draw: Any, judged: int, exact: Callable[[Options], Floats]) -> Judge:
    return Judge(f"RMSE over strike, against {against}", draw, judged, lambda x, rows: (x - exact(rows)) / rows.strike)


_ADAPTIVE = "QuantLib's adaptive integration to 1e-13"
HESTONS = _on_prices(_ADAPTIVE, drawn.own_hestons, 1_000, heston_prices)
HESTON_SURFACE = _on_prices(_ADAPTIVE, drawn.heston_surface, 1_000, heston_prices)
HESTON_PATHS = HESTONS._replace(judged=16)
LOCAL_VOL = _on_prices("Black's formula at the quoted vols", drawn.on_ssvi, 16, ssvi_prices)
ROUGH = _on_prices(
    "the NumPy scheme on 65,536 other paths, extrapolated from 256 steps",
    drawn.rough_smiles,
    8 * STRIKES_IN_A_SMILE,
    rough_prices,
)


def _on_fit(meaning: str, quotes: Callable[[], Quoted], count: int, prices: Callable[[Options], Floats]) -> Judge:
    """An answer is the fitted terms."""

    def gaps(terms: dict[str, float], quoted: Quoted) -> Floats:
        rows = replace(quoted.options, terms=terms)
        return _POINTS * (vols(prices(rows), rows) - quoted.vols)

    return Judge(meaning, lambda _: quotes(), count, gaps)


def heston_fit(quotes: Quoted) -> Judge:
    meaning = f"the sum of squared misses in vol points, at the fitted terms, by {_ADAPTIVE}"
    judge = _on_fit(meaning, lambda: quotes, len(quotes.vols), heston_prices)
    return judge._replace(summary=lambda gaps: np.sum(gaps**2))


_repriced = functools.partial(rough_prices.__wrapped__, steps=128, pairs=2**13)


@functools.cache
def _rough_quotes() -> Quoted:
    rows = drawn.rough_grid()
    return Quoted(rows, vols(_repriced(rows), rows))


ROUGH_FIT = _on_fit(
    "RMSE in vol points, when the NumPy scheme that made the quotes reprices them at the fitted terms, on its draws",
    _rough_quotes,
    len(drawn.rough_grid()),
    _repriced,
)
