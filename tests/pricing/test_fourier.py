import dataclasses
import math

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
import QuantLib as ql
from hypothesis import given
from hypothesis import strategies as st

from pricing import (
    American,
    ClosedForm,
    Csa,
    Curve,
    Dividends,
    European,
    Fourier,
    Heston,
    Market,
    Unsupported,
    implied_vol,
)

SKEWED = {"v0": 0.02, "kappa": 2.0, "theta": 0.04, "xi": 0.6, "rho": -0.7}
GREEKS = ("delta", "gamma", "vega", "theta", "vanna", "volga", "rho_repo", "rho_funding", "rho_dividend")


def market(vol, spot=100.0, rate=0.03, **rates):
    vol = Heston(**vol) if isinstance(vol, dict) else vol
    return Market(spot=spot, vol=vol, **dict.fromkeys(("repo", "collateral", "funding"), rate) | rates)


def option(strike, expiry, kind="call", csa="zero"):
    return European(strike=strike, expiry=expiry, kind=kind, csa=csa)


def price(terms, strike, expiry, kind="call", **given):
    return Fourier().price(option(strike, expiry, kind), market(terms, **given)).price


def by_quantlib(terms, strike, days, rate, dividend):
    today = ql.Settings.instance().evaluationDate
    curves = (ql.YieldTermStructureHandle(ql.FlatForward(today, r, ql.Actual365Fixed())) for r in (rate, dividend))
    model = ql.HestonModel(ql.HestonProcess(*curves, ql.QuoteHandle(ql.SimpleQuote(100.0)), *terms))
    call = ql.VanillaOption(ql.PlainVanillaPayoff(ql.Option.Call, strike), ql.EuropeanExercise(today + days))
    call.setPricingEngine(ql.AnalyticHestonEngine(model, 1e-13, 1_000_000))
    return call.NPV()


def by_mpmath(strike, expiry, crossing, v0, kappa, theta, xi, rho):
    """The option that is out of the money on a forward of 1, by the textbook's formula along a straight line."""

    def integrand(u):
        z = mp.mpc(crossing, u)
        beta = kappa - rho * xi * z
        root = mp.sqrt(beta**2 - xi**2 * z * (z - 1))
        ratio, fade = (beta - root) / (beta + root), mp.exp(-root * expiry)
        log = v0 * (beta - root) * (1 - fade) / (1 - ratio * fade)
        log += kappa * theta * ((beta - root) * expiry - 2 * mp.log((1 - ratio * fade) / (1 - ratio)))
        return (mp.exp(log / xi**2) * strike ** (1 - z) / (z * (z - 1))).real

    peak = integrand(0)
    return float(mp.quad(lambda u: integrand(u) / peak, [0, *np.geomspace(10, 2e4, 24)], maxdegree=4) * peak / mp.pi)


def test_rows_with_their_own_parameters_match_quantlib():
    rng = np.random.default_rng(0)
    terms = rng.uniform([0.005, 0.1, 0.01, 0.05, -0.95], [0.3, 8, 0.3, 2, 0.7], (40, 5))
    strikes, days = rng.uniform(60, 160, 40), rng.integers(20, 3650, 40)
    expected = [by_quantlib(t, k, int(d), 0.03, 0.01) for t, k, d in zip(terms.tolist(), strikes, days, strict=True)]
    found = price(dict(zip(SKEWED, terms.T, strict=True)), strikes, days / 365, dividend=0.01)
    assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("strike", "kind", "crossing"), [(1.08, "call", 900), (0.85, "put", -450)])
def test_a_tiny_price_keeps_its_digits(strike, kind, crossing):
    expected = by_mpmath(strike, 2 / 365, crossing, **SKEWED)
    assert 0 < expected < 1e-18
    assert price(SKEWED, strike, 2 / 365, kind, spot=1.0, rate=0.0) == pytest.approx(expected, rel=1e-8, abs=0)


def test_strikes_that_share_contours_are_priced_as_if_alone_in_any_order():
    rng = np.random.default_rng(1)
    strikes, expiries = (
        100 * np.exp(rng.uniform(-1.5, 1.5, 1500)),
        rng.choice([1 / 365, 0.1, 1, 30], 1500, p=[0.5, 0.2, 0.2, 0.1]),
    )
    kinds = np.where(strikes > 100, "call", "put")
    together = price(SKEWED, strikes, expiries, kinds, rate=0.0)
    alone = [price(SKEWED, *row, rate=0.0) for row in zip(strikes[:200], expiries[:200], kinds[:200], strict=True)]
    assert together[:200] == pytest.approx(alone, rel=1e-8, abs=1e-280)
    assert (
        implied_vol(together, option(strikes, expiries, kinds), market(None, rate=0.0)).vol[together > 1e-280] > 0
    ).all()


