"""What an engine takes. Anything else is Unsupported."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pricing.dynamics.base import Dynamics
from pricing.engines.batch import Batch
from pricing.inputs.declared import IRREGULAR
from pricing.inputs.fields import Field
from pricing.market.market import Market
from pricing.market.term_structures import VolSurface
from pricing.products.csa import Csa
from pricing.products.european import European
from pricing.results import Unsupported


@dataclass(frozen=True, slots=True)
class Takes:
    engine: str
    products: Collection[type]  # these very classes, since a subclass may pay something else
    thresholds: bool = False
    surfaces: bool = True  # for Europeans, whose price depends on one vol
    any_dynamics: bool = False

    def check(self, trade: Any, market: Any) -> None:
        if type(trade) not in self.products:
            raise Unsupported(f"{self.engine} cannot take a trade of type {type(trade).__name__}")
        if type(trade.csa) is Csa and not (self.thresholds and type(trade) is European):
            raise Unsupported(f"{self.engine} cannot take a CSA with thresholds; Pde can, for European options")
        if not isinstance(market, Market):
            raise Unsupported(f"{self.engine} needs a Market, not {type(market).__name__}")
        if market.rows == IRREGULAR:
            self._check_vol(type(trade) is European, market.vol)

    def _check_vol(self, is_european: bool, vol: Any) -> None:
        if isinstance(vol, VolSurface) and not (self.surfaces and is_european):
            raise Unsupported(
                f"{self.engine} refuses a VolSurface here: the price depends on the whole path of vol; give one vol"
            )
        if isinstance(vol, Dynamics) and not self.any_dynamics:
            raise Unsupported(f"{self.engine} cannot take {type(vol).__name__} dynamics; MonteCarlo can")

    def batch(self, trade: Any, market: Market, **other_columns: Field) -> Batch:
        self.check(trade, market)
        return Batch(trade, market, **other_columns)
