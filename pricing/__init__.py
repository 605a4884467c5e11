"""Option pricers under Piterbarg's repo, collateral and funding rates."""

from pricing.engines.closed_form import ClosedForm
from pricing.engines.executor import Runner
from pricing.engines.implied import implied_vol
from pricing.engines.monte_carlo import MonteCarlo
from pricing.engines.pde import Pde
from pricing.market.market import Market
from pricing.market.term_structures import Curve, VolSurface
from pricing.products.asian import Asian
from pricing.products.barrier import Barrier
from pricing.products.option import Csa, European
from pricing.results import Greeks, ImpliedVols, Pricer, Prices, Status, Unsupported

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
