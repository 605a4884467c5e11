"""Sells the paper's three trades at the exact price, and delta-hedges them weekly along simulated paths."""

import itertools
from typing import Any

import numpy as np

from bench.paper.scenario import TRADES, Scenario
from models.records import Record
from models.validation.domain import Points
from models.validation.sensitivities import greeks_of
from models.validation.subject import Subject
from pricing import ClosedForm, European, Market
from pricing.kernels.rows import Floats

PATHS = 2_000
REBALANCES = 49  # about a week apart, so the last still has the 7 days that Table 1 asks for
FEWEST_OWN_DELTAS = 0.5  # with fewer, the hedge would be more the reference's than the model's
_WILD_DELTA = 1e30  # stands for one that is not finite


def hedge(subject: Subject, seed: int) -> tuple[list[Record], dict[str, Floats]]:
    """Each hedge's record, and its profits by exact and by model deltas. Outside the domain, both use exact ones."""
    trades, market = Scenario.of_paper().case("ZC", TRADES)
    shocks = np.random.default_rng([seed, 3]).standard_normal((REBALANCES, PATHS))
    records, profits = [], {}
    for (variant, (kind, csa)), k in itertools.product(enumerate(subject.domain.variants), range(3)):
        if kind != subject.domain.kinds[0] or csa not in ("zero", "full"):
            continue
        terms = {"strike": trades.strike[k], "expiry": trades.expiry[k], "vol": market.vol[k]}
        fields = {name: getattr(market, name) for name in Market.FIELDS} | terms
        trade, start = subject.domain.build(fields, kind, csa)
        spots, points = _paths(fields, shocks, variant)
        name, inside = f"{'ZC' if csa == 'zero' else 'FC'} {k + 1}", subject.domain.contains(points.fields)
        (found,) = greeks_of(subject, subject.model, points, ["delta"])
        own = np.sum(subject.ask(subject.model, points[inside]).own & ~np.isnan(found[inside])) / len(points)
        records.append({"trade": name, "own_deltas": own})
        if own < FEWEST_OWN_DELTAS:
            continue
        exact = ClosedForm().greeks(*subject.domain.build(points.fields, kind, csa)).delta
        deltas = np.where(np.isnan(found), exact, found.clip(-_WILD_DELTA, _WILD_DELTA))
        by_exact, by_model = profits[name] = np.array([_profit(trade, start, spots, d) for d in (exact, deltas)])
        gap = np.sqrt(np.mean((by_model - by_exact) ** 2))
        records[-1] |= {"exact": _distribution(by_exact), "model": _distribution(by_model)}
        records[-1] |= {"gap": gap, "gap_over_strike": gap / trade.strike}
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


def _distribution(profit: Floats) -> Record:
    return {"mean": profit.mean(), "deviation": profit.std(ddof=1), "worst_percentile": np.quantile(profit, 0.01)}
