"""The paper's general equation 9, for CSAs under which prices neither add nor scale."""

import abc
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pricing.engines.batch import Batch
from pricing.engines.executor import HERE, Runner
from pricing.engines.takes import Takes
from pricing.inputs.fields import Field, limited_numbers, whole_number
from pricing.kernels import finite_differences
from pricing.kernels.rows import Floats, records
from pricing.market.market import RATES, Market
from pricing.market.term_structures import Curve
from pricing.products.csa import Csa
from pricing.products.european import European
from pricing.results import Prices, Status, Unsupported

MAX_STEPS = 5_000
MAX_TOTAL_VOL = 15.0
MAX_ACCRUED_SPREAD = 10.0
MAX_EXPIRIES_IN_A_SET = 5_000

_WORK_PER_BATCH = 8_000_000  # about a fifth of a second
_NO_CURVE = np.zeros((3, 1))
_THRESHOLDS = ("threshold", "own_threshold")
_TAKES = Takes("Pde", (European,), thresholds=True, surfaces=False)


class NettingEngine(abc.ABC):
    """An engine that can value several options as one claim."""

    @abc.abstractmethod
    def set_values(self, batch: Batch, sets: NDArray[np.int64], runner: Runner) -> Floats:
        """The value of each set. The batch has a column `quantities`."""

    def _each_alone(self, trade: Any, market: Market, runner: Runner) -> Prices:
        batch = _checked(trade, market, quantities=1.0)
        return batch.prices(np.maximum(self.set_values(batch, np.arange(batch.count), runner), 0.0))

    def price_netted(
        self,
        trades: European | Sequence[European],
        quantities: Field,
        market: Market,
        sets: Field = None,
        runner: Runner = HERE,
    ) -> Prices:
        """The value of one netting set, in currency. If `sets` numbers each row's set from 0, a value for each set."""
        batch = _checked(
            trades if not isinstance(trades, Sequence) else _joined(trades),
            market,
            quantities=quantities,
            sets=0 if sets is None else sets,
        )
        if sets is None:
            return Prices(float(self.set_values(batch, np.zeros(batch.count, np.int64), runner).sum()), Status.OK)
        numbers = np.ravel(sets)
        if (
            numbers.dtype.kind not in "iu"
            or numbers.size != batch.count
            or np.any(np.unique(numbers) != np.arange(len(np.unique(numbers))))
        ):
            raise ValueError("sets must give each row a whole number, using every number from 0 to the largest")
        values = self.set_values(batch, numbers, runner)
        return Prices(values, np.zeros(len(values), np.int8))


