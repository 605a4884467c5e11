"""Option pricers under Piterbarg's repo, collateral and funding rates."""

from pricing.closed_form import ClosedForm
from pricing.implied import implied_vol
from pricing.market import Market
from pricing.monte_carlo import MonteCarlo
from pricing.results import Greeks, ImpliedVols, Pricer, Prices, Status, Unsupported
from pricing.term_structures import Curve, VolSurface
from pricing.trades import European

__all__ = [
    "ClosedForm",
    "Curve",
    "European",
    "Greeks",
    "ImpliedVols",
    "Market",
    "MonteCarlo",
    "Pricer",
    "Prices",
    "Status",
    "Unsupported",
    "VolSurface",
    "implied_vol",
]
