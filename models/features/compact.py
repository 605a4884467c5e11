"""Two inputs serve every European option: z = |ln(F/K)| / s, and the total vol s."""

from typing import ClassVar

import numpy as np

from models.domain import Fields, Range, edge_dense_points
from models.features.base import FeatureMap
from models.features.trades import Trades
from models.kernels.compact import MAX_DISTANCE, MAX_TOTAL_VOL, compact_features
from models.problem import Features
from pricing import ClosedForm
from pricing.engines.batch import Batch
from pricing.kernels.rows import Floats


class CompactMap(FeatureMap):
    """The network learns time value / (s sqrt(FK)). Intrinsic value and discounting stay outside it."""

    width = 2
    conventions: ClassVar = {"intrinsic_beyond_z": MAX_DISTANCE}

    def features(self, batch: Batch) -> Features:
        out = batch.run(compact_features, 5)
        return Features(out[:2], *out[2:])

    def partials(self, batch: Batch, features: Features, jets: Floats) -> Floats:
        """The price's six PARTIALS, from the network's derivatives in its two scaled inputs."""
        x, s, larger_leg, sign = batch.terms()
        per_z, per_s = 2 / MAX_DISTANCE, 2 / MAX_TOTAL_VOL
        held = np.where(jets[0] > 0, jets, 0.0)  # as in the price, a negative output counts as none
        n, n_z, n_s, n_zz, n_zs, n_ss = held * np.c_[[1, per_z, per_s, per_z**2, per_z * per_s, per_s**2]]
        z, side = (features.matrix[0] + 1) / per_z, np.where(x > 0, 1.0, -1.0)
        # Time value is level x h, with h = s n(z, s) and a level that grows as exp(x / 2).
        level = np.where(np.abs(x) <= MAX_DISTANCE * s, larger_leg * np.exp(-0.5 * np.abs(x)), 0.0)
        h, h_x, h_s = s * n, side * n_z, n - z * n_z + s * n_s
        h_xx = np.divide(n_zz, s, out=np.zeros_like(s), where=s > 1e-300)
        h_xs, h_ss = side * (n_zs - z * h_xx), z * z * h_xx + 2 * (n_s - z * n_zs) + s * n_ss
        partials = level * np.array([h, h / 2 + h_x, h_xx - h / 4, h_s, h_s / 2 + h_xs, h_ss])
        partials[0] += features.offset
        partials[1] += np.where(side == sign, sign * larger_leg * np.exp(np.minimum(x, 0.0)), 0.0)
        return partials

    def sample(self, head: str, count: int, seed: int) -> Fields:
        across, up = edge_dense_points(2, count, seed)
        # The power puts more points near the money, where time value is large and bends most.
        distance = MAX_DISTANCE * (1 - 1e-6) * across**1.5
        total_vol = np.clip(MAX_TOTAL_VOL * up, 1e-6, MAX_TOTAL_VOL)
        terms = {"strike": np.exp(distance * total_vol), "expiry": 1.0, "kind": "call", "csa": "full"}
        return {**terms, "spot": 1.0, "vol": total_vol, "repo": 0.0, "collateral": 0.0, "funding": 0.0}


# A kernel cannot read a Domain, so it holds the numbers.
COMPACT = CompactMap("compact", Trades({"total_vol": Range(0, MAX_TOTAL_VOL)}), ClosedForm())
