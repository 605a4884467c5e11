"""Labels for the Asian network. A simulation's rows share their draws, and a network learns the shared error too."""

import numpy as np
from scipy.special import ndtr

from pricing.kernels.rows import Floats

_REACH = 8.0  # deviations of one step
_SPACING = 0.8  # of one step's deviation
_NEGLIGIBLE_MASS = 1e-14


def average_option(sign: float, strike: Floats | float, fixings: int, total_vol: float, growth: float) -> Floats:
    """An arithmetic Asian on even fixings, undiscounted and at a spot of 1, by quadrature.

    The sum of the last k fixings, over the price just before them, is exp(step) x (1 + the same for k - 1). Its
    logarithm has a smooth density, which the trapezoid rule carries back a date at a time. Black's formula takes the
    first step, and with it the payoff's kink.
    """
    deviation = total_vol / np.sqrt(fixings)
    drift, spacing = growth / fixings - deviation**2 / 2, _SPACING * min(deviation, 0.5)
    levels, masses = np.zeros(1), np.ones(1)
    for _ in range(fixings - 1):
        live = masses > _NEGLIGIBLE_MASS
        means = levels[live] + drift
        grid = np.arange(means[0] - _REACH * deviation, means[-1] + _REACH * deviation, spacing)
        masses = np.exp(-0.5 * ((grid[:, None] - means) / deviation) ** 2) @ masses[live]
        levels, masses = np.logaddexp(0, grid), masses / masses.sum()
    forwards, strikes = np.exp(levels + growth / fixings) / fixings, np.asarray(strike)[..., None]
    upper = np.log(forwards / strikes) / deviation + deviation / 2
    return sign * (forwards * ndtr(sign * upper) - strikes * ndtr(sign * (upper - deviation))) @ masses
