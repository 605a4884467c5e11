"""A model's Greeks against the reference's."""

import functools
import operator
from typing import Any

import msgspec
import numpy as np

from models.domain import Points
from models.validation.comparison import summary
from models.validation.examiner import Examiner
from models.validation.pricers import Candidate
from models.validation.report import GreekError, GreekErrors
from pricing import Market
from pricing.kernels.rows import Floats

# The power of the strike that makes each Greek free of currency.
STRIKE_POWERS = {"delta": 0, "gamma": 1, "vega": -1, "theta": -1, "rho_repo": -1}
BUMP = 0.01  # relative
_BUMPED = {"delta": "spot", "gamma": "spot", "vega": "vol", "theta": "expiry", "rho_repo": "repo"}


def gives_greeks(examiner: Examiner) -> bool:
    return not examiner.scope.product.dynamics and all(
        getattr(who.pricer, "has_greeks", hasattr(who.pricer, "greeks")) for who in (examiner.model, examiner.reference)
    )


def greeks_of(examiner: Examiner, who: Candidate, points: Points, names: list[str]) -> Floats:
    """A line for each name, whatever the row's status. NaN is a row that was not asked, being outside the domain."""
    if not gives_greeks(examiner):
        return _bumped(examiner, who, points, names)

    def measure(trade: Any, market: Market) -> Any:
        found, shape = who.call("greeks", trade, market), np.shape(trade.strike)
        lines = np.array([who.checked(name, getattr(found, name, None), shape) for name in names])
        return np.where(np.isnan(lines), np.inf, lines)  # so that it counts as an error, and not as a gap

    inside, lines = examiner.scope.has(points), np.full((len(names), len(points)), np.nan)
    lines[:, inside] = examiner.gather(points[inside], measure, len(names), mixed=not who.is_foreign)
    return lines


def _bumped(examiner: Examiner, who: Candidate, points: Points, names: list[str]) -> Floats:
    """All the bumps go in one call, which a simulation prices on one table of draws."""
    bumped = _BUMPED | ({"vega": "variance"} if "variance" in points.fields else {})
    steps = {bumped[name]: BUMP * points.fields[bumped[name]] for name in names}
    moved = [points.moved(**{f: points.fields[f] + side * step}) for f, step in steps.items() for side in (1, -1)]
    middle, *prices = examiner.prices(functools.reduce(operator.add, moved, points), who).reshape(-1, len(points))
    lines = []
    for name in names:
        field = bumped[name]
        up, down = prices[2 * list(steps).index(field) :][:2]
        step = np.where(steps[field] == 0, np.nan, steps[field])
        slope = (down - up if name == "theta" else up - down) / (2 * step)
        slope *= 2 * np.sqrt(points.variance) if field == "variance" else 1.0  # per unit of its root
        lines.append((up + down - 2 * middle) / step**2 if name == "gamma" else slope)
    return np.array(lines)


def greek_errors(examiner: Examiner, points: Points) -> GreekErrors:
    """Where a model has no Greeks, it and the reference get the same bumps, so that the bump's own error cancels."""
    names = list(STRIKE_POWERS)
    scale = np.array([points.strike ** float(power) for power in STRIKE_POWERS.values()])
    found, expected = (scale * greeks_of(examiner, who, points, names) for who in (examiner.model, examiner.reference))
    errors = {}
    for name, ours, theirs in zip(names, found, expected, strict=True):
        rows = ~np.isnan(ours) & np.isfinite(theirs)
        size = np.minimum(np.abs(ours[rows] - theirs[rows]), 1e100)
        error = errors[name] = msgspec.convert(summary(size), GreekError, from_attributes=True)
        if error.rmse is not None:
            error.example, typical = examiner.scope.row(points[rows], size.argmax()), summary(theirs[rows]).rmse
            error.relative = error.rmse / typical if typical else None
    return GreekErrors(not gives_greeks(examiner), errors)
