"""A function with planted flaws, and noisy references for it. Run it to measure what a sign-off catches."""

import zlib

import numpy as np
from scipy.special import ndtr

import models

INPUTS = {
    "spot": (50, 150),
    "strike": (60, 140),
    "expiry": (0.05, 3),
    "vol": (0.1, 0.6),
    "rate": (-0.01, 0.08),
    "dividend": (0, 0.06),
    "fixings": range(1, 2_001),
    "kind": ["call", "put"],
}
TOLERANCE = 1e-3


def exact(spot, strike, expiry, vol, rate, dividend, fixings, kind):
    sign, total = np.where(kind == "call", 1, -1), vol * np.sqrt(expiry * (0.5 + 0.5 / fixings))
    forward = spot * np.exp((rate - dividend) * expiry)
    high = np.log(forward / strike) / total + total / 2
    return sign * np.exp(-rate * expiry) * (forward * ndtr(sign * high) - strike * ndtr(sign * (high - total)))


def flawed(flaw):
    """Like a learnt model, it has a smooth error of half the tolerance too."""

    def model(**x):
        return exact(**x) + TOLERANCE * (0.5 * np.sin(x["spot"] / 9 + 3 * x["expiry"]) + flaw(x))

    return model


def distances(x, seed, names):
    centres = np.random.default_rng(seed).uniform(0.05, 0.95, len(names))
    return np.abs([(x[n] - INPUTS[n][0]) / np.ptp(INPUTS[n]) - c for n, c in zip(names, centres, strict=True)])


def box(side, seed, names=("spot", "expiry", "vol")):
    return lambda x: 3.0 * (distances(x, seed, names) < side / 2).all(axis=0)


def bump(side, seed, names=("spot", "expiry", "vol")):
    """Smooth, and `side` across at half its height."""
    return lambda x: 4 * 0.5 ** ((2 * distances(x, seed, names) / side) ** 2).sum(axis=0)


def judged(model, reference=exact, tolerance=TOLERANCE, domain=INPUTS, **options):
    return models.validate(model, tolerance, reference=reference, domain=domain, **{"workers": 0} | options)


CALLS = {"strike": (0.7, 1.8), "vol": (0.1, 0.4)}
DRAWS = ("fresh", "shared by a call", "seeded by position", "one seed", "seeded by the row", "unstated")


def call(strike, vol):
    high = -np.log(strike) / vol + vol / 2
    return ndtr(high) - strike * ndtr(high - vol)


def simulated(draws, seed=0, paths=400):
    """So few paths that far from the money none pays, and the standard error is 0."""
    stream = np.random.default_rng(seed)

    def reference(strike, vol):
        strike, vol = np.atleast_1d(strike)[:, None], np.atleast_1d(vol)[:, None]
        rng = np.random.default_rng(seed) if draws in ("seeded by position", "one seed") else stream
        if draws == "seeded by the row":
            seeds = ([seed, zlib.crc32(row.tobytes())] for row in np.hstack([strike, vol]))
            normal = np.array([np.random.default_rng(one).normal(size=paths) for one in seeds])
        else:
            normal = rng.normal(size=(1 if draws in ("shared by a call", "one seed") else len(vol), paths))
        paid = np.maximum(np.exp(vol * normal - vol**2 / 2) - strike, 0)
        mean, error = paid.mean(axis=1), paid.std(axis=1, ddof=1) / paths**0.5
        return mean if draws == "unstated" else {"value": mean, "std_error": error}

    return reference


if __name__ == "__main__":
    for shape, names in [(box, ("expiry",)), (box, ("spot", "expiry", "vol")), (bump, ("spot", "expiry", "vol"))]:
        for side in (2e-5,) if len(names) == 1 else (0.02, 0.03):
            caught = sum(judged(flawed(shape(side, seed, names))).verdict == "fail" for seed in range(20))
            print(f"{shape.__name__} in {len(names)} inputs, side {side:.3%}: {caught} of 20", flush=True)
    for draws in DRAWS:
        runs = [judged(call, simulated(draws, seed), 1e-6, CALLS, budget=2_048, seed=seed) for seed in range(50)]
        print(f"A right model, draws {draws}: {sum(run.verdict == 'fail' for run in runs)} of 50 fail", flush=True)
