"""On its Numba backend, the fastest that it has on a processor."""

import fast_vollib
import numpy as np

from bench.speed.workloads import Call, CallOptions

_SETTINGS = {"return_as": "numpy", "backend": "numba"}


def _arguments(calls: CallOptions) -> dict[str, object]:
    flag, dividend = np.full(len(calls.spot), "c"), calls.funding - calls.repo
    return {"flag": flag, "S": calls.spot, "K": calls.strike, "t": calls.expiry, "r": calls.funding, "q": dividend}


def price(calls: CallOptions) -> Call:
    given = _arguments(calls)
    return lambda: fast_vollib.fast_black_scholes_merton(sigma=calls.vol, **given, **_SETTINGS)


def greeks(calls: CallOptions) -> Call:
    """Five Greeks and no price. Its vega, theta and rho are in other units, so two are compared."""
    given = _arguments(calls) | {"model": "black_scholes_merton", "return_as": "dict", "backend": "numba"}

    def run() -> object:
        found = fast_vollib.get_all_greeks(sigma=calls.vol, **given)
        return {name: found[name] for name in ("delta", "gamma")}

    return run


def implied(calls: CallOptions) -> Call:
    given = _arguments(calls) | {"price": calls.prices, "model": "black_scholes_merton", "on_error": "ignore"}
    return lambda: fast_vollib.fast_implied_volatility(**given, **_SETTINGS)
