"""The paper's general equation 9, for CSAs under which prices neither add nor scale."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pricing.engines.batch import Batch, require
from pricing.engines.executor import HERE, Runner
from pricing.engines.schedules import checked_for_paths
from pricing.inputs.fields import Field, limited_numbers, whole_number
from pricing.kernels.finite_differences import EXPIRY, FIRST_LEG, LAST_LEG, REFINEMENT, set_values
from pricing.kernels.rows import Floats
from pricing.market.market import RATES, Market
from pricing.market.term_structures import Curve
from pricing.products.option import Csa, European
from pricing.results import Prices, Status, Unsupported

MAX_STEPS = 5_000
MAX_TOTAL_VOL = 15.0
MAX_ACCRUED_SPREAD = 10.0
MAX_EXPIRIES_IN_A_SET = 5_000

_WORK_PER_BATCH = 4_000_000  # about a fifth of a second
_NO_CURVE = np.zeros((3, 1))


@dataclass(frozen=True, kw_only=True)
class Pde:
    """Finite differences for European options under any CSA. It steps through curves, and refuses a VolSurface.

    The error falls as 1 / steps^2. With `extrapolate`, a second grid of twice the size cancels that term.
    """

    steps: int = 64
    extrapolate: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", whole_number("steps", self.steps, 4, MAX_STEPS))

    def price(self, trade: European, market: Market, runner: Runner = HERE) -> Prices:
        """Each row alone, as one long option."""
        batch = _checked(trade, market, quantities=1.0)
        return batch.prices(np.maximum(self._values(batch, np.arange(batch.count), runner), 0.0))

    def price_netted(
        self,
        trades: European | Sequence[European],
        quantities: Field,
        market: Market,
        sets: Field = None,
        runner: Runner = HERE,
    ) -> Prices:
        """The value of one netting set. If `sets` numbers each row's set from 0, a value for each set."""
        batch = _checked(
            trades if not isinstance(trades, Sequence) else _joined(trades),
            market,
            quantities=quantities,
            sets=0 if sets is None else sets,
        )
        if sets is None:
            return Prices(float(self._values(batch, np.zeros(batch.count, np.int64), runner).sum()), Status.OK)
        numbers = np.ravel(sets)
        if (
            numbers.dtype.kind not in "iu"
            or numbers.size != batch.count
            or np.any(np.unique(numbers) != np.arange(len(np.unique(numbers))))
        ):
            raise ValueError("sets must give each row a whole number, using every number from 0 to the largest")
        values = self._values(batch, numbers, runner)
        return Prices(values, np.zeros(len(values), np.int8))

    def _values(self, batch: Batch, numbers: NDArray[np.int64], runner: Runner) -> Floats:
        if not batch.count:
            return np.empty(0)
        sets, legs = _lay_out(batch, numbers)
        curves = [
            r.segments if isinstance(r, Curve) else _NO_CURVE for r in (batch.market.collateral, batch.market.funding)
        ]
        work = np.cumsum(np.minimum(sets[LAST_LEG] - sets[FIRST_LEG], 100) ** 2 * (self.steps * sets[REFINEMENT]) ** 2)
        starts = np.flatnonzero(np.diff(work // _WORK_PER_BATCH, prepend=-1))

        def jobs() -> Iterator[Any]:
            for part in np.split(sets, starts[1:], axis=1):
                yield functools.partial(
                    self._solve, part, legs[:, int(part[FIRST_LEG, 0]) : int(part[LAST_LEG, -1])], curves
                )

        values = []
        for solved in runner.in_order(jobs()):
            values.append(solved)
            runner.report(len(values) / len(starts))
        return np.concatenate(values)

    def _solve(self, sets: Floats, legs: Floats, curves: Sequence[Floats]) -> Floats:
        operands, out = tuple(np.array(a, order="C") for a in (sets, legs, *curves)), np.empty((1, sets.shape[1]))
        operands[0][[FIRST_LEG, LAST_LEG]] -= sets[FIRST_LEG, 0]
        set_values((self.steps, bool(self.extrapolate)), operands, out)
        return out[0]


def _checked(trade: Any, market: Market, **extras: Field) -> Batch:
    require("Pde", trade, market, European, nonlinear=True)
    limited_numbers("quantities", extras["quantities"], (-1e100, 1e100))
    return checked_for_paths("Pde", Batch(trade, market, **extras))


def _joined(trades: Sequence[European]) -> European:
    """Trades given one by one, as rows of a single trade."""
    if not trades or not all(type(trade) is European for trade in trades):
        raise Unsupported("trades must be a European, or a list of them")
    if any(trade.indexes for trade in trades):
        raise ValueError("a list of trades cannot hold Series, whose rows it would not align; give one European")
    rows = [np.broadcast_arrays(*trade.columns, *trade.thresholds) for trade in trades]
    strike, expiry, sign, share, theirs, ours = (np.concatenate([np.ravel(row[k]) for row in rows]) for k in range(6))
    if len({type(trade.csa) is Csa for trade in trades}) > 1:
        raise ValueError("a netting set has one CSA, but these trades have different ones")
    csa = Csa(threshold=theirs, own_threshold=ours) if type(trades[0].csa) is Csa else share
    return dataclasses.replace(trades[0], strike=strike, expiry=expiry, kind=np.where(sign > 0, "call", "put"), csa=csa)


def _lay_out(batch: Batch, numbers: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """The kernel's tables of sets and of legs."""
    market, column = batch.market, batch.column
    flat = {name: np.zeros(batch.count) if isinstance(getattr(market, name), Curve) else column(name) for name in RATES}
    nonlinear = type(batch.trade.csa) is Csa
    limits = {n: batch.extra(n) if nonlinear else np.full(batch.count, np.inf) for n in ("threshold", "own_threshold")}
    common = {"spot": column("spot"), "vol": column("vol"), **flat, "csa": 1 - column("share"), **limits}
    leaders = np.unique(numbers, return_index=True)[1]
    for name, values in common.items():
        if (differing := np.flatnonzero(values != values[leaders][numbers])).size:
            raise ValueError(
                "a netting set is solved on one underlying, with one vol, one set of rates and one CSA, "
                f"but {name} differs in row {differing[0]}"
            )

    expiry, order = column("expiry"), np.lexsort((-column("expiry"), numbers))
    forward = column("spot") * np.exp((column("repo") - column("dividend")) * expiry)
    legs = np.array([expiry, forward, column("strike"), column("sign"), batch.extra("quantities")])[:, order]
    edges = np.append(0, np.cumsum(np.bincount(numbers)))
    latest = order[edges[:-1]]
    total_vol, spread = (
        (column("vol") * np.sqrt(expiry))[latest],
        np.abs((column("funding") - column("collateral")) * expiry)[latest],
    )
    expiries = np.add.reduceat(np.diff(legs[EXPIRY], prepend=-1.0) != 0, edges[:-1], dtype=np.int64)
    for what, values, limit in (
        ("vol x sqrt(expiry)", total_vol, MAX_TOTAL_VOL),
        ("(funding - collateral) x expiry", spread, MAX_ACCRUED_SPREAD),
        ("the number of expiries in a set", expiries, MAX_EXPIRIES_IN_A_SET),
    ):
        if values.max() > limit:
            raise ValueError(
                f"Pde takes {what} up to {limit:g}, but it is {values.max():g} at row {latest[values.argmax()]}"
            )
    refinement = np.maximum(1.0, np.maximum(total_vol / 1.5, 1.5 * spread))
    lines = (common[name][leaders] for name in ("vol", "collateral", "funding", "csa", *limits))
    return np.array([edges[:-1], edges[1:], *lines, refinement]), legs
