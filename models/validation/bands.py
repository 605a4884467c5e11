"""The band test: is a model's error within three standard errors of a Monte Carlo price?"""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from scipy.special import log_ndtr, ndtr

from models.domain import Mask
from models.validation.comparison import WIDTH, judge
from models.validation.pricers import Answer
from models.validation.products import EUROPEAN, Product
from pricing import Market, Prices
from pricing.kernels.rows import Floats

# With fewer paths than this where the value lies, a standard error means nothing.
MIN_PAYING_PATHS = 30

MISS_RATE = float(2 * ndtr(-WIDTH))  # how often the exact price fails the paper's test


@dataclass(frozen=True)
class Truth:
    price: Floats
    noise: Floats  # the standard error of `price`; 0 where it is exact
    deviation: Floats  # of one path's discounted payoff
    paying: Floats  # the chance that a path pays

    def band(self, paths: int) -> Floats:
        return WIDTH * self.deviation / np.sqrt(paths)

    def has_band(self, paths: int) -> Mask:
        return (self.paying * paths >= MIN_PAYING_PATHS) & (self.deviation > 0)


class BandTest(msgspec.Struct, omit_defaults=True):
    paths: int
    inside: int
    outside: int
    inconclusive: int
    fallback: int
    paths_worth: float | None  # the most paths at which every point is inside; a report has null for infinity
    # The paper's own form, against a simulated price.
    compared: int | None = None
    misses: int | None = None
    misses_by_chance: float | None = None


def payoff_spread(trade: Any, market: Market, product: Product = EUROPEAN) -> tuple[Floats, Floats]:
    """The deviation of the discounted payoff, and the chance that it is not zero. Exact for a European."""
    forward, total_vol, discount = product.lognormal(trade, market)
    # In units of the larger of forward and strike, so that no square overflows.
    unit, sign = np.maximum(forward, trade.strike), trade.sign
    log_moneyness, forward, strike = np.log(forward / trade.strike), forward / unit, trade.strike / unit
    d2 = log_moneyness / np.maximum(total_vol, 1e-100) - total_vol / 2
    paying, forward_paid = ndtr(sign * d2), forward * ndtr(sign * (d2 + total_vol))
    # Capped where the band is already wider than any price.
    squares = forward**2 * np.exp(np.minimum(total_vol**2 + log_ndtr(sign * (d2 + 2 * total_vol)), 200))
    variance = squares - 2 * strike * forward_paid + strike**2 * paying - (forward_paid - strike * paying) ** 2
    return discount * unit * np.sqrt(np.maximum(variance, 0)), paying


def reference_noise(prices: Any, strike: Floats, product: Product) -> Floats:
    """A standard error, or what stands for one where the reference has a bound on its error."""
    return product.reference_error / WIDTH * strike + (0.0 if prices.std_error is None else prices.std_error)


def band_test(answer: Answer, truth: Truth, simulated: Prices | None, paths: int, rows: slice) -> BandTest:
    """Counts both forms of the test on some rows. `simulated` holds those rows alone."""
    error, by_model = (answer.price - truth.price)[rows], answer.by_model[rows]
    # A price that is not finite is a miss even where there is no band.
    judged = by_model & (truth.has_band(paths)[rows] | ~np.isfinite(error))
    inside, outside = (judged & side for side in judge(error, truth.band(paths)[rows], truth.noise[rows]))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        worth = np.nan_to_num((WIDTH * truth.deviation[rows] / error)[judged] ** 2, nan=0.0, posinf=np.inf)
    unsure, paths_worth = by_model & ~inside & ~outside, float(worth.min(initial=np.inf))
    test = BandTest(
        paths, int(inside.sum()), int(outside.sum()), int(unsure.sum()), int(np.sum(~by_model)), paths_worth
    )
    if simulated is not None:
        compared = judged & np.isfinite(simulated.price)
        within = np.abs(answer.price[rows] - simulated.price) <= WIDTH * simulated.std_error
        test.compared, test.misses = int(compared.sum()), int(np.sum(compared & ~within))
        test.misses_by_chance = MISS_RATE * test.compared
    return test
