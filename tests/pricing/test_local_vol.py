"""Local vol against the surface that it must reprice, against Black-Scholes in its limit, and against QuantLib."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
import QuantLib as ql
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg

from pricing import (
    American,
    Auto,
    Barrier,
    Book,
    ClosedForm,
    Csa,
    Curve,
    Dividends,
    European,
    FittedSurface,
    LocalVol,
    Market,
    MonteCarlo,
    Pde,
    Position,
    Unsupported,
    VolSurface,
)
from pricing.inputs.payoffs import Schedule, Timetable
from pricing.kernels.greeks import GREEKS
from tests.references import TODAY, ql_flat, ql_process, ql_terms

RATES = {"repo": 0.04, "collateral": 0.04, "funding": 0.04, "dividend": 0.01}
CASH = Dividends(times=[0.2, 0.7, 1.2, 2.5], amounts=2.0)
SIMULATION = MonteCarlo(paths=2**14, sobol=True)
POINT = 0.01  # of vol


def skewed(expiry, strike):
    x = 0.8 * np.log(strike / 100) / np.sqrt(0.05 * expiry * (1 + 0.05 * expiry))
    return np.sqrt(0.025 * (1 - 0.6 * x + np.hypot(x - 0.6, 0.8)))


def quotes(noise=0.0, seed=0, expiries=(0.1, 0.5, 1.0, 2.0)):
    expiry = np.array(expiries)[:, None] + np.zeros(15)
    strike = 100 * np.exp(0.22 * np.sqrt(expiry) * np.linspace(-2.5, 1.5, 15))
    vols = skewed(expiry, strike) + noise * np.random.default_rng(seed).standard_normal(expiry.shape)
    return {"expiries": expiry, "strikes": strike, "vols": vols}


def fitted(noise=0.0, seed=0, **more):
    return FittedSurface(**quotes(noise, seed), **{"spot": 100, "repo": 0.04, "dividend": 0.01} | more)


SMOOTH, SPIKY = fitted(), fitted(0.004)


def market_of(surface, **changes):
    return Market(**{"spot": 100, "vol": LocalVol(surface)} | RATES | changes)


def between_ten_deltas(expiries, product=European, **terms):
    expiry = np.array(expiries)[:, None]
    strike = 100 * np.exp(0.22 * np.sqrt(expiry) * np.array([-1.5, -0.6, 0.1, 1.1]))
    terms = {"kind": np.where(strike > 100, "call", "put"), "csa": "zero"} | terms
    return product(strike=strike, expiry=expiry, **terms)


def misses(trade, market, price):
    """In vol, from the price at the surface's own vol."""
    surface = market.dynamics.surface
    own = Auto().greeks(trade, replace(market, vol=surface.vol(expiry=trade.expiry, strike=trade.strike)))
    return np.abs(price - own.price) / own.vega


@settings(max_examples=12)
@given(noise=st.floats(0, 0.01), seed=st.integers(0, 1000), expiry=st.floats(0.02, 4))
def test_the_pde_reprices_a_surface_however_rough(noise, seed, expiry):
    trade, market = between_ten_deltas([0.5, expiry]), market_of(fitted(noise, seed))
    assert misses(trade, market, Pde().price(trade, market).price).max() < 0.005 * POINT


@pytest.mark.parametrize(
    ("surface", "changes"),
    [
        (VolSurface(**quotes()), {"repo": Curve(times=[0.3, 1.5], rates=[0.01, 0.06]), "spot": 97.0}),
        (FittedSurface(**quotes(expiries=[0.5]), spot=100), {}),
        (VolSurface(expiries=[0.5], strikes=[90], vols=[0.3]), {}),
        (FittedSurface(**quotes(), spot=100), {"dividends": CASH}),
    ],
)
def test_a_surface_takes_what_it_lacks_from_the_market(surface, changes):
    trade, market = between_ten_deltas([0.1, 0.5, 2.0]), market_of(surface, **changes)
    assert market.dynamics.surface is market.dynamics.surface
    np.testing.assert_allclose(market.dynamics.surface.forward(1.5), market.forward(1.5), rtol=1e-12)
    assert misses(trade, market, Pde().price(trade, market).price).max() < 0.005 * POINT


