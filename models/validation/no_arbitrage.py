"""Relations that any model's prices must obey. Each check gives a breach in currency, or NaN where it has no say."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.domain import Points
from models.validation.examiner import Examiner
from models.validation.pricers import Candidate
from models.validation.products import EUROPEAN
from models.validation.report import Relation
from models.validation.scope import forward_of
from pricing import ClosedForm, Market
from pricing.kernels.rows import Floats

ROUNDING = 1e-12  # of the strike: anything smaller is not counted as a breach
_STEPS = (1e-3, 0.3)  # relative steps in strike and expiry are drawn between these


def _terms(examiner: Examiner, points: Points) -> Floats:
    """The discounted forward of what the option is written on, the discount factor, and the sign."""

    def measure(trade: Any, market: Market) -> Any:
        discount = market.discount(trade.column("csa"), trade.expiry)  # a CSA with thresholds counts as none at all
        return np.broadcast_arrays(discount, trade.sign)

    discount, sign = examiner.gather(points, measure, 2)
    return np.array([discount * forward_of(points.fields), discount, sign])


def beyond_bounds(examiner: Examiner, points: Points, price: Floats) -> Floats:
    forward, discount, sign = _terms(examiner, points)
    strike = discount * points.strike
    lower, upper = np.maximum(sign * (forward - strike), 0), np.where(sign > 0, forward, strike)
    if examiner.scope.product.pays_early:  # at a negative rate or yield, what is paid later is worth more
        lower = np.maximum(sign * (points.spot - points.strike), 0)
        upper = np.maximum(upper, np.where(sign > 0, points.spot, points.strike))
    fields, ends = points.fields, np.ones(1)
    if "threshold" in fields:  # the discount lies between those of no collateral and of full collateral
        ends = np.array(np.broadcast_arrays(1.0, np.exp((fields["funding"] - fields["collateral"]) * fields["expiry"])))
    return np.maximum(lower * ends.min(axis=0) - price, price - upper * ends.max(axis=0))


@dataclass(frozen=True)
class Checks:
    examiner: Examiner
    points: Points
    price: Floats
    step: Floats

    def _neighbours(self) -> Iterator[Floats]:
        for side in (-1, 1):
            yield self.examiner.prices(self.points.moved(strike=self.points.strike * (1 + side * self.step)))

    def bounds(self) -> Floats:
        return beyond_bounds(self.examiner, self.points, self.price)

    def european(self) -> Floats:
        """The right to exercise early is never a burden."""
        held = Examiner(Candidate("European", ClosedForm()), dataclasses.replace(self.examiner.scope, product=EUROPEAN))
        return held.prices(self.points) - self.price

    def monotone(self) -> Floats:
        (lower, higher), sign = self._neighbours(), _terms(self.examiner, self.points)[2]
        return np.fmax(sign * (higher - self.price), sign * (self.price - lower))

    def convex(self) -> Floats:
        return self.price - sum(self._neighbours()) / 2

    def calendar(self) -> Floats:
        """At a fixed ratio of strike to forward, the price over the discounted forward rises with expiry."""
        later = self.points.moved(expiry=self.points.fields["expiry"] * (1 + self.step))
        (forward, discount, _), (far_forward, far_discount, _) = (
            _terms(self.examiner, self.points),
            _terms(self.examiner, later),
        )
        later = later.moved(strike=later.strike * (far_forward / far_discount) / (forward / discount))
        return self.price - self.examiner.prices(later) * forward / far_forward

    def later(self) -> Floats:
        """An American's holder may always exercise by the earlier date."""
        return self.price - self.examiner.prices(self.points.moved(expiry=self.points.expiry * (1 + self.step)))

    def parity(self) -> Floats | None:
        if len(self.examiner.scope.kinds) < 2:
            return None
        forward, discount, _ = _terms(self.examiner, self.points)
        call, put = (self.examiner.prices(self.points, kind=kind) for kind in ("call", "put"))
        return np.abs(call - put - (forward - discount * self.points.strike))

    def collateral(self) -> Floats | None:
        if not {"zero", "full"} <= set(self.examiner.scope.csas):
            return None
        zero, full = (self.examiner.prices(self.points, csa=csa) for csa in ("zero", "full"))
        return np.where(self.points.fields["collateral"] <= self.points.fields["funding"], zero - full, full - zero)

    def threshold(self) -> Floats:
        fields = self.points.fields
        higher = self.examiner.prices(self.points.moved(threshold=fields["threshold"] * (1 + self.step)))
        return np.sign(fields["funding"] - fields["collateral"]) * (higher - self.price)


def no_arbitrage(
    examiner: Examiner, points: Points, seed: int, progress: Callable[[float], None]
) -> dict[str, Relation]:
    step = np.exp(np.random.default_rng([seed, 2]).uniform(np.log(_STEPS[0]), np.log(_STEPS[1]), len(points)))
    checks, names, record = Checks(examiner, points, examiner.prices(points), step), examiner.scope.product.checks, {}
    for done, name in enumerate(names):
        progress(done / len(names))
        breach = getattr(checks, name)()
        size = np.full(len(points), np.nan) if breach is None else np.minimum(breach / points.strike, 1e100)
        relation = record[name] = Relation(int(np.sum(~np.isnan(size))), int(np.sum(size > ROUNDING)))
        if relation.breaches:
            row = int(np.nanargmax(size))
            relation.worst = float(size[row])
            relation.example = examiner.scope.row(points, row) | {"step": float(step[row])}
    return record
