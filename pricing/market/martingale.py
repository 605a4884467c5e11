"""Turns spot's own vols into those of a martingale: spot with its cash dividends put back, net of growth.

Dupire's formula holds for that, and a call on spot is a call on it at a strike higher by the dividends so far.
"""

from typing import Any

import numpy as np

from pricing.inputs.fields import Column
from pricing.kernels.rows import Floats
from pricing.market.fitted import FITTED_VOLS, FittedSurface
from pricing.market.rates import log_growth

_DEVIATIONS, _LOWEST = 4.5, -3.0  # how far out a smile is sampled, and the least k
_APART = 0.05  # in ln(time): an ex-date that is nearer to another smile needs none of its own
_ROUNDS = 8


def per_spot(surface: FittedSurface, time: Column) -> Any:
    """What an amount at a time is, as a share of the surface's spot grown to then."""
    return np.exp(-log_growth(surface.repo or 0.0, surface.dividend, time)) / surface.spot


def payments(surface: FittedSurface) -> tuple[Floats, Floats]:
    """The ex-dates, and each dividend as such a share."""
    if surface.dividends is None or not len(dates := surface.dividends.times):
        return np.empty(0), np.empty(0)
    return dates, surface.dividends.amounts * per_spot(surface, dates)


def martingale_surface(surface: FittedSurface) -> FittedSurface:
    """Of a martingale that starts at 1, up to the last expiry. It is fitted to the surface at each smile's knots."""
    (dates, shares), (ends, pieces, _), quotes = payments(surface), surface._fit, []
    times = list(ends[1:-1])
    for date in dates[dates < times[-1]]:
        times += [date] if np.abs(np.log(np.divide(times, date))).min() > _APART else []
    for time in times:
        smile = np.searchsorted(ends[1:], time)
        k = np.unique(pieces.origins[(pieces.smile == smile) | (pieces.smile == smile - (time < ends[smile + 1]))])
        strikes = surface.forward(time) * np.exp(k)
        vols = np.asarray(surface.vol(expiry=time, strike=strikes))
        total = vols * np.sqrt(time)
        kept = (k > _LOWEST) & (np.abs(k) < (_DEVIATIONS + total / 2) * total)
        paid = surface.dividends.count_by(time) if surface.dividends else 0
        weights = np.column_stack([np.tile(shares[:paid], (kept.sum(), 1)), strikes[kept] * per_spot(surface, time)])
        total = _total_vols(weights, np.append(np.minimum(dates[:paid], time), time), vols[kept])
        quotes.append([np.full(len(total), time), weights.sum(axis=1), (total / np.sqrt(time)).clip(*FITTED_VOLS)])
    expiries, strikes, vols = np.hstack(quotes)
    return FittedSurface(expiries=expiries, strikes=strikes, vols=vols, spot=1.0)


def _total_vols(weights: Floats, times: Floats, vols: Floats) -> Floats:
    """Each row of `weights` has the dividends and then the strike, which fall due at the `times`.

    With the share as numeraire, a call is a put on their sum, each term of which is lognormal. That is priced given the
    one normal that best explains the sum where it is at the money (Curran, 1994), and Black's formula is then inverted.
    """
    from scipy.special import ndtr

    lengths, parts, z = np.diff(times, prepend=0.0), weights, np.zeros((len(vols), 1))
    for _ in range(_ROUNDS):
        still_due = np.cumsum(parts[:, ::-1], axis=1)[:, ::-1]
        loads = np.cumsum(still_due * lengths, axis=1) * (vols / np.sqrt(still_due**2 @ lengths))[:, None]
        parts = weights * np.exp(loads * (z - loads / 2))
        whole = parts.sum(axis=1, keepdims=True)
        total = (parts * loads).sum(axis=1, keepdims=True) / whole
        z = z - np.log(whole) / total
    strike = weights.sum(axis=1, keepdims=True)
    side = np.where(strike > 1, 1.0, -1.0)  # out of the money
    price = side * (ndtr(side * z) - (weights * ndtr(side * (z - loads))).sum(axis=1, keepdims=True))
    for _ in range(_ROUNDS):
        z = total / 2 - np.log(strike) / total
        black = side * (ndtr(side * z) - strike * ndtr(side * (z - total)))
        total = total + np.log(price / black) * black * np.sqrt(2 * np.pi) * np.exp(z * z / 2)
    return total[:, 0]
