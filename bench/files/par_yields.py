"""Discount factors from par yields, on the US Treasury's terms."""

import numpy as np

from pricing.kernels.rows import Floats

_COUPON_GAP = 0.5  # years


def discounts_of(times: Floats, yields: Floats) -> tuple[Floats, Floats]:
    """Times, and their discount factors. Up to half a year a yield is simple interest. Beyond, it is the coupon of a
    bond that pays twice a year and is worth par; between the quoted times, yields are linear."""
    times, yields = np.sort(times), yields[np.argsort(times)]
    coupon_times = _COUPON_GAP * np.arange(1, np.ceil(times[-1] / _COUPON_GAP) + 1)
    annuity, discounts = 0.0, []
    for coupon in _COUPON_GAP * np.interp(coupon_times, times, yields):
        discounts.append((1 - coupon * annuity) / (1 + coupon))
        annuity += discounts[-1]
    bills = times < _COUPON_GAP
    return np.r_[times[bills], coupon_times], np.r_[1 / (1 + yields[bills] * times[bills]), discounts]
