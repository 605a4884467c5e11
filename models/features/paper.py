"""The paper's raw inputs: S/K, expiry, repo, the discount rate and vol, with one network for each CSA."""

import functools

import numpy as np

from models.features.base import OUTSIDE, FeatureMap, Features
from models.sampling import TABLE_1, Fields
from pricing import ClosedForm
from pricing.engines.batch import Batch


class PaperMap(FeatureMap):
    """The network learns V/K for calls without dividends, on the wedge of Table 1."""

    inputs = 5
    heads = ("zero", "full")
    reference = ClosedForm()

    def __init__(self) -> None:
        # Spot is no input: only its ratio to the strike is.
        ranges = {name: list(ends) for name, ends in TABLE_1.bounds.items() if name != "spot"}
        self.domain = {
            "kind": ["call"],
            "csa": list(self.heads),
            "dividend": [0, 0],
            **ranges,
        }

    def features(self, batch: Batch) -> Features:
        rows = batch.checked().named_columns()
        full, within = rows["share"] == 1, functools.partial(TABLE_1.within, fields=rows)
        inside = (rows["sign"] > 0) & (rows["dividend"] == 0) & (full | (rows["share"] == 0))
        inside &= within("strike_over_spot") & within("expiry") & within("vol") & within("repo")
        inside &= np.where(full, within("collateral_over_repo"), within("funding_over_repo"))
        moneyness = np.divide(rows["spot"], rows["strike"], out=np.ones(batch.count), where=inside)
        rate = np.where(full, rows["collateral"], rows["funding"])
        matrix = np.stack([moneyness, rows["expiry"], rows["repo"], rate, rows["vol"]])
        return Features(matrix, np.zeros(batch.count), rows["strike"], np.where(inside, full, OUTSIDE))

    def sample(self, head: str, count: int, seed: int) -> Fields:
        return TABLE_1.uniform(count, seed) | {"kind": "call", "csa": head}