def test_local_vols_are_dupires_from_call_prices():
    time, spot, step = np.array([[0.05], [0.7], [3.0]]), np.array([93.0, 101.0, 108.0]), 1e-4

    def call(expiry=time, strike=spot):
        trade = European(strike=strike, expiry=expiry, kind="call", csa="full")
        return ClosedForm().price(trade, market_of(SMOOTH, vol=SMOOTH)).price

    up, down = call(strike=spot * (1 + step)), call(strike=spot * (1 - step))
    rise = (call(time + 1e-6) - call(time - 1e-6)) / 2e-6 + 0.01 * call() + 0.03 * (up - down) / (2 * step)
    expected = np.sqrt(2 * rise * step**2 / (up - 2 * call() + down))
    np.testing.assert_allclose(LocalVol(SMOOTH).vol(time=time, spot=spot), expected, rtol=1e-4)


@pytest.mark.parametrize("dividends", [None, CASH])
@pytest.mark.parametrize("csa", ["zero", Csa(threshold=4)])
@pytest.mark.parametrize("product", [European, American])
def test_a_flat_surface_gives_black_scholes(product, csa, dividends):
    flat = VolSurface(expiries=[1.0], strikes=[100], vols=[0.25])
    market = market_of(flat, funding=0.08, repo=Curve(times=[0.5, 3], rates=[0.03, 0.05]), dividends=dividends)
    trade = product(strike=[90, 105], expiry=[0.9, 2.7], kind=["call", "put"], csa=csa)
    found, expected = Pde().greeks(trade, market), Pde(steps=128).greeks(trade, replace(market, vol=0.25))
    np.testing.assert_allclose(found.price, expected.price, atol=1e-3 if dividends else 1e-4)
    for name in GREEKS:
        size = np.abs(expected.vega if name == "volga" else getattr(expected, name)).max()
        within = {"volga": 0.1, "vanna": 0.02}.get(name, 0.005) * size
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=within, err_msg=name)


def test_a_netting_set_in_a_book():
    flat, csa = VolSurface(expiries=[1.0], strikes=[100], vols=[0.25]), Csa(threshold=3, own_threshold=1)
    legs = European(strike=[95, 100], expiry=[0.3, 1.5], kind=["call", "put"], csa=csa)
    book = Book(positions=[Position(trade=legs, quantity=[2, -1], netting_set="A")])
    market = market_of(flat, funding=0.1)
    assert book.value(market).total == pytest.approx(book.value(replace(market, vol=0.25)).total, abs=2e-4)


def test_greeks_hold_the_local_vols_and_move_the_implied_ones():
    trade, market = between_ten_deltas([0.7]), market_of(SPIKY)
    found, black = Auto().greeks(trade, market), ClosedForm().greeks(trade, replace(market, vol=SPIKY))
    up, down = (Auto().price(trade, replace(market, spot=spot)).price for spot in (100.1, 99.9))
    np.testing.assert_allclose(found.price, black.price, rtol=1e-12)
    np.testing.assert_allclose(found.delta, (up - down) / 0.2, atol=3e-4)
    np.testing.assert_allclose(found.gamma, (up - 2 * found.price + down) / 0.01, rtol=0.05)
    np.testing.assert_allclose(found.vega, black.vega, rtol=2e-3)
    assert np.all(found.delta < black.delta - 0.01)  # vols fall as spot rises


def test_auto_uses_black_only_where_the_market_is_the_surfaces_own():
    trade = European(strike=100, expiry=[0.1, 1], kind="put", csa="zero")
    for changes, expected in [
        ({}, ["closed-form", "closed-form"]),
        ({"spot": [100, 101]}, ["closed-form", "pde"]),
        ({"repo": [0.05, 0.04]}, ["pde", "closed-form"]),
        ({"repo": Curve(times=[0.2, 0.5, 1], rates=[0.04, 0.08, 0.04])}, ["closed-form", "pde"]),
        ({"dividends": CASH}, ["closed-form", "pde"]),
    ]:
        market = market_of(SMOOTH, **changes)
        assert Auto().engines(trade, market).tolist() == expected
        np.testing.assert_allclose(Auto().price(trade, market).price, Pde().price(trade, market).price, atol=1e-4)
    assert Auto().engines(American(strike=100, expiry=1, kind="put", csa="zero"), market_of(SMOOTH)) == "pde"


