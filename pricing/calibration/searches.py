"""Where each dynamics' parameters are looked for."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pricing.calibration.quotes import Quotes
from pricing.calibration.smile import Ranges
from pricing.dynamics.heston import Heston
from pricing.dynamics.rough_bergomi import RoughBergomi

Starts = Iterator[tuple[float, ...]]

_VARIANCE, _RHO = (1e-5, 25.0), (-0.999, 0.999)


class Search(NamedTuple):
    ranges: Ranges
    starts: Callable[[Quotes], Starts]  # the likeliest first


def _outline(quotes: Quotes) -> tuple[float, float, float]:
    """The variances near the money at the first and last expiries, and the sign of the skew."""
    vols, expiries = quotes.vols, quotes.expiries
    deviations = quotes.log_moneyness / (vols * np.sqrt(expiries))
    nearness = 1 / (0.1 + deviations * deviations) ** 2
    early, late = nearness / expiries**2, nearness * expiries**2
    sides = np.tanh(deviations)
    skew = (sides - sides.mean()) @ vols
    return (early @ vols / early.sum()) ** 2, (late @ vols / late.sum()) ** 2, -1.0 if skew >= 0 else 1.0


def _heston_starts(quotes: Quotes) -> Starts:
    first, last, sign = _outline(quotes)
    for kappa, xi, rho in (3.0, 4.0, 0.5), (0.5, 1.5, 0.3), (15.0, 10.0, 0.7):
        yield first, kappa, last, xi * last**0.5, sign * rho


def _rough_starts(quotes: Quotes) -> Starts:
    first, last, sign = _outline(quotes)
    yield 0.6 * (first + last), 1.8, sign * 0.6, 0.15


SEARCHES: dict[type, Search] = {
    Heston: Search(
        {"v0": _VARIANCE, "kappa": (1e-3, 100.0), "theta": _VARIANCE, "xi": (1e-3, 20.0), "rho": _RHO}, _heston_starts
    ),
    RoughBergomi: Search({"variance": _VARIANCE, "eta": (0.01, 6.0), "rho": _RHO, "hurst": (0.01, 0.5)}, _rough_starts),
}
