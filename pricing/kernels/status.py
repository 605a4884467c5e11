"""Kernels compile these codes in, so they live where the disk cache sees a change to them."""

import enum


class Status(enum.IntEnum):
    """How a row got its answer, or why it has none and is NaN."""

    OK = 0
    FALLBACK = 1  # outside a network's domain, and priced by the reference pricer
    TOO_FEW_PATHS = 2  # from a user's simulation that cannot resolve the row
    # Of a quote given to implied_vol:
    MISSING = 3
    BELOW_BOUND = 4  # less than its discounted intrinsic value
    ABOVE_BOUND = 5  # as much as the discounted forward (a call) or strike (a put), or more
    NO_TIME_VALUE = 6  # its intrinsic value to within rounding; the vol is 0
    # Of a book priced from a file of quotes:
    EXTRAPOLATED = 7  # it has a price, but its strike or expiry lies well beyond the quotes
    # Of a surrogate:
    OUTSIDE = 8  # an input lies outside its range
    UNLEARNT = 9  # inside the ranges, but where the function gave no values to learn from
    # Of an American's quote:
    MANY_VOLS = 10  # it is the value of exercising now, which every vol up to some level gives
    # Of a calibration:
    NOT_CONVERGED = 11
