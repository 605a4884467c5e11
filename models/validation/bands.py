"""The band test: is a model's error within three standard errors of a Monte Carlo price?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr

from models.records import Record
from models.validation.pricers import Answer
from models.validation.products import EUROPEAN, Product
from pricing import Market, Prices
from pricing.kernels.rows import Floats

# With fewer paths than this where the value lies, a standard error means nothing.
MIN_PAYING_PATHS = 30

WIDTH = 3  # standard errors
MISS_RATE = float(2 * ndtr(-WIDTH))  # how often the exact price fails the paper's test

Mask = NDArray[np.bool_]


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


def payoff_spread(trade: Any, market: Market, product: Product = EUROPEAN) -> tuple[Floats, Floats]:
    """The deviation of the discounted payoff, and the chance that it is not zero. Exact for a European."""
    forward, total_vol, discount = product.lognormal(trade, market)
    larger, sign = np.maximum(forward, trade.strike), trade.sign
    log_moneyness, forward, strike = np.log(forward / trade.strike), forward / larger, trade.strike / larger
    d2 = log_moneyness / np.maximum(total_vol, 1e-100) - total_vol / 2
    paying, forward_paid = ndtr(sign * d2), forward * ndtr(sign * (d2 + total_vol))
    # Capped where the band is already wider than any price.
    squares = forward**2 * np.exp(np.minimum(total_vol**2 + log_ndtr(sign * (d2 + 2 * total_vol)), 200))
    variance = squares - 2 * strike * forward_paid + strike**2 * paying - (forward_paid - strike * paying) ** 2
    return discount * larger * np.sqrt(np.maximum(variance, 0)), paying


def reference_noise(prices: Any, strike: Floats, product: Product) -> Floats:
    """A standard error, or what stands for one where the reference has a bound on its error."""
    return product.reference_error / WIDTH * strike + (0.0 if prices.std_error is None else prices.std_error)


def judge(error: Floats, tolerance: Any, noise: Any) -> tuple[Mask, Mask]:
    """The points that pass and those that fail. Any other is too close to call against a noisy reference."""
    return np.abs(error) + WIDTH * noise <= tolerance, ~(np.abs(error) - WIDTH * noise <= tolerance)


def band_test(answer: Answer, truth: Truth, simulated: Prices | None, paths: int, rows: slice) -> Record:
    """Counts both forms of the test on some rows. `simulated` holds those rows alone."""
    error, own = (answer.price - truth.price)[rows], answer.own[rows]
    # A price that is not finite is a miss even where there is no band.
    judged = own & (truth.has_band(paths)[rows] | ~np.isfinite(error))
    inside, outside = (judged & side for side in judge(error, truth.band(paths)[rows], truth.noise[rows]))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        worth = np.nan_to_num((WIDTH * truth.deviation[rows] / error)[judged] ** 2, nan=0.0, posinf=np.inf)
    record = {
        "paths": paths,
        "inside": inside.sum(),
        "outside": outside.sum(),
        "inconclusive": (own & ~inside & ~outside).sum(),
        "fallback": (~own).sum(),
        "paths_worth": worth.min(initial=np.inf),
    }
    if simulated is not None:
        compared = judged & np.isfinite(simulated.price)
        within = np.abs(answer.price[rows] - simulated.price) <= WIDTH * simulated.std_error
        record |= {"compared": compared.sum(), "misses": (compared & ~within).sum()}
        record["misses_by_chance"] = MISS_RATE * record["compared"]
    return record
