"""Option pricers under Piterbarg's repo, collateral and funding rates."""

from pricing.asian import Asian
from pricing.barrier import Barrier
from pricing.closed_form import ClosedForm
from pricing.executor import Runner
from pricing.implied import implied_vol
from pricing.market import Market
from pricing.monte_carlo import MonteCarlo
from pricing.pde import Pde
from pricing.results import Greeks, ImpliedVols, Pricer, Prices, Status, Unsupported
from pricing.term_structures import Curve, VolSurface
from pricing.trades import Csa, European

__all__ = [
    "Asian",
    "Barrier",
    "ClosedForm",
    "Csa",
    "Curve",
    "European",
    "Greeks",
    "ImpliedVols",
    "Market",
    "MonteCarlo",
    "Pde",
    "Pricer",
    "Prices",
    "Runner",
    "Status",
    "Unsupported",
    "VolSurface",
    "implied_vol",
]
