"""Black's formula as textbooks give it, on any array library."""

import math
from typing import Any

from bench.speed.workloads import CallOptions
from pricing.kernels.rows import Floats


def arguments(calls: CallOptions) -> tuple[Floats, ...]:
    return calls.spot, calls.strike, calls.expiry, calls.vol, calls.repo, calls.funding


def call_price(xp: Any, ndtr: Any, spot: Any, strike: Any, expiry: Any, vol: Any, repo: Any, funding: Any) -> Any:
    total_vol, forward = vol * xp.sqrt(expiry), spot * xp.exp(repo * expiry)
    d1 = xp.log(forward / strike) / total_vol + 0.5 * total_vol
    return xp.exp(-funding * expiry) * (forward * ndtr(d1) - strike * ndtr(d1 - total_vol))


def call_greeks(xp: Any, ndtr: Any, spot: Any, strike: Any, expiry: Any, vol: Any, repo: Any, funding: Any) -> Any:
    root, forward, discount = xp.sqrt(expiry), spot * xp.exp(repo * expiry), xp.exp(-funding * expiry)
    total_vol = vol * root
    d1 = xp.log(forward / strike) / total_vol + 0.5 * total_vol
    d2, held = d1 - total_vol, discount * forward * ndtr(d1)
    density = discount * forward * xp.exp(-0.5 * d1 * d1) / math.sqrt(2 * math.pi)
    price = held - discount * strike * ndtr(d2)
    return {
        "price": price,
        "delta": held / spot,
        "gamma": density / (spot * spot * total_vol),
        "vega": density * root,
        "theta": funding * price - repo * held - 0.5 * density * vol / root,
        "vanna": -density * d2 / (spot * vol),
        "volga": density * root * d1 * d2 / vol,
        "rho_repo": expiry * held,
        "rho_funding": -expiry * price,
        "rho_dividend": -expiry * held,
    }
