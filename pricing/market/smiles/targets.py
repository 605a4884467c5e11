"""What the fit aims at, and how much each quote counts."""

from typing import Any

import numpy as np
from scipy.ndimage import median_filter

from pricing.kernels.rows import Floats
from pricing.market.smiles.knots import rough_smile
from pricing.market.smiles.splines import Places

# Plain vols are given a tolerance that follows what is left of their errors, so clean ones are met exactly.
_FIRST_TOLERANCE, _LAST_TOLERANCE = 1e-4, 1e-6  # in vol
_SHARE_OF_ERROR = 0.1
_LEAST_EMPHASIS = 0.4
_LOOSE_IF_WILD, _LOOSE_IF_STALE = (30.0, 0.01), (400.0, 0.1)  # in half spreads, and in vol
_STALE_FALL = 0.97  # of variance at the money, from one expiry to the next
_ODD_VOL = 0.01  # a plain vol that is missed by this counts half
_ODD_SPREADS = 3.0  # in half spreads, likewise
_SETTLED_VOL, _SETTLED_SPREADS = 1e-4, 0.2
_SETTLED_SHARE = 0.2  # of a plain vol's miss, by which it may still be moving
_LEAST_SPREAD = 1e-5  # in vol
_NARROWEST = 0.2  # of its neighbours' spreads: a locked quote is no more exact than they are
_PLENTY = 100  # of quotes with spreads; where there are fewer, each counts for more against smoothness
_PUSH = 20.0  # the cost of lying a half spread outside a quote
_INSIDE, _NEAR_EDGE = 0.9, 0.8  # of the way to the bid or the ask; and of that, from where a quote is watched


