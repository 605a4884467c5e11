import dataclasses

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pricing import American, Auto, ClosedForm, Csa, Dividends, European, Pde, implied_vol
from tests.references import inputs, ql_flat, ql_on_a_grid, ql_process

QUARTERLY = [(day, 1.5) for day in range(40, 731, 91)]


def case(product=European, cash=(), **changes):
    dividends = Dividends(times=[day / 365 for day, _ in cash], amounts=[amount for _, amount in cash])
    base = {"spot": 100, "strike": 95, "expiry": 1, "r": 0.03, "dividend": 0, "dividends": dividends}
    return inputs(product, **base | changes)


def one_dividend(sign, strike, time, amount, exercises=False, vol=0.25):
    """Black's formula after the ex-date, integrated over spot on it. A call may be exercised just before."""

    def value(z):
        spot, left = 100 * mp.exp((0.03 - vol**2 / 2) * time + vol * mp.sqrt(time) * z), 1 - time
        forward, deviation = max(spot - amount, 1e-30) * mp.exp(0.03 * left), vol * mp.sqrt(left) + 1e-30
        d = mp.log(forward / strike) / deviation + deviation / 2
        held = mp.exp(-0.03 * left) * sign * (forward * mp.ncdf(sign * d) - strike * mp.ncdf(sign * (d - deviation)))
        return float(max(held, spot - strike) if exercises else held) * mp.npdf(z)

    z = np.linspace(-8, 8, 4001 if exercises else 0)
    if exercises:
        return np.exp(-0.03 * time) * float(np.trapezoid([float(value(x)) for x in z], z))
    kinks = [
        (np.log(level / 100) - (0.03 - vol**2 / 2) * time) / (vol * time**0.5) for level in (amount, strike + amount)
    ]
    return float(mp.exp(-0.03 * time) * mp.quad(value, sorted({-10, -3, 0, 3, 10, *np.clip(kinks, -10, 10)})))


@pytest.mark.parametrize(("days", "cash", "expected"), [(365, (182, 8), 11.26098), (30, (29, 2), 6.10817)])
def test_an_american_call_is_exercised_just_before_the_dividend(days, cash, expected):
    assert Auto().price(*case(American, [cash], expiry=days / 365)).price == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("kind", ["call", "put"])
@pytest.mark.parametrize(("day", "amount"), [(182, 7), (1, 3), (364, 3), (365, 3), (182, 90), (182, 130), (182, 1e4)])
def test_a_european_matches_quadrature_whatever_the_dividend(kind, day, amount):
    exact = one_dividend(1 if kind == "call" else -1, 95, day / 365, amount)
    assert Auto().price(*case(cash=[(day, amount)], kind=kind)).price == pytest.approx(exact, abs=95e-6)


def test_a_tight_tolerance_is_met():
    exact = one_dividend(1, 150, 0.4, 7)
    assert Auto(tolerance=1e-10).price(*case(cash=[(146, 7)], strike=150)).price == pytest.approx(exact, abs=150e-10)


@pytest.mark.parametrize(("day", "amount"), [(1, 12), (200, 130)])
def test_an_american_call_matches_quadrature(day, amount):
    exact = one_dividend(1, 95, day / 365, amount, exercises=True)
    assert Auto().price(*case(American, [(day, amount)])).price == pytest.approx(exact, abs=95e-6)


def test_a_dividend_on_the_expiry_date():
    call, put = Auto().price(*case(American, [(365, 5)], kind=["call", "put"])).price
    assert call == pytest.approx(ClosedForm().price(*case()).price, abs=95e-6)
    assert put == pytest.approx(Auto().price(*case(American, [(364.99999, 5)], kind="put")).price, abs=2e-4)


@pytest.mark.parametrize("product", [European, American])
def test_quarterly_dividends_match_quantlib(product):
    for kind, strike, days in (("call", 90, 700), ("put", 110, 500), ("put", 95, 100)):
        process = ql_process(100, 0.25, ql_flat(0.06), ql_flat(0.01))
        exact = ql_on_a_grid(kind, strike, days, process, QUARTERLY, product is American, nodes=800)
        terms = {"kind": kind, "strike": strike, "expiry": days / 365, "repo": 0.05, "funding": 0.06}
        assert Auto().price(*case(product, QUARTERLY, **terms)).price == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("product", [European, American])
def test_with_no_vol_the_path_is_certain(product):
    call, put = Auto().price(*case(product, [(146, 10)], vol=0, kind=["call", "put"], strike=[80, 110])).price
    left = 100 - 10 * np.exp(-0.03 * 0.4)
    time = 0.4 if product is American else 1
    assert call == pytest.approx((100 if product is American else left) - 80 * np.exp(-0.03 * time), abs=1e-4)
    assert put == pytest.approx(110 * np.exp(-0.03 * time) - left, abs=1e-4)


