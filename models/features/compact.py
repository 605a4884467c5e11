"""Two inputs serve every European option: z = |ln(F/K)| / s, and the total vol s."""

from typing import Any

import numpy as np

from models.features.base import Features
from models.kernels.compact import MAX_DISTANCE, MAX_TOTAL_VOL, compact_features
from models.sampling import edge_dense_points
from pricing import ClosedForm, European, Market, Pricer
from pricing.batch import Batch


class CompactMap:
    """The network learns time value / (s sqrt(FK)). Intrinsic value and discounting stay outside it."""

    def __init__(self) -> None:
        self.inputs = 2
        self.heads: tuple[str, ...] = ("all",)
        self.domain: dict[str, Any] = {"total_vol": [0, MAX_TOTAL_VOL], "intrinsic_beyond_z": MAX_DISTANCE}
        self.reference: Pricer = ClosedForm()

    def features(self, batch: Batch) -> Features:
        out = batch.run(compact_features, 5)
        return Features(out[:2], *out[2:])

    def sample(self, head: str, count: int, seed: int) -> tuple[European, Market]:
        across, up = edge_dense_points(2, count, seed)
        # The power puts more points near the money, where time value is large and bends most.
        distance = MAX_DISTANCE * (1 - 1e-6) * across**1.5
        total_vol = np.clip(MAX_TOTAL_VOL * up, 1e-6, MAX_TOTAL_VOL)
        trade = European(strike=np.exp(distance * total_vol), expiry=1.0, kind="call", csa="full")
        return trade, Market(spot=1.0, vol=total_vol, repo=0.0, collateral=0.0, funding=0.0)
