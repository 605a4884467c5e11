"""What du Plooy and Venter (2021) used and published: J. Risk Financial Manag. 14(6), 254."""

import dataclasses
import datetime
import functools
from pathlib import Path

from bench.files.quotes import Quotes, Rate, quotes_in
from bench.files.source import Reading

SPOT = 51_564.09
DATE = datetime.date(2019, 4, 9)
RATES: dict[str, Rate] = {"repo": 0.07, "collateral": 0.055, "funding": 0.085, "dividend": 0.0}
# Tables 8 and 9.
TRADE_STRIKES = (42_716.80, 53_396.00, 64_075.20)
TRADE_EXPIRY = 345 / 365

STAND_IN = "the synthetic stand-in for the paper's JSE Top 40 quotes"

# Tables 4 to 7: MSE, RMSE and R squared; the least and greatest price; and the least and greatest error.
ERRORS = {
    "ZC": {
        "ANN": (1.67e-6, 0.001291, 0.999948, 3.17, 22_221.17, 0.00, 148.30),
        "Ensemble": (1.23e-7, 0.000350, 0.999996, 1.61, 22_216.90, 0.00, 47.62),
    },
    "FC": {
        "ANN": (1.63e-6, 0.001276, 0.999952, 6.65, 23_479.49, 0.02, 194.81),
        "Ensemble": (1.99e-7, 0.000446, 0.999994, 3.40, 23_543.68, 0.00, 63.68),
    },
}
EXACT_PRICES = {"ZC": (1.32, 22_219.81), "FC": (1.32, 23_553.12)}  # the least and the greatest
# Tables 10 and 11, on a two-core i5-7200U.
SECONDS = {
    "trade": {"Monte Carlo": {"ZC": 0.035036, "FC": 0.060940}, "Ensemble": {"ZC": 2.421635, "FC": 1.670318}},
    "surface": {
        "Monte Carlo": {"ZC": 353.856228, "FC": 356.446953},
        "Ensemble": {"ZC": 18.082844, "FC": 17.612219},
    },
}


@functools.cache
def stand_in() -> Quotes:
    """The paper's quotes are not public. These are an SSVI smile, pinned to the vols and prices that it prints."""
    quotes = quotes_in(Path(__file__).parent / "top40-stand-in.csv", SPOT, Reading(date=DATE))
    return dataclasses.replace(quotes, name=STAND_IN)
