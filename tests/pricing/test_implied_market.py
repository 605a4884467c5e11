"""Forwards, discounts and marks from bids and asks."""

import numpy as np
import pandas as pd
import pytest

from pricing import ClosedForm, Curve, European, imply_market
from tests.chains import GROWTH, RATE, SPOT, chain, keywords

CHAINS = {
    "liquid": {"strikes": 150, "spread": 0.002},
    "stale and crossed": {"strikes": 80, "stale": 0.1, "crossed": 0.03},
    "an event": {"expiries": np.array([3, 10, 40]) / 365, "strikes": 70, "jump": 0.06, "rho": -0.2, "spread": 0.03},
    "coarse ticks": {"expiries": (0.01, 0.1, 2), "vol": 0.9, "rho": 0.2, "tick": 1, "spread": 0.1, "stale": 0.05},
    "days apart": {"expiries": np.array([0.2, 1, 2, 3, 4, 7, 1800]) / 365, "strikes": 60, "stale": 0.02},
}


def implied(rows, **market):
    return imply_market(**keywords(rows), **{"spot": SPOT} | market)


def share_inside(found, rows):
    trade = European(strike=rows["strike"], expiry=rows["expiry"], kind=rows["kind"], csa="full")
    return ClosedForm().price(trade, found.market(funding=0.1)).price.between(rows["bid"], rows["ask"]).mean()


@pytest.mark.parametrize("settings", CHAINS.values(), ids=CHAINS)
def test_marks_lie_inside_the_spreads_even_of_quotes_left_out(settings):
    rows = chain(**settings)
    found = implied(rows)
    judged = rows["is_sound"] & (found.quotes["reason"] == "")
    assert judged.sum() > 0.3 * len(rows)
    assert share_inside(found, rows[judged]) >= 0.98
    assert share_inside(found, rows[rows["is_sound"] & (rows["bid"] > 0)]) >= 0.97
    is_held = np.random.default_rng(1).random(len(rows)) < 0.2
    assert share_inside(implied(rows[~is_held]), rows[judged & is_held]) >= 0.9


@pytest.mark.parametrize("collateral", [None, RATE])
def test_stale_quotes_move_neither_forwards_nor_discounts(collateral):
    times = np.array([1 / 365, 0.1, 1, 3])
    found = implied(chain(expiries=times, strikes=80, stale=0.15, crossed=0.05), collateral=collateral)
    assert list(found.expiries["forward"]) == pytest.approx(SPOT * np.exp(GROWTH * times), rel=1e-4)
    assert list(-np.log(found.expiries["discount"]) / times) == pytest.approx([RATE] * 4, abs=2e-3)


@pytest.mark.parametrize(
    "market", [{"spot": None}, {"spot": 5100}, {"dividend": Curve(times=[0.3, 2], rates=[0, 0.1])}]
)
def test_the_forwards_are_the_quotes_whatever_else_is_given(market):
    times = np.array([0.1, 0.3, 1, 1.5, 4])
    found = implied(chain(), **market)
    assert found.market(funding=0).forward(times) == pytest.approx(SPOT * np.exp(GROWTH * times), rel=3e-4)
    assert found.surface.spot == pytest.approx(market.get("spot") or SPOT, rel=1e-4)


@pytest.mark.parametrize(("which", "vol"), [(4, 0.06), (1, 0.15), (1, 0.25), (0, 0.4)])
def test_a_stale_expiry_spoils_no_other(which, vol):
    times = np.array([20, 21, 22, 30, 60]) / 365
    rows, stale = chain(expiries=times), chain(expiries=times[[which]], vol=vol)
    good = rows[rows["expiry"] != times[which]]
    met = implied(pd.concat([good, stale])).surface.to_frame().groupby("expiry")["met"].mean()
    assert list(met) == pytest.approx(1.0 * (np.arange(5) != which), abs=0.1)


def test_each_quote_that_is_dropped_has_its_reason():
    rows = chain(expiries=(0.5,), strikes=9)
    puts = rows[rows["sign"] < 0]
    extra = {
        "it has expired": puts[:1].assign(expiry=0.0),
        "it has no bid": puts[:1].assign(strike=1000, bid=0.0),
        "it has no ask": puts[:1].assign(strike=1100, ask=np.nan),
        "its bid is above its ask": puts[:1].assign(strike=1200, bid=2.0, ask=1.0),
        "no vol gives its mid price": puts[:1].assign(strike=1300, bid=1400.0, ask=1401.0),
        "it repeats another quote": puts[:1],
        "its expiry has no call and put at one strike to give the forward": puts.assign(expiry=0.7),
    }
    thin = chain(expiries=(1,), strikes=2)
    found = implied(pd.concat([rows, thin, *extra.values()]))
    reasons = list(found.quotes["reason"])
    assert set(reasons[: len(rows)]) == {"", "it is the in-the-money side"}
    assert reasons.count("its expiry has fewer than 3 good quotes") == 2
    assert reasons[len(rows) + len(thin) :] == [reason for reason, part in extra.items() for _ in range(len(part))]
    assert list(found.expiries["reason"].str[:7]) == ["", "no call", "it has "]
    assert set(found.surface.expiries) == {0.5}


def test_each_root_has_its_own_forward_and_the_fuller_gives_the_smile():
    weekly, monthly = chain(expiries=(0.1,), strikes=12), chain(expiries=(0.1,), strikes=30)
    weekly[["strike", "bid", "ask"]] *= 1.01
    rows = pd.concat([weekly.assign(root="W"), monthly.assign(root="M")])
    found = implied(rows, roots=rows["root"])
    assert list(found.expiries["forward"]) == pytest.approx(SPOT * np.exp(GROWTH / 10) * np.array([1, 1.01]), rel=1e-4)
    assert (list(found.expiries["reason"] == ""), share_inside(found, monthly[monthly["bid"] > 0])) == (
        [True, False],
        1,
    )


def test_calls_alone_need_a_repo():
    rows = chain().query("sign > 0")
    with pytest.raises(ValueError, match=r"no usable quotes.*no call and put at one strike"):
        implied(rows)
    assert share_inside(implied(rows, repo=GROWTH, collateral=RATE), rows[rows["bid"] > 0]) >= 0.98


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kinds": "straddle"}, '"call" or "put"'),
        ({"bids": [1, 2]}, "do not broadcast"),
        ({"strikes": -1}, "strike must be"),
        ({"expiries": np.nan}, "expiry must be"),
        ({"spot": None, "repo": 0.03}, "only with a spot"),
        ({"spot": 1e-3}, "too far from the quotes' forward"),
        ({"collateral": [0.1, 0.2]}, "one collateral"),
        ({"dividend": "1%"}, "dividend must be a number"),
        ({"bids": 0}, "no usable quotes"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        imply_market(**keywords(chain()) | {"spot": SPOT} | changes)
