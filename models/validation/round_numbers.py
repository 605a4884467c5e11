"""The numbers that people type."""

import numpy as np

from pricing.kernels.rows import Floats

DAYS = np.array([1, 2, 3, 5, 7, 10, 14, 21, 28, 30, 31, 45, 60, 63, 90, 91, 92, 120, 126, 180, 182, 183, 270, 365, 730])
DAYS_IN_A_YEAR = np.array([365, 360, 252, 365.25])
MONTHS = np.array([1, 2, 3, 4, 6, 9, 12, 15, 18, 24, 30, 36, 48, 60, 84, 120])


def to_digits(value: Floats, digits: Floats | int) -> Floats:
    """The very number that a person would type, since a division by a power of ten is rounded correctly."""
    places = digits - 1 - np.floor(np.log10(np.abs(value).clip(1e-100)))
    up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
    return np.round(value * up / down) * down / up
