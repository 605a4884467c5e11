"""Who meets whom, on what work, and to what accuracy."""

import functools
from typing import Any

from bench.speed.americans import jobs, references
from bench.speed.duels import Duel, Work
from bench.speed.ladders import Ladder, Rung
from pricing import American, European

_TOLERANCES = tuple(float(f"{digit}e-{power}") for power in range(3, 9) for digit in (3, 1))
_STEPS = (4, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64, 96, 128)


def _by_tolerance(name: str, job: Any, tolerances: tuple[float, ...] = _TOLERANCES) -> Ladder:
    return [Rung(f"{name}(tolerance={each:g})", functools.partial(job, tolerance=each)) for each in tolerances]


def _with_cash(product: type) -> Duel:
    ours = [Rung(f"Pde(steps={n})", functools.partial(jobs.with_cash, product=product, steps=n)) for n in _STEPS]
    title, work = (
        f"{product.__name__}s with cash dividends to 1e-5",
        Work(references.with_cash(product), ours, (1_000,)),
    )
    return Duel(title, work, "QuantLib", lambda p: p.grids(product), 1e-5, 10)


_PRICES = Work(references.PRICES, _by_tolerance("ExerciseBoundary", jobs.prices))
_ONE = Work(
    references.PRICES,
    _by_tolerance("Auto", jobs.one_by_one, (1e-6, 1e-7)),
    (1_000,),
    "Each side builds the trade in the call. We build a Market too, and keep Auto's default tolerance",
)
_GREEKS = Work(
    references.GREEKS, _by_tolerance("ExerciseBoundary", jobs.greeks), caveat="It gives five Greeks, and we give ten"
)
_VOLS = Work(references.VOLS, _by_tolerance("implied_vol", jobs.vols))

DUELS = {
    "fast": Duel("Price, fast scheme", _PRICES, "QuantLib", lambda p: p.scheme("fast"), 1e-5, 20),
    "accurate": Duel("Price, accurate scheme", _PRICES, "QuantLib", lambda p: p.scheme("accurate"), 1e-6, 20),
    "one": Duel("One trade in each call", _ONE, "QuantLib", lambda p: p.one_by_one(), 1e-5),
    "tree-coarse": Duel("Price to 1e-4, tree", _PRICES, "fastvol", lambda p: p.trees("prices"), 1e-4),
    "tree-fine": Duel("Price to 1e-5, tree", _PRICES, "fastvol", lambda p: p.trees("prices"), 1e-5),
    "network": Duel("Price, network", _PRICES, "fastvol", lambda p: p.network("prices"), 2e-3),
    "greeks-tree": Duel("Greeks to 5%, tree", _GREEKS, "fastvol", lambda p: p.trees("greeks"), 0.05),
    "greeks-network": Duel("Greeks, network", _GREEKS, "fastvol", lambda p: p.network("greeks"), 0.5),
    "vol-tree": Duel("Implied vol to 0.001, tree", _VOLS, "fastvol", lambda p: p.trees("vols"), 1e-3),
    "vol-network": Duel("Implied vol, network", _VOLS, "fastvol", lambda p: p.network("vols"), 0.1),
    "cash-european": _with_cash(European),
    "cash-american": _with_cash(American),
}
