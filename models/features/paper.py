"""The paper's raw inputs: S/K, expiry, repo, the discount rate and vol, with one network for each CSA."""

import functools

import numpy as np

from models.domain import Fields
from models.features.base import FeatureMap
from models.features.trades import TABLE_1, TABLE_1_AT_ANY_SPOT, Trades
from models.problem import OUTSIDE, Features
from pricing import ClosedForm
from pricing.engines.batch import Batch


class PaperMap(FeatureMap):
    """The network learns V/K for calls without dividends, on the wedge of Table 1."""

    width = 5
    heads = ("zero", "full")

    def features(self, batch: Batch) -> Features:
        rows = batch.checked().named_columns()
        full, within = rows["share"] == 1, functools.partial(self.domain.within, fields=rows)
        inside = (rows["sign"] > 0) & within("dividend") & (full | (rows["share"] == 0))
        inside &= within("strike") & within("expiry") & within("vol") & within("repo")
        inside &= np.where(full, within("collateral"), within("funding"))
        moneyness = np.divide(rows["spot"], rows["strike"], out=np.ones(batch.count), where=inside)
        rate = np.where(full, rows["collateral"], rows["funding"])
        matrix = np.stack([moneyness, rows["expiry"], rows["repo"], rate, rows["vol"]])
        return Features(matrix, np.zeros(batch.count), rows["strike"], np.where(inside, full, OUTSIDE))

    def sample(self, head: str, count: int, seed: int) -> Fields:
        return TABLE_1.uniform(count, seed) | {"kind": "call", "csa": head}


PAPER = PaperMap("paper", Trades(TABLE_1_AT_ANY_SPOT, ("call",), PaperMap.heads), ClosedForm())
