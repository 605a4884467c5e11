"""`accuracy`, `timing` and `validate` on Americans: no wrong pricer passes, and a right one does."""

import dataclasses
import functools
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import models
from bench.paper.scenario import Scenario
from bench.paper.standard import Standard
from models.domain import Range
from models.features.american import AMERICAN as FEATURES
from models.features.american import DOMAIN
from models.problem import OUTSIDE
from models.validation import products, sign_off, sweep
from models.validation.boundary import beside_boundaries, under_negative_rates
from models.validation.domain_file import read_domain
from models.validation.examiner import Examiner
from models.validation.landmarks import landmarks
from models.validation.no_arbitrage import no_arbitrage
from models.validation.pricers import Candidate
from models.validation.scope import default_scope, discount_rate_of, network_scope, yield_of
from pricing import American, ClosedForm, Curve, European, ExerciseBoundary, Market, Prices
from pricing.engines.batch import Batch

# What is under test is where the checks look, so they get fewer points and a quicker reference.
RIGHT = ExerciseBoundary(tolerance=1e-5)
AMERICAN = dataclasses.replace(products.AMERICAN, reference=RIGHT, rough_reference=RIGHT, points=2**12)
RATES = Range(-0.02, 0.15)
SCOPES = {"default": default_scope(AMERICAN), "declared": network_scope(AMERICAN, DOMAIN)}


@pytest.fixture(autouse=True)
def _few_points(monkeypatch):
    monkeypatch.setitem(products.PRODUCTS, "american", AMERICAN)
    monkeypatch.setattr(sign_off, "_RELATION_POINTS", 2**8)
    monkeypatch.setattr(sweep, "SCOUTED_POINTS", 2**11)


class Row:
    """What a flaw may depend on."""

    def __init__(self, trade, market):
        self.trade, self.market, self.strike, self.is_put = trade, market, trade.strike, trade.sign < 0
        self.right, self.payoff = (
            RIGHT.price(trade, market).price,
            np.maximum(trade.sign * (market.spot - self.strike), 0),
        )
        self.rate = trade.share * market.collateral + (1 - trade.share) * market.funding
        self.carry = self.rate - market.repo + market.dividend

    @property
    def european(self):
        terms = {name: getattr(self.trade, name) for name in ("strike", "expiry", "kind", "csa")}
        return ClosedForm().price(European(**terms), self.market).price

    def is_exercised(self, times_strike=1.0):
        moved = Row(dataclasses.replace(self.trade, strike=self.strike * times_strike), self.market)
        return (moved.payoff > 0) & (moved.right - moved.payoff < 1e-12 * self.strike)

    @property
    def has_two_boundaries(self):
        rate, carry = np.where(self.is_put, self.rate, self.carry), np.where(self.is_put, self.carry, self.rate)
        return (carry < rate) & (rate < 0)


def model(price):
    return Candidate("model", SimpleNamespace(price=lambda *row: Prices(np.asarray(price(Row(*row))), None)))


def _one_boundary(row):
    """Exercises beyond the far boundary too, which at expiry lies at a spot of strike x rate / yield."""
    is_past = row.has_two_boundaries & (row.trade.sign * (row.rate * row.strike - row.carry * row.market.spot) > 0)
    return np.where(is_past & (row.payoff > 0), row.payoff, row.right)


FLAWS = {
    "the European": lambda r: r.european,
    "the larger of the European and the payoff": lambda r: np.maximum(r.european, r.payoff),
    "funding never makes a call worth exercising": lambda r: np.where(
        ~np.asarray(r.is_put) & (r.market.dividend == 0) & (r.rate > 0), np.maximum(r.european, r.payoff), r.right
    ),
    "one boundary under negative rates": _one_boundary,
    "no early exercise under negative rates": lambda r: np.where(
        r.has_two_boundaries, np.maximum(r.european, r.payoff), r.right
    ),
    "below the payoff deep in the money": lambda r: (
        r.right - 2e-4 * r.strike * ((r.payoff > 0.25 * r.strike) & r.is_exercised())
    ),
    "3 bp within 0.01% of the boundary": lambda r: (
        r.right + 3e-4 * r.strike * (r.is_exercised(1.0001) != r.is_exercised(0.9999))
    ),
    "NaN at the money": lambda r: np.where(r.strike == r.market.spot, np.nan, r.right),
}


def validate(candidate, scope):
    return sign_off.sign_off(candidate, SCOPES[scope], {"price": 1e-4}, 1024, 0)