@pytest.mark.parametrize("kappa", [0, 1e-9, 2])
@pytest.mark.parametrize("v0", [0, 0.09])
def test_without_vol_of_vol_it_is_black_at_the_mean_variance(kappa, v0):
    faded = float(1 + mp.expm1(-mp.mpf(kappa)) / kappa) if kappa > 1e-6 else kappa / 2
    trade = option([0, 60, 103, 105, 200], 1, [["call"], ["put"]])
    black = ClosedForm().price(trade, market(math.sqrt(v0 + (0.04 - v0) * faded))).price
    found = Fourier().price(trade, market({"v0": v0, "kappa": kappa, "theta": 0.04, "xi": 0, "rho": -0.5})).price
    assert found == pytest.approx(black, rel=1e-9, abs=1e-13)


def test_greeks_become_blacks_on_curves_and_at_the_edges():
    rates = {"repo": Curve(times=[0.5, 2], rates=[0.01, 0.04]), "funding": 0.06, "dividend": 0.02}
    trade = option([0, 70, 100, 130], [[0], [0.1], [3]], [[["call"]], [["put"]]], csa=0.3)
    found = Fourier().greeks(trade, market({"v0": 0.09, "kappa": 2, "theta": 0.09, "xi": 0, "rho": 0.3}, **rates))
    black = ClosedForm().greeks(trade, market(0.3, **rates))
    for name in ("price", "rho_collateral", *GREEKS):
        assert getattr(found, name) == pytest.approx(getattr(black, name), rel=1e-9, abs=1e-11), name


@pytest.mark.parametrize("kind", ["call", "put"])
def test_greeks_are_the_prices_derivatives(kind):
    strikes, h = np.array([70.0, 100, 125]), 1e-4

    def at(spot=0.0, vol=0.0, time=0.0, **rates):
        terms = SKEWED | {name: (math.sqrt(SKEWED[name]) + vol) ** 2 for name in ("v0", "theta")}
        return price(terms, strikes, 0.8 - time, kind, spot=100 + spot, **rates)

    expected = {
        "delta": (at(spot=h) - at(spot=-h)) / (2 * h),
        "gamma": (at(spot=0.01) - 2 * at() + at(spot=-0.01)) / 1e-4,
        "vega": (at(vol=h) - at(vol=-h)) / (2 * h),
        "theta": (at(time=h) - at(time=-h)) / (2 * h),
        "vanna": (at(0.01, h) - at(-0.01, h) - at(0.01, -h) + at(-0.01, -h)) / (0.04 * h),
        "volga": (at(vol=h) - 2 * at() + at(vol=-h)) / h**2,
        "rho_repo": (at(repo=0.03 + h) - at(repo=0.03 - h)) / (2 * h),
        "rho_funding": (at(funding=0.03 + h) - at(funding=0.03 - h)) / (2 * h),
        "rho_dividend": (at(dividend=h) - at(dividend=-h)) / (2 * h),
    }
    found = Fourier().greeks(option(strikes, 0.8, kind), market(SKEWED))
    for name in GREEKS:
        assert getattr(found, name) == pytest.approx(expected[name], rel=1e-4), name


def sizes(highest):
    return st.just(0.0) | st.floats(-8, math.log10(highest)).map(lambda power: min(10**power, highest))


@given(sizes(25), sizes(1000), sizes(25), sizes(50), st.sampled_from([-1, 1]) | st.floats(-1, 1), sizes(50))
def test_calls_fall_and_are_convex_in_strike_anywhere_in_the_limits(v0, kappa, theta, xi, rho, expiry):
    strikes = np.append(0, 100 * np.exp(np.sinh(np.linspace(-4, 4, 21)) / 10))
    calls = price({"v0": v0, "kappa": kappa, "theta": theta, "xi": xi, "rho": rho}, strikes, expiry, rate=0.0)
    slopes = np.diff(calls) / np.diff(strikes)
    assert calls[0] == 100
    assert (calls >= 0).all()
    assert (np.diff([-1, *slopes, 0]) > -1e-9).all()


def test_a_series_keeps_its_index_and_no_rows_give_no_prices():
    v0 = pd.Series([0.02, 0.05], index=["a", "b"])
    assert list(price(SKEWED | {"v0": v0}, 100, 1).index) == ["a", "b"]
    assert Fourier().greeks(option(np.empty(0), 1), market(SKEWED)).vega.shape == (0,)


def test_what_it_cannot_take_is_refused():
    heston = market(SKEWED)
    for trade, given_market, cause in [
        (option(100, 1), market(0.2), "needs a Market whose vol is Heston"),
        (American(strike=100, expiry=1, kind="put", csa="full"), heston, "American"),
        (option(100, 1, csa=Csa(threshold=1)), heston, "thresholds"),
        (option(100, 1), dataclasses.replace(heston, dividends=Dividends(times=0.5, amounts=1)), "cash dividends"),
    ]:
        with pytest.raises(Unsupported, match=cause):
            Fourier().price(trade, given_market)
    with pytest.raises(ValueError, match=r"strike must be .* row 1"):
        price(SKEWED, np.array([100.0, -1]), 1)
