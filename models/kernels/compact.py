"""The compact recipe's change of variables. It calls neither the normal distribution nor Black's formula."""

import math

from pricing.kernels.compiler import stage
from pricing.kernels.elementary import TINY, at_least, at_most, exp_and_complement
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.rows import Arrays, Block, Floats, discount_rate, lanes, row_kernel, store_all

MAX_DISTANCE = 7.0  # beyond it, time value is below 1e-12 of the larger of forward and strike
MAX_TOTAL_VOL = 2.5
# Negative interest multiplies a network's error by the discount factor, which is therefore held to 2.
LEAST_INTEREST = -math.log(2)  # the discount rate x expiry

FEATURES = lanes("distance", "total_vol", "offset", "scale", "head")


@stage
def feature_block(count: int, rows: Block, out: Block) -> None:
    for i in range(count):
        log_moneyness, total_vol = rows.log_moneyness[i], rows.total_vol[i]
        distance = abs(log_moneyness) / at_least(total_vol, TINY)
        # sqrt(min(F, K) / max(F, K)), and one less it, from which intrinsic value follows exactly.
        root, complement = exp_and_complement(-0.5 * abs(log_moneyness))
        intrinsic = complement * (1.0 + root) if rows.sign[i] * log_moneyness > 0.0 else 0.0
        out.distance[i] = fma(at_most(distance, MAX_DISTANCE), 2.0 / MAX_DISTANCE, -1.0)
        out.total_vol[i] = fma(at_most(total_vol, MAX_TOTAL_VOL), 2.0 / MAX_TOTAL_VOL, -1.0)
        out.offset[i] = rows.larger[i] * intrinsic
        out.scale[i] = rows.larger[i] * total_vol * root if distance <= MAX_DISTANCE else 0.0
        interest = discount_rate(rows, i) * rows.expiry[i]
        out.head[i] = 0.0 if (total_vol <= MAX_TOTAL_VOL) & (interest >= LEAST_INTEREST) else -1.0


@row_kernel()
def compact_features(start: int, count: int, rows: Block, arrays: Arrays, out: Floats) -> None:
    """Writes the FEATURES of each row to the rows of `out`."""
    features = on_stack(FEATURES)
    feature_block(count, rows, features)
    store_all(features.all, count, out, start)
