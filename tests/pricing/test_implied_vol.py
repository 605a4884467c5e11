import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pricing import ClosedForm, Curve, Status, implied_vol
from tests.references import inputs


def implied(price, **changes):
    return implied_vol(price, *inputs(**{"vol": None, "dividend": 0} | changes))


def test_a_quote_under_the_bound_shows_the_bound():
    found = implied(31, strike=50, expiry=1, r=0.05)
    assert np.isnan(found.vol)
    assert (found.status, found.bound) == (Status.BELOW_BOUND, pytest.approx(32.4385287749643))


def test_a_put_under_strike_less_spot_is_valid():
    assert implied(26.1778310874077, kind="put", spot=50, strike=80, expiry=1, r=0.05).vol == pytest.approx(0.2)


def test_bad_quotes_spoil_no_other_row():
    found = implied(pd.Series([4.06886615521416, -1, 80, np.nan, np.inf], list("abcde")), dividend=0.01)
    assert found.vol["a"] == pytest.approx(0.25, abs=1e-14)
    assert found.vol[1:].isna().all()
    assert list(found.status) == [Status.OK, Status.BELOW_BOUND, Status.ABOVE_BOUND, Status.MISSING, Status.ABOVE_BOUND]


def test_short_and_in_the_money():
    found = implied([8.01777585909696, 2.46230379232826e-5], kind=["call", "put"], strike=72, expiry=3 / 365, r=0.03)
    assert found.vol == pytest.approx([0.3, 0.3], abs=1e-10)


def test_no_time_value():
    found = implied(50 - np.arange(4) * np.spacing(50.0), strike=30, expiry=0.25, r=0)
    assert (list(found.vol), set(found.status)) == ([0] * 4, {Status.NO_TIME_VALUE})
    assert list(implied([0, 1], expiry=0).status) == [Status.NO_TIME_VALUE, Status.ABOVE_BOUND]


def test_the_round_trip_is_as_good_as_the_quote_allows():
    rng = np.random.default_rng(0)
    vol, expiry = 10 ** rng.uniform([[-3], [-4]], [[0.7], [1.3]], (2, 200_000))
    distance = rng.uniform(-1, 1, 200_000) ** 3 * 36 * vol * np.sqrt(expiry)
    kind = rng.choice(["call", "put"], 200_000)
    trade, market = inputs(strike=80 * np.exp(distance.clip(-200, 200)), vol=vol, expiry=expiry, kind=kind, r=0.01)
    exact = ClosedForm().greeks(trade, market)
    found = implied_vol(exact.price, trade, market)
    one_ulp = np.spacing(exact.price) / np.maximum(exact.vega, 1e-290 * np.maximum(exact.price, 1))
    resolved = (one_ulp < 1e-6 * vol) & (exact.price > 1e-280 * np.maximum(trade.strike, 80))
    assert resolved.mean() > 0.7
    assert np.all(found.status[resolved] == Status.OK)
    assert np.all(np.abs(found.vol - vol)[resolved] <= (2e-14 * vol + 10 * one_ulp)[resolved])


@given(st.floats(), st.floats(0, 1e9), st.floats(0, 40), st.sampled_from(["call", "put"]))
def test_any_vol_found_gives_the_price_back(price, strike, expiry, kind):
    terms = {"strike": strike, "expiry": expiry, "kind": kind, "dividend": 0, "r": Curve(times=[1], rates=[0.03])}
    found = implied(price, **terms)
    assert np.isnan(found.vol) == (found.status not in (Status.OK, Status.NO_TIME_VALUE))
    if found.vol <= 1e4:
        again = ClosedForm().price(*inputs(vol=found.vol, **terms)).price
        assert again == pytest.approx(price, abs=1e-14 * max(strike, 80))
