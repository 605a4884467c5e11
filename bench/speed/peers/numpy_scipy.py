import numpy as np
from scipy.special import ndtr

from bench.speed.peers.textbook import arguments, call_greeks, call_price
from bench.speed.workloads import Call, CallOptions

ONE_THREAD = True

_CHUNK = 32_768  # draws at a time, worked on in place so that they stay in cache


def price(calls: CallOptions) -> Call:
    return lambda: call_price(np, ndtr, *arguments(calls))


def greeks(calls: CallOptions) -> Call:
    return lambda: call_greeks(np, ndtr, *arguments(calls))


def simulate(calls: CallOptions, paths: int) -> Call:
    def run() -> object:
        generator, buffer = np.random.Generator(np.random.SFC64(0)), np.empty(min(paths, _CHUNK))
        sums, squares = np.zeros((2, len(calls.strike)))
        total_vol = calls.vol * np.sqrt(calls.expiry)
        median = calls.spot * np.exp(calls.repo * calls.expiry - 0.5 * total_vol**2)
        for row, strike in enumerate(calls.strike / median):
            for start in range(0, paths, _CHUNK):
                z = generator.standard_normal(out=buffer[: paths - start])
                z *= total_vol[row]
                np.exp(z, out=z)
                z -= strike
                np.maximum(z, 0.0, out=z)
                sums[row] += z.sum()
                squares[row] += np.einsum("i,i", z, z)
        return np.exp(-calls.funding * calls.expiry) * median * sums / paths

    return run
