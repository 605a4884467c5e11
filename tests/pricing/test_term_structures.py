import pickle

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql
from hypothesis import given
from hypothesis import strategies as st

from pricing import ClosedForm, Curve, European, Market, VolSurface
from tests.references import TODAY, inputs, ql_european, ql_process

DAYS = np.array([30, 180, 365, 1095])


def both_curves(rates):
    discounts = [1.0, *np.exp(-rates * DAYS / 365)]
    theirs = ql.DiscountCurve([TODAY + int(days) for days in (0, *DAYS)], discounts, ql.Actual365Fixed())
    theirs.enableExtrapolation()
    return Curve(times=DAYS / 365, rates=rates), ql.YieldTermStructureHandle(theirs)


def test_prices_and_greeks_on_sloped_curves_match_quantlib():
    rng = np.random.default_rng(0)
    repo, collateral, funding, dividend = map(both_curves, rng.uniform(-0.01, 0.09, (4, 4)))
    market = Market(spot=100, vol=0.3, repo=repo[0], collateral=collateral[0], funding=funding[0], dividend=dividend[0])
    process = ql_process(100, 0.3, repo[1], dividend[1])
    for days in (1, 30, 100, 365, 800, 1095, 2500):
        for kind, csa, discount in (("call", "zero", funding), ("put", "full", collateral)):
            theirs = ql_european(kind, 105.0, days, process, discount[1])
            trade = European(strike=105, expiry=days / 365, kind=kind, csa=csa)
            assert ClosedForm().price(trade, market).price == pytest.approx(theirs.NPV(), abs=1e-12)
            ours = ClosedForm().greeks(trade, market)
            for name in ("delta", "gamma", "vega", "theta"):
                assert getattr(ours, name) == pytest.approx(getattr(theirs, name)(), rel=1e-9)


def test_a_curve_from_unsorted_discount_factors():
    curve = Curve.from_discounts(times=[2, 0, 1], discounts=[0.9, 1, 0.96])
    assert curve.discount([0, 1, 1.5, 2]) == pytest.approx([1, 0.96, (0.96 * 0.9) ** 0.5, 0.9])
    assert pickle.loads(pickle.dumps(curve)).rate(0) == pytest.approx(-np.log(0.96))


def test_a_surface_is_flat_outside_its_quotes():
    surface = VolSurface(expiries=[1, 1], strikes=[70, 90], vols=[0.3, 0.2])
    assert surface.vol(expiry=[1, 1, 1, 0, 9], strike=[120, 10, 75, 90, 90]) == pytest.approx(
        [0.2, 0.3, 0.275, 0.2, 0.2]
    )


def test_total_variance_is_linear_between_expiries():
    surface = VolSurface(expiries=[0.5, 1.5], strikes=[80, 100], vols=[0.3, 0.25])
    assert surface.vol(expiry=1, strike=85) == pytest.approx(0.263391343821318, rel=1e-14)


@given(st.dictionaries(st.tuples(st.sampled_from([0.1, 1, 2.5]), st.floats(1, 200)), st.floats(0.01, 2), min_size=1))
def test_quotes_are_reproduced_exactly(quotes):
    expiries, strikes = zip(*quotes, strict=True)
    surface = VolSurface(expiries=expiries, strikes=strikes, vols=list(quotes.values()))
    assert list(surface.vol(expiry=expiries, strike=strikes)) == list(quotes.values())


def test_a_series_keeps_its_index_on_curves_and_a_surface():
    surface = VolSurface(expiries=[0.5], strikes=[85], vols=[0.25])
    trade, market = inputs(expiry=pd.Series([0.5], ["a"]), vol=surface, r=Curve(times=[1], rates=[0.04]))
    assert ClosedForm().price(trade, market).price["a"] == pytest.approx(4.06886615521416)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Curve(times=[1, 2], rates=[0.1]), "times has 2, rates has 1"),
        (lambda: Curve(times=[1, 1], rates=[0.1, 0.2]), "two rates are given at times 1"),
        (lambda: Curve(times=[1, 2], rates=[0.1, np.nan]), "rates must be.*row 1 is nan"),
        (lambda: Curve(times=[0], rates=[0.1]), "a time above 0"),
        (lambda: Curve.from_discounts(times=[0, 1], discounts=[0.9, 0.8]), "at time 0 must be 1"),
        (lambda: VolSurface(expiries=[1, 1], strikes=[9, 9], vols=[0.1, 0.2]), "two vols"),
        (lambda: inputs(vol=Curve(times=[1], rates=[0.1])), "vol must be a number"),
    ],
)
def test_bad_nodes_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
