"""How much of one ensemble's result is down to its seeds, judged from the spread of its members."""

import msgspec
import numpy as np
from scipy.special import ndtr

from models.validation.comparison import WIDTH
from pricing.kernels.rows import Floats

RESAMPLES = 100_000


class SeedOdds(msgspec.Struct):
    """Each list has an entry for each trade. Errors and bands are in currency."""

    simulations_inside: list[float]
    member_errors: list[list[float]]
    band: list[float]
    error: list[float]
    std_error: list[float]
    members_inside: list[int]
    resamples_inside: list[float]
    resamples_all_inside: float


def seed_odds(errors: Floats, band: Floats, seed: int) -> SeedOdds:
    """From each member's errors in currency on some trades, and each trade's band."""
    members = len(errors)
    repeats = np.random.default_rng(seed).multinomial(members, np.full(members, 1 / members), RESAMPLES)
    inside = np.abs(repeats @ errors / members) <= band
    offset = WIDTH * errors.mean(axis=0) / band  # in Monte Carlo's standard errors
    return SeedOdds(
        simulations_inside=(ndtr(offset + WIDTH) - ndtr(offset - WIDTH)).tolist(),
        member_errors=errors.tolist(),
        band=band.tolist(),
        error=errors.mean(axis=0).tolist(),
        std_error=(errors.std(axis=0, ddof=1) / np.sqrt(members)).tolist(),
        members_inside=np.sum(np.abs(errors) <= band, axis=0).tolist(),
        resamples_inside=inside.mean(axis=0).tolist(),
        resamples_all_inside=inside.all(axis=1).mean(),
    )
