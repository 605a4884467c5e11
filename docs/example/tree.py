"""A slow pricer, as a desk might have it: one row at a time, with no thought of networks."""

import numpy as np
from scipy.special import ndtr

STEPS = 500


def american_put(spot, expiry, vol, rate):
    """With a strike of 1, on a binomial tree whose last step is Black's formula."""
    step = expiry / STEPS
    move, discount = vol * np.sqrt(step), np.exp(-rate * step)
    up = (1 / discount - np.exp(-move)) / (2 * np.sinh(move))
    spots = spot * np.exp(move * np.arange(1 - STEPS, STEPS, 2))
    d = np.log(spots / discount) / move + move / 2
    value = np.maximum(discount * ndtr(move - d) - spots * ndtr(-d), 1 - spots)
    for _ in range(STEPS - 1):
        spots = spots[1:] * np.exp(-move)
        value = np.maximum(discount * (up * value[1:] + (1 - up) * value[:-1]), 1 - spots)
    return value[0]
