"""Sells the paper's three trades at the exact price, and delta-hedges them weekly along simulated paths."""

import itertools
from typing import Any

import numpy as np

from models.domain import Points
from models.validation.examiner import Examiner
from models.validation.report import Hedge, Profit
from models.validation.sensitivities import greeks_of
from pricing import ClosedForm, European, Market
from pricing.kernels.rows import Floats

# The paper's section 4: one market and expiry, and three strikes, each with its quoted vol.
MARKET = {"spot": 51_564.09, "repo": 0.07, "collateral": 0.055, "funding": 0.085, "dividend": 0.0}
EXPIRY = 345 / 365
VOLS_BY_STRIKE = {42_716.80: 0.2232, 53_396.00: 0.185, 64_075.20: 0.1517}

PATHS = 2_000
REBALANCES = 49  # about a week apart, so the last still has the 7 days that Table 1 asks for
FEWEST_MODEL_DELTAS = 0.5  # with fewer, the hedge would be more the reference's than the model's
_WILD_DELTA = 1e30  # stands for one that is not finite


def hedge(examiner: Examiner, seed: int) -> tuple[list[Hedge], dict[str, Floats]]:
    """Each hedge's record, and its profits by exact and by model deltas. Outside the domain, both use exact ones."""
    shocks = np.random.default_rng([seed, 3]).standard_normal((REBALANCES, PATHS))
    scope, records, profits = examiner.scope, [], {}
    for (variant, words), (k, strike) in itertools.product(enumerate(scope.variants), enumerate(VOLS_BY_STRIKE, 1)):
        if words["kind"] != scope.kinds[0] or words["csa"] not in ("zero", "full"):
            continue
        fields = MARKET | {"strike": strike, "expiry": EXPIRY, "vol": VOLS_BY_STRIKE[strike]}
        trade, start = scope.build(fields | words)
        spots, points = _paths(fields, shocks, variant)
        name, inside = f"{'ZC' if words['csa'] == 'zero' else 'FC'} {k}", scope.has(points)
        (found,) = greeks_of(examiner, examiner.model, points, ["delta"])
        share = int(np.sum(examiner.ask(examiner.model, points[inside]).by_model & ~np.isnan(found[inside]))) / len(
            points
        )
        if share < FEWEST_MODEL_DELTAS:
            records.append(Hedge(name, share))
            continue
        exact = ClosedForm().greeks(*scope.build(points.fields | words)).delta
        deltas = np.where(np.isnan(found), exact, found.clip(-_WILD_DELTA, _WILD_DELTA))
        by_exact, by_model = profits[name] = np.array([_profit(trade, start, spots, d) for d in (exact, deltas)])
        gap = float(np.sqrt(np.mean((by_model - by_exact) ** 2)))
        records.append(Hedge(name, share, _distribution(by_exact), _distribution(by_model), gap, gap / strike))
    return records, profits


def _paths(fields: dict[str, Any], shocks: Floats, variant: int) -> tuple[Floats, Points]:
    """Spots at every date, and the trade as it stands at every rebalancing."""
    step, vol = fields["expiry"] / REBALANCES, fields["vol"]
    moves = (fields["repo"] - fields["dividend"] - vol * vol / 2) * step + vol * np.sqrt(step) * shocks
    spots = fields["spot"] * np.exp(np.vstack([np.zeros(PATHS), moves.cumsum(axis=0)]))
    then = {"spot": spots[:-1].ravel(), "expiry": np.repeat(fields["expiry"] - step * np.arange(REBALANCES), PATHS)}
    lines = {name: np.broadcast_to(value, shocks.size) for name, value in (fields | then).items()}
    return spots, Points(lines, np.full(shocks.size, variant))


def _profit(trade: European, market: Market, spots: Floats, deltas: Floats) -> Floats:
    """In today's money. Stock is financed at repo, and cash earns collateral under a CSA and funding without one."""
    step = trade.expiry / REBALANCES
    discounts = market.discount(trade.share, step * np.arange(1, REBALANCES + 1))
    gains = deltas.reshape(REBALANCES, PATHS) * (spots[1:] - spots[:-1] * market.forward(step) / market.spot)
    payoff = np.maximum(trade.sign * (spots[-1] - trade.strike), 0)
    return ClosedForm().price(trade, market).price + np.dot(discounts, gains) - np.ravel(discounts)[-1] * payoff


def _distribution(profit: Floats) -> Profit:
    return Profit(float(profit.mean()), float(profit.std(ddof=1)), float(np.quantile(profit, 0.01)))