@dataclass(frozen=True, kw_only=True)
class Pde(NettingEngine):
    """Finite differences for European options under any CSA. It steps through curves, and refuses a VolSurface.

    The error falls as 1 / steps^2. With `extrapolate`, a second grid of twice the size cancels that term.

    >>> market = Market(spot=100, vol=0.2, repo=0.04, collateral=0.03, funding=0.05)
    >>> round(Pde().price(European(strike=100, expiry=1, kind="call", csa=Csa(threshold=5)), market).price, 3)
    9.948
    """

    steps: int = 64
    extrapolate: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", whole_number("steps", self.steps, 4, MAX_STEPS))

    def price(self, trade: European, market: Market, runner: Runner = HERE) -> Prices:
        """Each row alone, as one long option, in currency."""
        return self._each_alone(trade, market, runner)

    def set_values(self, batch: Batch, sets: NDArray[np.int64], runner: Runner, chosen: Any = slice(None)) -> Floats:
        if not batch.count:
            return np.empty(0)
        terms, legs = _lay_out(batch, sets)
        terms, rates = terms[chosen], (batch.market.collateral, batch.market.funding)
        curves = [rate.segments if isinstance(rate, Curve) else _NO_CURVE for rate in rates]
        work = np.minimum(terms["last_leg"] - terms["first_leg"], 100) * self.steps * terms["refinement"]
        parts = np.split(terms, np.flatnonzero(np.diff(np.cumsum(work**2) // _WORK_PER_BATCH)) + 1)
        spans = (slice(int(part["first_leg"][0]), int(part["last_leg"][-1])) for part in parts)
        values = []
        for solved in runner.in_order(
            functools.partial(self._solve, part, legs[span], curves) for part, span in zip(parts, spans, strict=True)
        ):
            values.append(solved)
            runner.report(len(values) / len(parts))
        return np.concatenate(values)

    def _solve(self, sets: NDArray[np.void], legs: NDArray[np.void], curves: Sequence[Floats]) -> Floats:
        terms, out = sets.copy(), np.empty((1, len(sets)))
        for end in ("first_leg", "last_leg"):
            terms[end] -= sets["first_leg"][0]
        operands = (terms, *(np.array(array, order="C") for array in (legs, *curves)))
        finite_differences.set_values((self.steps, bool(self.extrapolate)), operands, out)
        return out[0]


def _checked(trade: Any, market: Market, **columns: Field) -> Batch:
    limited_numbers("quantities", columns["quantities"], (-1e100, 1e100))
    return _TAKES.batch(trade, market, **columns).checked()


def _joined(trades: Sequence[European]) -> European:
    """Trades given one by one, as rows of a single trade."""
    if not trades or not all(type(trade) is European for trade in trades):
        raise Unsupported("trades must be a European, or a list of them")
    if any(trade.indexes for trade in trades):
        raise ValueError("a list of trades cannot hold Series, whose rows it would not align; give one European")
    if len({type(trade.csa) is Csa for trade in trades}) > 1:
        raise ValueError("a netting set has one CSA, but these trades have different ones")
    names = (*European.FIELDS, *trades[0].other_columns)
    rows = [map(np.ravel, np.broadcast_arrays(*map(trade.column, names))) for trade in trades]
    fields: dict[str, Any] = dict(zip(names, map(np.concatenate, zip(*rows, strict=True)), strict=True))
    if type(trades[0].csa) is Csa:
        fields["csa"] = Csa(**{name: fields.pop(name) for name in _THRESHOLDS})
    return European(**fields | {"kind": np.where(fields["kind"] > 0, "call", "put")})


def _lay_out(batch: Batch, numbers: NDArray[np.int64]) -> tuple[NDArray[np.void], NDArray[np.void]]:
    """The kernel's records of sets and of legs."""
    market, column = batch.market, batch.column
    flat = {name: np.zeros(batch.count) if isinstance(getattr(market, name), Curve) else column(name) for name in RATES}
    nonlinear = type(batch.trade.csa) is Csa
    limits = {n: column(n) if nonlinear else np.full(batch.count, np.inf) for n in _THRESHOLDS}
    common = {"spot": column("spot"), "vol": column("vol"), **flat, "csa": 1 - column("share"), **limits}
    leaders = np.unique(numbers, return_index=True)[1]
    for name, values in common.items():
        if (differing := np.flatnonzero(values != values[leaders][numbers])).size:
            raise ValueError(
                "a netting set is solved on one underlying, with one vol, one set of rates and one CSA, "
                f"but {name} differs in row {differing[0]}"
            )

    expiry, order = column("expiry"), np.lexsort((-column("expiry"), numbers))
    forward = column("spot") * np.exp(batch.log_growth())
    terms = {"expiry": expiry, "forward": forward, "strike": column("strike"), "sign": column("sign")}
    legs = records(batch.count, terms | {"quantity": column("quantities")})[order]
    edges = np.append(0, np.cumsum(np.bincount(numbers)))
    latest = order[edges[:-1]]
    total_vol, spread = (
        (column("vol") * np.sqrt(expiry))[latest],
        np.abs((column("funding") - column("collateral")) * expiry)[latest],
    )
    expiries = np.add.reduceat(np.diff(legs["expiry"], prepend=-1.0) != 0, edges[:-1], dtype=np.int64)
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
    shared = {name: common[name][leaders] for name in ("vol", "collateral", "funding", *limits)}
    sets = {"first_leg": edges[:-1], "last_leg": edges[1:], "uncovered": common["csa"][leaders], **shared}
    return records(len(leaders), sets | {"refinement": refinement}), legs