@given(st.lists(st.tuples(st.integers(1, 400), st.floats(0.01, 4)), max_size=5), st.floats(0.05, 0.4))
def test_parity_bounds_and_convexity(cash, vol):
    strike, kind = np.array([80, 100, 120]), [["call"], ["put"]]
    trade, market = case(cash=cash, vol=vol, strike=strike, kind=kind)
    european = Auto().price(trade, market).price
    american = Auto(tolerance=1e-5).price(*case(American, cash, vol=vol, strike=strike, kind=kind)).price
    assert european[0] - european[1] == pytest.approx(np.exp(-0.03) * (market.forward(1) - strike), abs=3e-4)
    assert np.all(american >= np.maximum(european - 2e-3, np.array([[1], [-1]]) * (100 - strike)))
    assert np.all(np.diff(american, 2) > -4e-3)


def test_rows_that_expire_before_the_first_keep_their_engine():
    for product, quick in ((European, "closed-form"), (American, "exercise-boundary")):
        terms = {"expiry": [1, 0.1, 0.6, 0.3], "kind": "put"}
        paying, plain = case(product, [(182, 2)], **terms), case(product, **terms)
        assert list(Auto().engines(*paying)) == ["pde", quick] * 2
        assert list(np.sign(Auto().price(*paying).price - Auto().price(*plain).price)) == [1, 0, 1, 0]
        assert list(Auto().greeks(*paying).vega[1::2]) == list(Auto().greeks(*plain).vega[1::2])


def test_a_netting_set_pays_them_too():
    terms = {"cash": QUARTERLY, "strike": [90, 110, 100], "expiry": [2, 40 / 365, 0.7], "kind": ["call", "put", "put"]}
    trade, market = case(**terms, csa=Csa(threshold=np.inf), funding=0.08)
    apart = Auto().price(*case(**terms, funding=0.08)).price @ [1, -2, 3]
    assert Auto().price_netted(trade, [1, -2, 3], market).price == pytest.approx(apart, abs=6e-4)


@pytest.mark.parametrize("product", [European, American])
def test_greeks_and_implied_vol(product):
    trade, market = case(product, QUARTERLY, kind=["call", "put"], strike=105)
    found, price = Auto().greeks(trade, market), Pde(steps=128).price
    for name, greek, step in (("spot", found.delta, 0.1), ("vol", found.vega, 1e-3), ("repo", found.rho_repo, 1e-3)):
        up, down = (
            price(trade, dataclasses.replace(market, **{name: getattr(market, name) + h})) for h in (step, -step)
        )
        assert greek == pytest.approx((up.price - down.price) / (2 * step), rel=1e-3)
    moved = (
        case(product, [(day + h, x) for day, x in QUARTERLY], kind=trade.kind, strike=105, expiry=1 + h / 365)
        for h in (1, -1)
    )
    assert found.theta == pytest.approx(np.subtract(*(price(*each).price for each in moved)) * -365 / 2, rel=2e-3)
    assert implied_vol(found.price, trade, market).vol == pytest.approx([0.25, 0.25], abs=2e-6)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"times": [0.5, 0], "amounts": 1}, "already net of today's and past dividends"),
        ({"times": [0.5, 1], "amounts": [1, -1]}, "amounts must be.*row 1 is -1"),
        ({"times": [0.5, 1], "amounts": [1, 2, 3]}, "an amount for each time"),
        ({"times": np.linspace(1, 2, 3_000), "amounts": 1}, "there may be 2,000"),
    ],
)
def test_bad_dividends_are_named(given, message):
    with pytest.raises(ValueError, match=message):
        Dividends(**given)


def test_a_yield_is_not_taken_for_cash():
    with pytest.raises(ValueError, match="a yield is given as dividend"):
        inputs(dividends=0.02)


def test_a_quote_that_no_vol_or_many_fit_spoils_no_other():
    trade, market = case(American, [(10, 5)], strike=[40, 40, 95, 95])
    sure = 100 - 40 * np.exp(-0.03 * 10 / 365)
    found = implied_vol([sure, sure - 0.01, 150, Auto().price(trade, market).price[3]], trade, market).to_frame()
    assert list(found["status"]) == ["MANY_VOLS", "BELOW_BOUND", "ABOVE_BOUND", "OK"]
    assert (found["vol"][3], found["bound"][1]) == pytest.approx((0.25, sure), abs=1e-5)
