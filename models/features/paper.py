"""The paper's raw inputs: S/K, expiry, repo, the discount rate and vol, with one network for each CSA."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.features.base import OUTSIDE, Features
from models.sampling import TABLE_1, Range
from pricing import ClosedForm, European, Market, Pricer
from pricing.batch import Batch
from pricing.kernels.rows import Floats

_SLACK = 1e-12  # a point on an edge stays inside after a ratio is rounded


class PaperMap:
    """The network learns V/K for calls without dividends, on the wedge of Table 1."""

    def __init__(self) -> None:
        self.inputs = 5
        self.heads: tuple[str, ...] = ("zero", "full")
        # Spot is no input: only its ratio to the strike is.
        ranges = {name: list(ends) for name, ends in dataclasses.asdict(TABLE_1).items() if name != "spot"}
        self.domain: dict[str, Any] = {
            "kind": ["call"],
            "csa": list(self.heads),
            "dividend": [0, 0],
            **ranges,
        }
        self.reference: Pricer = ClosedForm()

    def features(self, batch: Batch) -> Features:
        batch.terms()  # checks every input
        strike, expiry, sign, share, spot, vol, repo, collateral, funding, dividend = batch.all_columns()
        full = share == 1
        with np.errstate(divide="ignore", over="ignore"):
            inside = (sign > 0) & (dividend == 0) & (full | (share == 0))
            inside &= _within(strike, TABLE_1.strike_over_spot, spot) & _within(expiry, TABLE_1.expiry)
            inside &= _within(vol, TABLE_1.vol) & _within(repo, TABLE_1.repo)
            inside &= np.where(
                full,
                _within(collateral, TABLE_1.collateral_over_repo, repo),
                _within(funding, TABLE_1.funding_over_repo, repo),
            )
            matrix = np.stack([spot / strike, expiry, repo, np.where(full, collateral, funding), vol])
        return Features(matrix, np.zeros(batch.count), strike, np.where(inside, full, OUTSIDE))

    def sample(self, head: str, count: int, seed: int) -> tuple[European, Market]:
        return TABLE_1.draw(count, seed, csa=head)


def _within(values: Floats, ends: Range, unit: Floats | float = 1.0) -> NDArray[np.bool_]:
    return (values >= ends[0] * (1 - _SLACK) * unit) & (values <= ends[1] * (1 + _SLACK) * unit)