@pytest.fixture(scope="module")
def known():
    """A surface from QuantLib's prices under a smooth local vol, and that process at any spot."""
    levels = np.geomspace(5, 600, 200)
    vols = np.tile(0.22 - 0.1 * np.tanh(2 * np.log(levels / 100)), (2, 1)).T
    table = ql.FixedLocalVolSurface(TODAY, [0.0, 9.0], list(levels), ql.Matrix(vols.tolist()), ql.Actual365Fixed())
    table.enableExtrapolation()

    def process(spot):
        flat = ql_process(spot, 0.3, ql_flat(0.04), ql_flat(0.01))
        parts = flat.stateVariable(), flat.dividendYield(), flat.riskFreeRate(), flat.blackVolatility()
        return ql.GeneralizedBlackScholesProcess(*parts, ql.LocalVolTermStructureHandle(table))

    days = np.array([18, 73, 146, 255, 365])[:, None] + np.zeros(11)
    strikes = 100 * np.exp(0.24 * np.sqrt(days / 365) * np.linspace(-3, 2, 11))
    implied = []
    for day, strike in zip(days.flat, strikes.flat, strict=True):
        option = ql.VanillaOption(*ql_terms("call" if strike > 100 else "put", strike, day))
        option.setPricingEngine(
            ql.FdBlackScholesVanillaEngine(process(100), 30, 400, 1, ql.FdmSchemeDesc.Douglas(), True)
        )
        implied.append(option.impliedVolatility(option.NPV(), process(100), 1e-9))
    return FittedSurface(expiries=days / 365, strikes=strikes, vols=implied, spot=100), process


def by_quantlib(option, engine, process):
    def price(steps):
        option.setPricingEngine(engine(process, steps, 400, 2, ql.FdmSchemeDesc.Douglas(), True))
        return option.NPV()

    return 2 * price(400) - price(200)


@pytest.mark.parametrize("spot", [100.0, 92.0])
def test_americans_against_quantlib(known, spot):
    surface, process = known
    option = ql.VanillaOption(ql_terms("put", 105.0, 365)[0], ql.AmericanExercise(TODAY, TODAY + 365))
    found = Auto().price(American(strike=105, expiry=1, kind="put", csa="zero"), market_of(surface, spot=spot))
    assert found.price == pytest.approx(by_quantlib(option, ql.FdBlackScholesVanillaEngine, process(spot)), abs=2e-3)


@pytest.mark.parametrize(
    ("style", "its_style", "barrier", "kind"),
    [("down-out", ql.Barrier.DownOut, 88.0, "call"), ("up-out", ql.Barrier.UpOut, 125.0, "call")],
)
def test_barriers_against_quantlib(known, style, its_style, barrier, kind):
    surface, process = known
    option = ql.BarrierOption(its_style, barrier, 0.0, *ql_terms(kind, 100.0, 365))
    trade = Barrier(strike=100, expiry=1, kind=kind, csa="zero", barrier=barrier, style=style)
    found = Auto().price(trade, market_of(surface))
    assert abs(found.price - by_quantlib(option, ql.FdBlackScholesBarrierEngine, process(100))) < 3 * found.std_error
    assert found.std_error < 0.03


@pytest.mark.parametrize(
    "market",
    [market_of(SPIKY), market_of(SMOOTH, spot=85, repo=0.1), market_of(fitted(dividends=CASH), dividends=CASH)],
)
def test_paths_agree_with_the_pde_and_keep_the_forward(market):
    trade = between_ten_deltas([0.7, 3.0])
    found = SIMULATION.price(trade, market)
    assert np.all(np.abs(found.price - Pde().price(trade, market).price) < 4 * found.std_error)
    assert found.std_error.max() < 0.12
    forward = SIMULATION.price(European(strike=0, expiry=1, kind="call", csa="zero"), market)
    assert abs(forward.price - market.forward(1) * np.exp(-0.04)) < 4 * forward.std_error < 0.4


