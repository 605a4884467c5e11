"""fastvol's trees and network. Its inputs are converted beforehand, and it checks none of them."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from fastvol import american

from bench.speed.americans import jobs
from bench.speed.americans.rows import STRIKE, Vanillas
from bench.speed.ladders import Call, Ladder, Rung

_TREES = {"binomial": american.bopm, "trinomial": american.ttree}
_STEPS = (32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536)
_TREE_ROWS, _NETWORK_ROWS = 1_000, 10_000
_NETWORK_BATCH = 4096  # a little quicker than its default
_ALL_GREEKS = dict.fromkeys(jobs.GREEKS[1:], True)
_PER_UNIT = np.array([1, 1, 1, 365, 100, 100])  # its theta is for a day, and its vega and rho for a point


def _call(rows: Vanillas, job: str, method: Any, bits: int, **settings: Any) -> Call:
    torch.set_num_threads(1)  # its trees share PyTorch's OpenMP
    tensor = functools.partial(torch.tensor, dtype=getattr(torch, f"float{bits}"))
    is_call = tensor(rows.sign > 0) if method is american.neural else torch.tensor(rows.sign > 0)
    terms = tensor(rows.spot), tensor(np.full(len(rows), STRIKE)), is_call, tensor(rows.days / 365)
    vol, rates = tensor(rows.vol), (tensor(rows.rate), tensor(rows.dividend))

    def bound(name: str, *inputs: Any, **more: Any) -> Call:
        return functools.partial(getattr(method, f"{name}_fp{bits}_batch"), *inputs, *rates, **settings, **more)

    price, greeks = bound("price", *terms, vol), bound("greeks", *terms, vol, **_ALL_GREEKS)
    if job == "greeks":
        return lambda: torch.stack([price(), *greeks()], dim=1).detach().numpy() * _PER_UNIT
    run = bound("iv", tensor(jobs.quotes(rows)), *terms) if job == "vols" else price
    return lambda: run().numpy()


def _tree(rows: Vanillas, job: str, tree: str, bits: int, steps: int, paired: bool) -> Call:
    """A binomial tree's error swings between odd and even steps, so the mean of two halves it."""
    first, second = (_call(rows.first(_TREE_ROWS), job, _TREES[tree], bits, n_steps=n) for n in (steps, steps + 1))
    return (lambda: (first() + second()) / 2) if paired else first


def trees(job: str) -> Iterator[Ladder]:
    for (tree, paired), bits in itertools.product(
        [("binomial", False), ("binomial", True), ("trinomial", False)], (32, 64)
    ):
        yield [
            Rung(
                f"{tree} tree of {steps} steps{' averaged with the next' * paired}, {bits} bits",
                functools.partial(_tree, job=job, tree=tree, bits=bits, steps=steps, paired=paired),
            )
            for steps in _STEPS
        ]


def network(job: str) -> Iterator[Ladder]:
    def prepare(rows: Vanillas) -> Call:
        return _call(rows.first(_NETWORK_ROWS), job, american.neural, 32, batch_size=_NETWORK_BATCH)

    yield [Rung("network, 32 bits", prepare)]