class Targets:
    """Total variances, in order of smile and k = ln(strike / forward), with those of their bids and asks.

    Misses are in half spreads where a smile has spreads, and else in vol. A quote's weight is its trust and emphasis,
    over the square of its smile's tolerance.
    """

    def __init__(self, times: Floats, smile: Places, k: Floats, variance: Floats, bid: Floats, ask: Floats) -> None:
        self.times, self.smile, self.k, self.variance = times, smile, k, variance
        self._counts = np.bincount(smile)
        self.firsts = np.cumsum(self._counts) - self._counts
        self.rows = [slice(first, first + count) for first, count in zip(self.firsts, self._counts, strict=True)]
        self.quoted = np.array([k[self.firsts], k[self.firsts + self._counts - 1]])
        self.rough = np.concatenate([rough_smile(variance[rows]) for rows in self.rows])
        half, self._centre = (ask - bid) / 2, (ask + bid) / 2
        self.has_spreads = self._medians(half) > 0
        self._spread = spread = self.has_spreads[smile]
        self._inside = np.where(spread, _INSIDE * half, np.inf)
        per_vol = 2 * np.sqrt(np.maximum(variance, self.rough) * times[smile])
        half = np.maximum(half, _NARROWEST * median_filter(half, 5, mode="mirror"))
        self._unit = np.where(spread, np.maximum(half, _LEAST_SPREAD * per_vol), per_vol)
        self._tightest = np.sqrt(self._counts / _PLENTY).clip(0.2, 1)
        self._trust = self._trusted(np.abs(variance - self.rough) / self._unit)
        self._tolerance = np.where(self.has_spreads, 4 * self._tightest, _FIRST_TOLERANCE)
        self._usual, self._is_tightening = self._tolerance, False
        self.at_the_money = np.array([np.interp(0.0, k[rows], self.rough[rows]) for rows in self.rows])
        self._start_loose(_out_of_order(times, self.at_the_money, self.quoted), _LOOSE_IF_STALE)
        self._emphasis = np.ones(len(k))
        self._pushed = np.zeros((2, len(k)), bool)

    def _medians(self, sizes: Floats) -> Floats:
        return sizes[np.argsort(self.smile + sizes / (2 + 2 * sizes))[self.firsts + self._counts // 2]]

    def _trusted(self, misses: Floats) -> Floats:
        odd = np.maximum(np.where(self.has_spreads, _ODD_SPREADS, _ODD_VOL), 3 * self._medians(misses))
        return (1 + (misses / odd[self.smile]) ** 2) ** np.where(self._spread, -2.0, -1.0)

    @property
    def weights(self) -> Floats:
        return self._emphasis * self._trust / (self._unit * self._tolerance[self.smile]) ** 2

    def _start_loose(self, chosen: Any, tolerances: tuple[float, float]) -> None:
        self._tolerance = np.where(chosen, np.where(self.has_spreads, *tolerances), self._tolerance)

    def loosen(self) -> None:
        self._tolerance = 2 * self._tolerance

    def reweigh(self, fitted: Floats, is_wild: Any) -> None:
        misses = np.abs(np.where(is_wild[self.smile], self.rough, fitted) - self.variance) / self._unit
        self._trust = self._trusted(misses)
        self._share_out(misses)
        self._tighten(misses, is_wild)
        self._pushed |= np.array([-1, 1])[:, None] * (fitted - self._centre) > _NEAR_EDGE * self._inside
        self._pushed &= misses < 2 * _ODD_SPREADS

    def _share_out(self, misses: Floats) -> None:
        """Lawson's rule evens out small misses, so that the worst is least."""
        stressed, worst = self._emphasis * misses, np.maximum.reduceat(misses, self.firsts)
        is_shared = (~self.has_spreads & (worst > _SETTLED_VOL) & (worst < _ODD_VOL / 2))[self.smile]
        most = np.maximum.reduceat(stressed, self.firsts)[self.smile]
        self._emphasis = np.divide(stressed, most, out=np.ones(len(most)), where=is_shared).clip(_LEAST_EMPHASIS)

    def _tighten(self, misses: Floats, is_wild: Any) -> None:
        """Each smile's tolerance falls by steps to what its misses warrant. A wild smile starts again, far looser."""
        before = self._tolerance
        error = np.sqrt(np.bincount(self.smile, self._trust * misses**2) / self._counts)
        plain = np.maximum(_SHARE_OF_ERROR * error, self._tolerance / 10).clip(_LAST_TOLERANCE)
        self._tolerance = np.where(
            self.has_spreads, np.maximum(self._medians(misses), self._tolerance / 4).clip(self._tightest), plain
        )
        self._start_loose(is_wild, _LOOSE_IF_WILD)
        self._is_tightening = bool(np.any(is_wild | ((self._tolerance > self._usual) & (self._tolerance < before / 2))))

    def edges(self, fitted: Floats) -> tuple[Any, ...]:
        """The quotes that the fit has come near leaving; the way back in, per half spread; how far; and the cost."""
        side, quote = np.nonzero(self._pushed)
        inward = (1 - 2 * side) / self._unit[quote]
        outside = inward * (self._centre - fitted)[quote] - self._inside[quote] / self._unit[quote]
        return quote, inward, outside, _PUSH * self._trust[quote] / self._tolerance[self.smile[quote]] ** 2

    def is_settled(self, fitted: Floats, before: Floats) -> bool:
        plain = _SETTLED_VOL * self._unit + _SETTLED_SHARE * np.abs(fitted - self.variance)
        allowed = np.where(self._spread, _SETTLED_SPREADS * self._unit, plain)
        return not self._is_tightening and bool(np.all(np.abs(fitted - before) < allowed))


def _out_of_order(times: Floats, variances: Floats, quoted: Floats) -> Any:
    """The fewest smiles without which variance at the money would rise with expiry. On a tie, the oddest."""
    left_out = (quoted[0] <= 0) & (quoted[1] >= 0)
    judged = np.flatnonzero(left_out)
    variances, level = variances[judged], np.log(variances / times)[judged]
    if np.all(variances >= _STALE_FALL * np.maximum.accumulate(variances)):
        return np.zeros(len(times), bool)
    worth = 1 - 0.1 * np.tanh(np.abs(level - median_filter(level, 5, mode="mirror")))
    previous = np.full(len(judged), -1)
    for i in range(1, len(judged)):
        if (before := worth[:i] * (variances[i] >= _STALE_FALL * variances[:i])).any():
            previous[i] = before.argmax()
            worth[i] += before.max()
    i = int(worth.argmax())
    while i >= 0:
        left_out[judged[i]], i = False, previous[i]
    return left_out