@functools.cache
def surfaces(who):
    return {name: Candidate("", who).ask(*Scenario.of_paper(AMERICAN).case(name)) for name in AMERICAN.cases}


def accuracy(candidate, scope):
    scenario = Scenario.of_paper(AMERICAN)
    answers = {name: candidate.ask(*scenario.case(name)) for name in AMERICAN.cases}
    return Standard(scenario, surfaces(RIGHT), 500_000, 1e-4, 0).verdict(candidate, answers, SCOPES.get(scope))


@pytest.mark.parametrize(("command", "scope"), [(validate, "declared"), (accuracy, "default")])
class TestPlantedFlaws:
    @pytest.mark.parametrize("flaw", FLAWS)
    def test_a_flaw_fails(self, command, scope, flaw, monkeypatch):
        monkeypatch.setattr(sweep, "try_layouts", lambda *_: [])
        found = command(model(FLAWS[flaw]), scope)
        assert found.verdict == "fail"
        assert ("not finite" if "NaN" in flaw else "0.0001 of strike") in " ".join(found.reasons)

    def test_a_right_engine_passes(self, command, scope):
        assert command(Candidate("model", SimpleNamespace(price=ExerciseBoundary().price)), scope).verdict == "pass"


@pytest.mark.parametrize("is_put", [True, False])
def test_early_exercise_matters_on_each_surface(is_put):
    held = model(lambda r: np.where(r.is_put == is_put, np.maximum(r.european, r.payoff), r.right))
    found = accuracy(held, None)
    assert (found.verdict, found.examples[0]["kind"]) == ("fail", "put" if is_put else "call")


def test_the_declared_scope_is_covered_and_never_left():
    scope = SCOPES["declared"]
    points = scope.at(scope.cover(2**12, 0)) + landmarks(scope, 2**12, 0)
    inputs = scope.fields_of(points)
    rate, carry = discount_rate_of(inputs), yield_of(inputs)
    assert scope.has(points).all()
    for line in (rate, carry):
        assert RATES.low <= line.min() < RATES.low + 1e-9
        assert RATES.high - 1e-9 < line.max() <= RATES.high
    for variant in range(len(scope.variants)):
        own = points.variant == variant
        assert np.histogram2d(rate[own], carry[own], 5, [RATES[:2]] * 2)[0].min() > 10
        for rows in ((carry < rate) & (rate < 0), (rate < carry) & (carry < 0), (rate == 0) & (carry == 0)):
            assert (rows & own).any()
    np.testing.assert_allclose(scope.at(scope.place(points)).dividend, points.dividend, atol=1e-12)


@pytest.mark.parametrize("name", SCOPES)
def test_many_points_have_two_boundaries(name):
    scope = SCOPES[name]
    points = under_negative_rates(scope, 256, 0)
    rows = [Row(trade, market) for _, trade, market in Examiner(None, scope).batches(points, mixed=True)]
    assert (scope.has(points).all(), np.mean(rows[0].has_two_boundaries) > 0.3) == (True, True)
    assert not len(under_negative_rates(read_domain({"collateral": 0.03, "funding": 0.05}, AMERICAN), 256, 0))


def test_the_network_answers_its_whole_scope_itself():
    examiner = Examiner(None, scope := SCOPES["declared"])
    points = scope.at(scope.cover(2**12, 0)) + landmarks(scope, 2**12, 0) + beside_boundaries(examiner, 256, 0)
    (head,) = examiner.gather(points, lambda *row: FEATURES.features(FEATURES.batch(*row)).head, 1)
    assert not np.any(head == OUTSIDE)


def test_points_lie_on_both_sides_of_near_and_far_boundaries():
    given = {"kinds": "put", "csas": "full", "strike_over_spot": [1, 3], "expiry": [0.1, 0.5], "vol": [0.05, 0.1]}
    scope = read_domain(given | {"collateral": -0.01, "repo": 0.01, "dividend": 0}, AMERICAN)
    points = beside_boundaries(Examiner(None, scope), 64, 0)
    row = Row(*scope.build(points.fields | scope.variants[0]))
    lower, higher = row.is_exercised().reshape(2, -1)
    assert (len(lower), np.mean(lower != higher) > 0.95) == (64, True)
    assert 10 < lower.sum() < 54  # exercised at the lower strike alone: the far boundary
    assert np.all(row.is_exercised(1.031) != row.is_exercised(0.969))