def test_a_step_divides_by_the_exact_mean_of_its_map():
    times = np.array([[0.3], [0.3], [0.32]])
    terms = LocalVol(SPIKY).step_terms(Schedule(Timetable(None, None), lambda name: 100.0, times, 0.03 * times, None))
    z = np.linspace(-9, 9, 40_001)
    weights, nodes = np.exp(-z * z / 2) / np.exp(-z * z / 2).sum(), np.arange(terms["spots"].shape[2])
    for spots, means, per_spacing in zip(*(terms[n][:, 0] for n in ("spots", "means", "per_spacing")), strict=True):
        expected = [np.interp(node + per_spacing * z, nodes, spots) @ weights for node in nodes[::5]]
        np.testing.assert_allclose(means[::5], expected, rtol=1e-7)


def test_it_pickles():
    trade, market = between_ten_deltas([0.7]), market_of(VolSurface(**quotes()))
    assert np.array_equal(
        Pde().price(trade, pickle.loads(pickle.dumps(market))).price, Pde().price(trade, market).price
    )


def test_mistakes_are_named():
    plain, trade = VolSurface(**quotes()), European(strike=100, expiry=1, kind="put", csa="zero")
    with pytest.raises(ValueError, match="needs a FittedSurface or a VolSurface"):
        LocalVol(0.2)
    with pytest.raises(ValueError, match="at one spot, but the market has 2"):
        Pde().price(trade, market_of(plain, spot=[99, 100]))
    with pytest.raises(ValueError, match=r"ask market\.dynamics"):
        LocalVol(plain).vol(time=1, spot=100)
    with pytest.raises(ValueError, match="time must be"):
        LocalVol(SMOOTH).vol(time=-1, spot=100)
    with pytest.raises(ValueError, match="simulated up to"):
        SIMULATION.price(trade, market_of(VolSurface(expiries=[1], strikes=[100], vols=[30.0])))
    with pytest.raises(Unsupported, match="LocalVol"):
        ClosedForm().price(trade, market_of(SMOOTH))


def test_a_bias_that_no_steps_would_show_is_in_the_error():
    flat = Market(spot=100, vol=0.2, **RATES)
    trade = European(strike=np.array([100.0, 160.0]), expiry=1, kind="call", csa="full")
    found = SIMULATION.price(trade, replace(flat, vol=LocalVol(VolSurface(expiries=1, strikes=100, vols=0.2))))
    allowance = 1e-3 * 0.2 * ClosedForm().greeks(trade, flat).vega
    assert np.all((found.std_error > 0.99 * allowance) & (found.std_error < 2 * allowance))


def test_a_barrier_near_spot_on_a_rough_surface_matches_a_grid():
    market = Market(spot=100, vol=LocalVol(fitted(noise=POINT)), **RATES)
    logs, times = np.linspace(np.log(98.5), np.log(300), 1500), np.linspace(1, 0, 401) ** 2 / 2
    values, gap = np.maximum(np.exp(logs) - 100, 0), logs[1] - logs[0]
    for later, time in itertools.pairwise(times):
        variance = market.dynamics.vol(time=(later + time) / 2, spot=np.exp(logs)) ** 2
        down, up = ((later - time) * (variance / gap + side * (0.03 - variance / 2)) / (2 * gap) for side in (-1, 1))
        down[[0, -1]] = up[[0, -1]] = 0
        values = linalg.solve_banded((1, 1), [np.roll(-up, 1), 1 + down + up, np.roll(-down, -1)], values)
    trade = Barrier(strike=100, expiry=0.5, kind="call", csa="full", barrier=[98.5, 101], rebate=[0, 2])
    found = MonteCarlo(paths=2**16, sobol=True).price(trade, market)
    assert abs(found.price[0] - np.exp(-0.02) * np.interp(np.log(100), logs, values)) < 2 * found.std_error[0] < 0.08
    assert (found.price[1], found.std_error[1]) == pytest.approx((2, 0), abs=1e-8)
