import iv_engine
import numpy as np

from bench.speed.workloads import Call, CallOptions


def price(calls: CallOptions) -> Call:
    given = calls.spot, calls.strike, calls.expiry, calls.funding, calls.funding - calls.repo, calls.vol
    return lambda: iv_engine.black_scholes_prices(*given)


def implied(calls: CallOptions) -> Call:
    """It takes forwards and undiscounted prices, which are made outside the timed call."""
    forward, undiscounted = (
        calls.spot * np.exp(calls.repo * calls.expiry),
        calls.prices * np.exp(calls.funding * calls.expiry),
    )
    return lambda: iv_engine.implied_volatilities(undiscounted, forward, calls.strike, calls.expiry)
