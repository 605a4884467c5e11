"""The market that trades are priced in."""

from dataclasses import dataclass

import numpy as np

from pricing.fields import Field, Inputs, number_field


@dataclass(frozen=True, kw_only=True, eq=False)
class Market(Inputs):
    """Spot, vol and Piterbarg's rates. Rates are continuous and, like vols, decimal: 7% is 0.07.

    The forward grows at `repo - dividend`. The collateralised share of a price is discounted at
    `collateral`, and the rest at `funding`.
    """

    spot: Field
    vol: Field
    repo: Field
    collateral: Field
    funding: Field
    dividend: Field = 0.0

    FIELDS = ("spot", "vol", "repo", "collateral", "funding", "dividend")

    def __post_init__(self) -> None:
        self._set_columns(tuple([number_field(name, self.__dict__[name]) for name in self.FIELDS]))

    def rates_in_usual_order(self) -> bool:
        """Whether collateral <= repo <= funding on every row. Other orders are priced all the same."""
        _, _, repo, collateral, funding, _ = self.columns
        return bool(np.all(collateral <= repo) and np.all(repo <= funding))
