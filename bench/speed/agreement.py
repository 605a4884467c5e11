"""Each contender's error on a workload. A time counts only beside answers that agree."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp
import numpy as np

from bench.speed import smiles, workloads
from bench.speed.workloads import JUDGED_ROWS, CallOptions
from models.validation.bands import payoff_spread
from pricing import ClosedForm, Pde
from pricing.kernels.rows import Floats

_EXACT_ROWS = 200


@dataclass(frozen=True)
class Check:
    meaning: str
    error: Callable[..., float]  # of the answer, the calls and the workload's other arguments
    allowed: float


def _exact_prices(calls: CallOptions) -> Floats:
    prices = []
    with mp.workdps(40):
        for row in range(min(len(calls.spot), _EXACT_ROWS)):
            spot, strike, expiry, vol, repo, funding = (
                mp.mpf(line[row])
                for line in (calls.spot, calls.strike, calls.expiry, calls.vol, calls.repo, calls.funding)
            )
            forward, total_vol = spot * mp.exp(repo * expiry), vol * mp.sqrt(expiry)
            d1 = mp.log(forward / strike) / total_vol + total_vol / 2
            prices.append(mp.exp(-funding * expiry) * (forward * mp.ncdf(d1) - strike * mp.ncdf(d1 - total_vol)))
    return np.array(prices, float)


def _price_error(answer: Any, calls: CallOptions) -> float:
    expected = np.concatenate([_exact_prices(calls), calls.prices[_EXACT_ROWS:]])
    return np.max(np.abs(answer - expected) / calls.strike)


def _greeks_error(answer: Any, calls: CallOptions) -> float:
    ours = ClosedForm().greeks(calls.trade(), calls.market())
    found = answer if isinstance(answer, dict) else {"price": answer.price}
    expected = {name: getattr(ours, name) for name in found}
    gaps = [np.max(np.abs(found[name] - expected[name])) / np.max(np.abs(expected[name])) for name in found]
    return np.max([*gaps, _price_error(found["price"], calls) if "price" in found else 0.0])


def _vol_error(answer: Any, calls: CallOptions) -> float:
    vega = ClosedForm().greeks(calls.trade(), calls.market()).vega
    return np.max(np.abs(answer - calls.vol)[vega > 1e-2 * calls.strike])


def _z_score(answer: Any, calls: CallOptions, paths: int) -> float:
    deviation, _ = payoff_spread(calls.trade(), calls.market())
    return np.sqrt(np.mean(((answer - calls.prices) / deviation) ** 2) * paths)


def _asian_error(answer: Any, calls: CallOptions, one_by_one: bool = False) -> float:
    return calls.rmse(answer, calls.first(JUDGED_ROWS).asian_prices)


def _pde_error(answer: Any, calls: CallOptions, by_parity: bool = True) -> float:
    return calls.rmse(answer, calls.prices[:JUDGED_ROWS])


def _threshold_error(answer: Any, calls: CallOptions) -> float:
    """Only we price every row, and under its threshold."""
    few, is_ours = calls.first(JUDGED_ROWS), len(answer) == len(calls.strike)
    return few.rmse(answer, Pde().price(few.under_thresholds(), few.market()).price if is_ours else few.prices)


def _smile_error(answer: Any, calls: CallOptions, _: bool) -> float:
    return np.max(np.abs(answer - calls.vol))


_RMSE = f"RMSE over strike on the first {JUDGED_ROWS} rows"
_ASIAN = f"{_RMSE}, against half a million Sobol paths"
_PRICE = "worst price error over strike; against mpmath on 200 rows, and our closed form on the rest"
CHECKS = {
    "prepared": Check(_PRICE, _price_error, 1e-12),
    "price": Check(_PRICE, _price_error, 1e-12),
    "network": Check(_PRICE, _price_error, 1e-2),
    "greeks": Check("the price's error, or the worst gap from our Greeks over their size", _greeks_error, 1e-9),
    "implied": Check("worst vol error where vega is above 1% of strike", _vol_error, 1e-6),
    "simulate_asian": Check(_ASIAN, _asian_error, workloads.ASIAN_RMSE),
    "asian_network": Check(_ASIAN, _asian_error, workloads.ASIAN_RMSE),
    "solve": Check(_RMSE, _pde_error, workloads.PDE_RMSE),
    "threshold_network": Check(
        f"{_RMSE}; ours against our PDE, and the peer's on a linear CSA",
        _threshold_error,
        workloads.THRESHOLD_NETWORK_RMSE,
    ),
    "look_up": Check("worst vol error, against the surface that the quotes came from", _smile_error, 1e-2),
    "fit_grid": Check("worst vol error at the quotes", _smile_error, smiles.FIT_ERROR),
    "simulate": Check("root mean square error, in standard errors", _z_score, 5),
}
