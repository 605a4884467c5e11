"""Points to train and test on."""

import math
from dataclasses import dataclass

import numpy as np

from pricing import European, Market
from pricing.fields import Field
from pricing.kernels.rows import Floats

Range = tuple[float, float]


@dataclass(frozen=True)
class Ranges:
    """Ranges of trades. Strike is a multiple of spot, and two rates are multiples of repo: a wedge, not a box."""

    spot: Range
    strike_over_spot: Range
    expiry: Range
    repo: Range
    collateral_over_repo: Range
    funding_over_repo: Range
    vol: Range

    def at(self, unit: Floats, kind: Field, csa: Field) -> tuple[European, Market]:
        """The trades at points of the unit cube, which has one line for each range."""
        spot, strike, expiry, repo, collateral, funding, vol = (
            low + (high - low) * line for (low, high), line in zip(vars(self).values(), unit, strict=True)
        )
        trade = European(strike=strike * spot, expiry=expiry, kind=kind, csa=csa)
        return trade, Market(spot=spot, vol=vol, repo=repo, collateral=collateral * repo, funding=funding * repo)

    def draw(self, count: int, seed: int, kind: Field = "call", csa: Field = "zero") -> tuple[European, Market]:
        """Independent uniform draws."""
        return self.at(np.random.default_rng(seed).random((len(vars(self)), count)), kind, csa)


# Table 1 of du Plooy and Venter (2021).
TABLE_1 = Ranges(
    spot=(10_000.0, 150_000.0),
    strike_over_spot=(0.6, 1.4),
    expiry=(7 / 365, 3.5),
    repo=(0.03, 0.35),
    collateral_over_repo=(0.6, 0.8),
    funding_over_repo=(1.2, 1.4),
    vol=(0.02, 0.8),
)


def sobol_points(dimensions: int, count: int, seed: int) -> Floats:
    """Scrambled Sobol points in the unit cube, one line for each dimension."""
    from scipy.stats import qmc  # slow to import, and pricing does not need it

    return qmc.Sobol(dimensions, rng=seed).random_base2(math.ceil(math.log2(count)))[:count].T.copy()


def edge_dense_points(dimensions: int, count: int, seed: int) -> Floats:
    """Sobol points with Chebyshev's density: a least-squares fit is otherwise worst at the edges."""
    return (1 - np.cos(np.pi * sobol_points(dimensions, count, seed))) / 2
