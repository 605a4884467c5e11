"""Arithmetic Asians, in the compact recipe's variables, with the growth and the number of fixings beside them."""

import functools
from typing import Any

import numpy as np

from models.features.base import OUTSIDE, FeatureMap, Features
from models.kernels.compact import LEAST_INTEREST
from models.sampling import Fields, edge_dense_points
from pricing import Asian, Market, MonteCarlo, Runner
from pricing.batch import Batch, require
from pricing.kernels.rows import Floats, csa_rate
from pricing.schedules import is_sloped, without_surface

# Together these cover the paper's Table 1.
MAX_TOTAL_VOL = 1.5
MAX_LOG_MONEYNESS = 1.5
GROWTH = (-0.3, 1.25)  # (repo - dividend) x expiry
MAX_DISTANCE = 6.5  # beyond it, intrinsic value is the answer
# Prices are smooth in 1 / fixings, so few counts are trained on.
TRAINED_FIXINGS = np.array([256, 64, 32, 20, 14, 10, 8, 6, 5, 4, 3, 2])

_LABELS_PER_JOB = 64


class AsianMap(FeatureMap):
    """The network learns time value / (s sqrt(FK)), where F and s are those of the average.

    Time value has a kink at the money and is not symmetric about it, so each side has its own head.
    """

    inputs = 4
    heads = ("below", "above")  # the forward of the average, against the strike
    product = "asian"
    make = Asian
    has_slow_labels = True
    reference = MonteCarlo(paths=2**18, sobol=True)

    def __init__(self) -> None:
        self.domain = {
            "average": "arithmetic",
            "fixings": [2, 256],
            "total_vol": [0, MAX_TOTAL_VOL],
            "log_moneyness": [-MAX_LOG_MONEYNESS, MAX_LOG_MONEYNESS],
            "growth": list(GROWTH),
            "intrinsic_beyond_z": MAX_DISTANCE,
        }

    def batch(self, trade: Any, market: Market) -> Batch:
        require("This network", trade, market, Asian)
        return without_surface("This network", Batch(trade, market))

    def features(self, batch: Batch) -> Features:
        (terminal, total_vol, larger, sign), fixings = batch.terms(), batch.extra("fixings")
        expiry = batch.column("expiry")
        growth = (batch.column("repo") - batch.column("dividend")) * expiry
        held = growth.clip(*GROWTH)
        x = terminal - held + _log_forward(held, fixings)
        inside = (growth == held) & (total_vol <= MAX_TOTAL_VOL) & (np.abs(x) <= MAX_LOG_MONEYNESS)
        inside &= (fixings >= 2) & (fixings <= TRAINED_FIXINGS[0]) & (batch.extra("geometric") == 0)
        inside &= csa_rate(*map(batch.column, ("share", "collateral", "funding"))) * expiry >= LEAST_INTEREST
        inside &= batch.trade.fixing_times is None and not is_sloped(batch, "repo", "dividend")  # type: ignore[attr-defined]
        x, deviation = np.where(inside, x, 0.0), total_vol * _vol_share(fixings)
        distance = np.abs(x) / np.maximum(deviation, 1e-300)
        strike = larger * np.exp(-np.maximum(terminal, 0.0))  # discounted
        unit = np.array(
            [distance / MAX_DISTANCE, total_vol / MAX_TOTAL_VOL, (held - GROWTH[0]) / np.ptp(GROWTH), 2 / fixings]
        )
        scale = np.where(distance <= MAX_DISTANCE, strike * deviation * np.exp(x / 2), 0.0)
        offset = strike * np.maximum(sign * np.expm1(x), 0.0)
        return Features(2 * np.minimum(unit, 1) - 1, offset, scale, np.where(inside, x > 0, OUTSIDE))

    def sample(self, head: str, count: int, seed: int) -> Fields:
        across, up, along, per_fixing = edge_dense_points(self.inputs, count, seed).clip(1e-4, 1 - 1e-9)
        fixings = TRAINED_FIXINGS[np.abs(per_fixing[:, None] - 2 / TRAINED_FIXINGS).argmin(axis=1)]
        total_vol, growth = MAX_TOTAL_VOL * up, GROWTH[0] + np.ptp(GROWTH) * along
        x = np.minimum(MAX_DISTANCE * total_vol * _vol_share(fixings), MAX_LOG_MONEYNESS) * across**1.5
        strike = np.exp(_log_forward(growth, fixings) + (-x if head == "above" else x))
        terms = {"strike": strike, "expiry": 1.0, "fixings": fixings, "csa": "full"}
        rates = {"repo": growth, "collateral": 0.0, "funding": 0.0}
        return {"kind": "put" if head == "above" else "call", **terms, "spot": 1.0, "vol": total_vol, **rates}

    def labels(self, fields: Fields, runner: Runner) -> Floats:
        sign = 1.0 if fields["kind"] == "call" else -1.0
        rows = list(zip(fields["strike"], fields["fixings"], fields["vol"], fields["repo"], strict=True))
        starts, prices = range(0, len(rows), _LABELS_PER_JOB), []
        for part in runner.in_order(functools.partial(_labels, sign, rows[k : k + _LABELS_PER_JOB]) for k in starts):
            prices += part
            runner.report(len(prices) / len(rows))
        return np.array(prices)


def _labels(sign: float, rows: list[tuple[float, int, float, float]]) -> list[Floats]:
    from models.averages import average_option  # SciPy is slow to import, and pricing does not need it

    return [average_option(sign, *row) for row in rows]


def _log_forward(growth: Floats, fixings: Any) -> Floats:
    """ln(forward of the average / spot), by summing the geometric series."""
    return growth / fixings + np.log(_mean_growth(growth) / _mean_growth(growth / fixings))


def _vol_share(fixings: Any) -> Floats:
    """The total vol of the geometric average, over that of the last fixing."""
    return np.sqrt((1 + 1 / fixings) * (2 + 1 / fixings) / 6)


def _mean_growth(x: Floats) -> Floats:
    return np.divide(np.expm1(x), x, out=np.ones_like(x), where=x != 0)
