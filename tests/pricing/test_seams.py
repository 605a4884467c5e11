"""A payoff and a dynamics from outside the package run with every partner, and are refused where they must be."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from pricing import Asian, Auto, Barrier, Book, ClosedForm, European, MonteCarlo, Pde, Unsupported
from pricing.dynamics.base import Dynamics
from pricing.inputs.declared import within
from pricing.inputs.payoffs import over_spot, steps
from pricing.kernels.elementary import at_least, path_log
from pricing.kernels.paths import Move, PayoffRule, StepRule
from pricing.products.option import Option, paid_at_expiry
from tests.references import inputs


def pay_cash(row, move, paths, i):
    return row.cash if row.sign * (move.price - row.strike) > 0.0 else 0.0, 0.0


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Digital(Option, has_payoff=True):
    cash: float = within(0, 1e100, default=1.0)

    def payoff(self, schedule):
        cash = over_spot(schedule, "cash")
        return dataclasses.replace(paid_at_expiry(PayoffRule(pay_cash), schedule, cash=cash), bound=cash)


def advance_normally(date, paths, i, z):
    before = at_least(paths.price[i], 1e-100)
    after = paths.price[i] = paths.price[i] + date.change + date.deviation * z
    return Move(after, path_log(at_least(after, 1e-100)), path_log(before), date.deviation / before)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Bachelier(Dynamics):
    normal_vol: float = within(0, 1e100)

    STEP = StepRule(advance_normally, lanes=(("price", 1.0),))

    def step_terms(self, schedule):
        deviation = over_spot(schedule, "normal_vol") * np.sqrt(steps(schedule.times))
        return {"change": steps(np.expm1(schedule.log_forwards)), "deviation": deviation}


SIMULATION = MonteCarlo(paths=2**15, sobol=True)
NORMAL = {"vol": Bachelier(normal_vol=[10.0, 20.0]), "r": 0, "dividend": 0, "expiry": 1}
DEVIATION = np.array([10.0, 20.0])


def normal_call(moneyness, deviation):
    return moneyness * stats.norm.cdf(moneyness / deviation) + deviation * stats.norm.pdf(moneyness / deviation)


@pytest.mark.parametrize(
    ("product", "terms", "exact"),
    [
        (European, {}, normal_call(-5, DEVIATION)),
        (Digital, {"cash": 7}, 7 * stats.norm.cdf(-5 / DEVIATION)),
        (Asian, {"fixings": 2}, normal_call(-5, DEVIATION * np.sqrt(5 / 8))),
        (Barrier, {"barrier": 70}, normal_call(-5, DEVIATION) - normal_call(-25, DEVIATION)),  # by reflection
    ],
)
def test_every_product_runs_on_a_new_dynamics(product, terms, exact):
    trade, market = inputs(product, **NORMAL, **terms)
    found = Auto(simulation=SIMULATION).price(trade, market)
    assert np.all(np.abs(found.price - exact) < 4 * found.std_error + 1e-3 * (product is Barrier))
    for engine in (ClosedForm(), Pde()):
        with pytest.raises(Unsupported):
            engine.price(trade, market)


def test_a_new_payoff_runs_on_lognormal_dynamics_and_in_a_book():
    vol = np.array([0.25, 4.0])
    trade, market = inputs(Digital, cash=7, vol=vol)
    exact = 7 * np.exp(-0.02) * stats.norm.cdf((np.log(80 / 85) + (0.03 - vol**2 / 2) / 2) / (vol * np.sqrt(0.5)))
    found = Book(positions=[trade]).value(market, pricer=Auto(simulation=SIMULATION))
    assert np.all(np.abs(found.price - exact) < 4 * found.std_error)
    assert found.std_error.max() < 2e-3
