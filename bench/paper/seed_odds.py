"""How much of one ensemble's result is down to its seeds, judged from the spread of its members."""

import numpy as np
from scipy.special import ndtr

from models.records import Record
from models.validation.comparison import WIDTH
from pricing.kernels.rows import Floats

RESAMPLES = 100_000


def trade_luck(errors: Floats, band: Floats, seed: int) -> Record:
    """From each member's errors in currency on some trades, and each trade's band."""
    members = len(errors)
    repeats = np.random.default_rng(seed).multinomial(members, np.full(members, 1 / members), RESAMPLES)
    inside = np.abs(repeats @ errors / members) <= band
    offset = WIDTH * errors.mean(axis=0) / band  # in Monte Carlo's standard errors
    return {
        "simulations_inside": ndtr(offset + WIDTH) - ndtr(offset - WIDTH),
        "member_errors": errors,
        "band": band,
        "error": errors.mean(axis=0),
        "std_error": errors.std(axis=0, ddof=1) / np.sqrt(members),
        "members_inside": np.sum(np.abs(errors) <= band, axis=0),
        "resamples_inside": inside.mean(axis=0),
        "resamples_all_inside": inside.all(axis=1).mean(),
    }