@pytest.mark.parametrize(
    ("check", "flaw"),
    [
        ("bounds", lambda r: r.european),
        ("bounds", lambda r: r.right + r.market.spot),
        ("european", lambda r: np.where(r.rate < 0, r.payoff, r.right)),
        ("monotone", lambda r: r.right + 0.2 * r.strike),
        ("convex", lambda r: np.minimum(r.right, 0.1 * r.market.spot)),
        ("later", lambda r: np.maximum(r.european, r.payoff)),
    ],
)
def test_each_relation_holds_for_right_prices_and_not_for_wrong_ones(check, flaw):
    scope = SCOPES["declared"]
    points = scope.at(scope.cover(256, 0))
    right, wrong = (
        no_arbitrage(Examiner(model(price), scope), points, 0, lambda _: None)[check]
        for price in (lambda r: r.right, flaw)
    )
    assert (right.checked > 200, (right.worst or 0) < 1e-5, wrong.worst > 1e-3) == (True, True, True)


def test_a_domain_beyond_the_reference_is_named_as_the_cause(monkeypatch):
    def refuse(*_):
        raise ValueError("no scheme")

    refusing = dataclasses.replace(AMERICAN, reference=SimpleNamespace(price=refuse))
    monkeypatch.setitem(products.PRODUCTS, "american", refusing)
    monkeypatch.setattr(Candidate, "is_foreign", False)
    with pytest.raises(ValueError, match=r"narrow the domain.*no scheme"):
        models.validate(RIGHT, product="american", points=1024)


def test_a_given_rate_lifts_the_limit_on_the_yield():
    kept, lifted = (read_domain(given, AMERICAN, SCOPES["declared"]) for given in ({"vol": 0.2}, {"repo": 0.3}))
    assert (list(kept.limits), lifted.limits, lifted.ranges["dividend"]) == (["yield"], {}, Range(0, 0.08))
    assert read_domain({"kinds": "call"}, AMERICAN).ranges == SCOPES["default"].ranges


def test_a_sign_off_on_flat_rates_does_not_cover_curves():
    trade = American(strike=100, expiry=1, kind="put", csa="full")
    rates = 0.04, Curve(times=[0.5, 1], rates=[0.01, 0.04])
    markets = (Market(spot=100, vol=0.2, repo=repo, collateral=0.04, funding=0.05) for repo in rates)
    assert [SCOPES["default"].holds(Batch(trade, market)).all() for market in markets] == [True, False]


PRICERS = """
import time
from pricing import ExerciseBoundary

class Slow:
    def price(self, trade, market):
        time.sleep(0.1)
        return ExerciseBoundary(tolerance=1e-4).price(trade, market)

class Remembering:
    known = {}

    def price(self, trade, market):
        key = trade.kind, hasattr(trade.strike, "__len__")
        if key not in self.known:
            self.known[key] = ExerciseBoundary(tolerance=1e-4).price(trade, market)
        return self.known[key]

right = ExerciseBoundary(tolerance=3e-6)
"""


@pytest.fixture
def own_pricers(bench, own_imports, unrendered):
    Path("own.py").write_text(PRICERS)


def test_timing_says_which_is_the_better_choice(bench, own_pricers, brief_samples):
    run = bench("timing --product american --model own.py:Slow --model own.py:Remembering --rounds 3 --no-first-call")
    methods = {method["name"]: method for method in run.report("timing-american")["methods"]}
    default, matched = methods["own.py:Slow"]["rivals"]
    worst = {name: max(case["worst_error"] for case in m["surface"].values()) for name, m in methods.items()}
    assert (run.code, default) == (0, "Exercise boundary at 1e-6")
    assert 0 < worst[matched] <= worst["own.py:Slow"]
    assert float(matched.split()[-1]) >= 1e-4
    said = " ".join(run.out.split())
    assert said.index("The engine is the better choice here") < said.index("own.py:Remembering is the better choice")


def test_the_reports_state_their_scope(bench, own_pricers):
    for command, name in (("accuracy", "accuracy-american"), ("validate --points 1024", "validate-own-right")):
        assert bench(f"{command} --product american --model own.py:right").code == 0
        text = Path(f"reports/{name}.md").read_text()
        assert "American calls and puts under zero, full or 50% collateral, on flat rates and without cash" in text
        assert "funding -2% to 50%" in text
    assert bench("price reports/validate-own-right-worst.csv --out out.csv").code == 0
    worst = pd.read_csv("out.csv")
    assert list(worst["price"] / worst["strike"]) == pytest.approx(
        list(worst["model_price"] / worst["strike"]), abs=1e-5
    )
