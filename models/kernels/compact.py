"""The compact recipe's change of variables. It calls neither the normal distribution nor Black's formula."""

from pricing.kernels.compiler import stage
from pricing.kernels.elementary import TINY, at_least, at_most, exp_and_complement
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.rows import (
    BLOCK,
    ROWS,
    Arrays,
    Block,
    Floats,
    Scalars,
    lanes,
    load_rows,
    start_rows,
    store_all,
)
from pricing.kernels.threads import threaded

MAX_DISTANCE = 7.0  # beyond it, time value is below 1e-12 of the larger of forward and strike
MAX_TOTAL_VOL = 2.5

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
        out.head[i] = 0.0 if total_vol <= MAX_TOTAL_VOL else -1.0


@threaded(grain=BLOCK, worth_threads=2_000)
def compact_features(first: int, last: int, scalars: Scalars, arrays: Arrays, out: Floats) -> bool:
    """Writes the FEATURES of each row to the rows of `out`."""
    rows, features = on_stack(ROWS), on_stack(FEATURES)
    start_rows(scalars, last - first, rows)
    valid = True
    for start in range(first, last, BLOCK):
        count = min(BLOCK, last - start)
        valid &= load_rows(arrays, start, count, rows)
        feature_block(count, rows, features)
        store_all(features.all, count, out, start)
    return valid
