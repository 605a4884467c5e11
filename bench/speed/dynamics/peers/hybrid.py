"""Rough Bergomi in NumPy, by the hybrid scheme of Bennedsen, Lunde and Pakkanen (2017).

One simulation serves a whole smile. The convolution is a matrix product, which beats the FFT at these sizes.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from bench.speed.dynamics.rows import Options
from bench.speed.ladders import Call, Ladder, by_work
from bench.speed.smiles import SPOT
from pricing.kernels.rows import Floats

Draws = Callable[[int], Floats]  # so many more paths' normals: 2 x paths x steps

_STEPS, _PAIRS = (8, 16, 32, 64, 128, 256), tuple(2**power for power in range(7, 19))
_IN_CACHE = 2**15  # steps of paths at a time


def _random(steps: int, seed: int) -> Draws:
    generator = np.random.default_rng(seed)
    return lambda paths: generator.standard_normal((2, paths, steps))


@functools.cache
def _principal_steps(steps: int) -> Floats:
    """Turns normals into a Brownian motion's steps, so that the first, which are Sobol's best, shape it most."""
    times = np.arange(1.0, steps + 1)
    sizes, shapes = np.linalg.eigh(np.minimum.outer(times, times))
    return np.diff((shapes * np.sqrt(sizes)).T[::-1], prepend=0.0)


def _sobol(steps: int, seed: int) -> Draws:
    """On the leading components; scrambling more would cost more than it gave."""
    leading, rest = min(steps, 16), _random(steps, seed)
    points = qmc.Sobol(leading, rng=seed)

    def draws(paths: int) -> Floats:
        normals = rest(paths)
        normals[0, :, :leading] = ndtri(points.random(paths) + 2.0**-31)
        normals[0] = normals[0] @ _principal_steps(steps)
        return normals

    return draws


def _walker(smile: Options, steps: int) -> Callable[[Floats], Floats]:
    """From draws, on each path and its mirror image: the integrals of V dt, and of sqrt(V) against the vol's noise."""
    variance, eta, _, hurst = smile.terms.values()
    step, power, index = smile.days / 365 / steps, hurst + 0.5, np.arange(steps)
    lag = np.maximum(index - index[:, None], 0)
    scale = eta / 2 * math.sqrt(2 * hurst) * step**hurst  # halved, so that one exponential gives the vol itself
    kernel = scale * np.diff(np.arange(steps + 1) ** power, prepend=0.0)[lag] / power
    own = scale * math.sqrt(1 / (2 * hurst) - 1 / power**2) * (index > 0)  # what a step adds that its draw does not
    level = np.sqrt(variance * step) * np.exp(-(eta**2) / 4 * (step * index) ** (2 * hurst))

    def walk(normals: Floats) -> Floats:
        moves, within = normals
        shock = np.exp(moves @ kernel + own * within)
        one, other = level * shock, level / shock
        return np.array(
            [[np.vecdot(one, one), np.vecdot(other, other)], [np.vecdot(one, moves), -np.vecdot(other, moves)]]
        )

    return walk


def _plain(smile: Options, total: Floats, along: Floats, seed: int) -> Floats:
    """Given the vol's path, spot's own noise sums to one normal, which spares a third of the usual draws."""
    rho, own = smile.terms["rho"], np.random.default_rng([seed, 1]).standard_normal(len(total) // 2)
    spot = SPOT * np.exp(rho * along + np.sqrt((1 - rho**2) * total) * np.append(own, -own) - total / 2)
    return np.maximum(smile.sign[:, None] * (spot - smile.strike[:, None]), 0).mean(axis=1)


def black(forward: Any, strike: Any, variance: Any, sign: Any) -> Floats:
    deviation = np.sqrt(variance)
    above = (np.log(forward) - np.log(strike)) / deviation + deviation / 2
    return sign * (forward * ndtr(sign * above) - strike * ndtr(sign * (above - deviation)))


def _conditional(smile: Options, total: Floats, along: Floats, seed: int) -> Floats:
    """Black's price on each path of the vol, with McCrickerd and Pakkanen's (2018) timer option as a control."""
    rho, strike, sign = smile.terms["rho"], smile.strike[:, None], smile.sign[:, None]
    forward, budget = SPOT * np.exp(rho * along - rho**2 * total / 2), 1.0001 * total.max()
    paid, timer = (black(forward, strike, left, sign) for left in ((1 - rho**2) * total, rho**2 * (budget - total)))
    centred = timer - timer.mean(axis=1, keepdims=True)
    miss = timer.mean(axis=1) - black(SPOT, smile.strike, rho**2 * budget, smile.sign)
    slope = np.vecdot(paid, centred) / (np.vecdot(centred, centred) + 1e-300)
    return paid.mean(axis=1) - slope.clip(-2, 2) * miss  # a slope from the few paths that pay can be wild


def _simulation(
    rows: Options, steps: int, paths: int, price: Any, source: Any, extrapolate: bool, first_seed: int = 0
) -> Call:
    """`paths` counts pairs. Richardson's extrapolation walks each again in half the steps, as ours does."""
    size = min(paths, _IN_CACHE // steps)

    def one(seed: int, smile: Options) -> Floats:
        draws, fine, coarse = source(steps, seed), _walker(smile, steps), _walker(smile, steps // 2)
        walks = []
        for _ in range(paths // size):
            walks.append([fine(normals := draws(size))])
            if extrapolate:
                walks[-1].append(coarse((normals[..., ::2] + normals[..., 1::2]) / math.sqrt(2)))
        prices = [price(smile, *integrals.reshape(2, -1), seed) for integrals in np.concatenate(walks, axis=-1)]
        return 2 * prices[0] - prices[-1]

    smiles = list(enumerate(rows.by_smile(), first_seed))
    return lambda: np.concatenate([one(seed, smile) for seed, smile in smiles])


def at_its_finest(rows: Options, steps: int, paths: int) -> Floats:
    """On other seeds than any that is raced."""
    return _simulation(rows, steps, paths, _conditional, _sobol, extrapolate=True, first_seed=len(rows))()


def _ladders(name: str, price: Any, source: Any) -> Iterator[Ladder]:
    for extrapolate in (True, False):  # the likelier first, so that the other can be cut short
        job = functools.partial(_simulation, price=price, source=source, extrapolate=extrapolate)
        sizes = "{steps} steps" + " and half as many" * extrapolate + ", {paths:,} antithetic pairs"
        yield by_work(f"{name}, {sizes}", job, _STEPS[: 4 if extrapolate else None], _PAIRS)


def plain() -> Iterator[Ladder]:
    return _ladders("hybrid scheme", _plain, _random)


def conditional() -> Iterator[Ladder]:
    name = "hybrid scheme, conditional and with a control"
    yield from _ladders(name, _conditional, _random)
    yield from _ladders(f"{name}, on Sobol points", _conditional, _sobol)
