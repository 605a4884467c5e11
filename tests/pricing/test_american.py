import dataclasses
import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pricing import (
    American,
    Auto,
    ClosedForm,
    Csa,
    Curve,
    Dividends,
    European,
    ExerciseBoundary,
    Pde,
    Status,
    Unsupported,
    implied_vol,
)
from pricing.kernels.greeks import GREEKS
from tests.references import inputs, ql_american

ENGINE, FINE = ExerciseBoundary(), ExerciseBoundary(tolerance=1e-8)
NEAR_THE_BOUNDARY = {"spot": 86, "expiry": 600 / 365, "vol": 0.22, "r": 0.12, "dividend": 0.01}
STRIKES = np.linspace(50, 200, 31)

rates = st.sampled_from([0.0, 0.05]) | st.floats(-0.05, 0.2)
markets = st.fixed_dictionaries(
    {
        "expiry": st.floats(1e-4, 10),
        "vol": st.floats(0, 1.5),
        "r": rates,
        "dividend": rates,
        "kind": st.sampled_from(["call", "put"]),
    }
)


def case(product=American, **changes):
    return inputs(product, **{"spot": 100, "strike": 100, "expiry": 1, "dividend": 0, "kind": "put"} | changes)


def random_fields(count, seed, lowest_rate=-0.02):
    rng = np.random.default_rng(seed)
    return {
        "spot": rng.uniform(60, 150, count),
        "expiry": rng.integers(1, 1826, count) / 365,
        "vol": rng.uniform(0.05, 1, count),
        "r": rng.uniform(lowest_rate, 0.15, count),
        "dividend": rng.uniform(lowest_rate, 0.15, count),
        "kind": rng.choice(["call", "put"], count),
    }


def tree(sign, steps, interest, growth, spot=100, expiry=1.0, vol=0.25):
    """A binomial tree on a strike of 100. `interest(time, value)` and `growth(time)` are per year."""
    step, values = expiry / steps, np.zeros(steps + 2)
    up, grown = vol * np.sqrt(step), np.append(0, np.cumsum([growth((k + 0.5) * step) * step for k in range(steps)]))
    for k in range(steps, -1, -1):
        values = (values[1:] + values[:-1]) / 2
        values -= step * interest((k + 0.5) * step, values - step * interest((k + 0.5) * step, values) / 2)
        values = np.maximum(
            values, sign * (spot * np.exp(grown[k] + up * np.arange(-k, k + 1, 2)) / np.cosh(up) ** k - 100)
        )
    return values.item()


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ({"spot": 110, "r": -0.03, "vol": 0.15, "expiry": 2, "kind": "call"}, 12.319406),
        ({"strike": 80, "repo": 0.04, "funding": 0.09, "vol": 0.2, "expiry": 2, "kind": "call"}, 25.310120),
        ({"r": 0.04, "dividend": 0.01, "vol": 0.002}, 0.00245240),
        (NEAR_THE_BOUNDARY, 14.11427),
    ],
    ids=["negative rate", "funding alone", "almost no vol", "near the boundary"],
)
def test_cases_that_trip_other_pricers(terms, expected):
    assert FINE.price(*case(**terms)).price == pytest.approx(expected, rel=3e-6)
    assert Auto().price(*case(**terms)).price == pytest.approx(expected, abs=8e-5)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-6, 1e-8])
def test_random_trades_match_quantlib_to_the_tolerance(tolerance):
    fields = random_fields(40, 1, lowest_rate=0)
    rows = zip(*(fields[name] for name in ("kind", "expiry", "spot", "vol", "r", "dividend")), strict=True)
    exact = [ql_american(kind, 100, round(expiry * 365), *market) for kind, expiry, *market in rows]
    assert Auto(tolerance=tolerance).price(*case(**fields)).price == pytest.approx(exact, abs=100 * (tolerance + 3e-8))


def test_every_scheme_keeps_its_tolerance_beside_the_boundary():
    rng = np.random.default_rng(2)
    rate, vol = np.exp(rng.uniform(np.log([1e-4, 0.01]), np.log([1, 3]), (2_000, 2))).T
    fields = {"r": rate, "vol": vol, "dividend": rate * rng.choice([-1, 0, 0.9, 1.2, 2], 2_000)}
    trade, market = case(**fields, spot=100 * np.exp(-vol * rng.uniform(0, 2, 2_000)))
    exact = ExerciseBoundary(tolerance=3e-8).price(trade, market).price
    for tolerance in (1e-3, 1e-4, 1e-5, 1e-6):
        assert np.abs(ExerciseBoundary(tolerance=tolerance).price(trade, market).price - exact).max() < 100 * tolerance


@pytest.mark.parametrize(
    ("spot", "dividend", "vol", "expiry"), [(80, -0.05, 0.2, 1), (55, -0.01, 0.2, 5), (14, -0.04, 0.3, 5)]
)
def test_two_boundaries_match_a_tree(spot, dividend, vol, expiry):
    terms = {"spot": spot, "vol": vol, "expiry": expiry}
    exact = np.mean([tree(-1, n, lambda _, v: -0.005 * v, lambda _: -0.005 - dividend, **terms) for n in (2000, 2001)])
    european = ClosedForm().price(*case(European, **terms, r=-0.005, dividend=dividend)).price
    for engine in (ENGINE, Pde()):
        assert engine.price(*case(**terms, r=-0.005, dividend=dividend)).price == pytest.approx(exact, abs=1e-3)
    assert exact > european + 0.005


def test_between_two_boundaries_it_is_exercised_and_on_either_side_it_is_not():
    spot = np.array([5, 30, 60, 95])
    found = ENGINE.greeks(*case(spot=spot, r=-0.005, dividend=-0.05, vol=0.1))
    assert list(found.price > 100 - spot) == [True, False, False, True] == list(found.delta != -1)


def test_curves_and_thresholds_match_a_tree():
    curves = {"repo": Curve(times=[0.5, 1], rates=[0.01, 0.05]), "funding": Curve(times=[0.25, 1], rates=[0.3, 0.15])}

    def interest(time, value):
        return 0.03 * value + ((0.3 if time < 0.25 else 0.1) - 0.03) * np.minimum(value, 6)

    for sign, kind in ((1, "call"), (-1, "put")):
        exact = np.mean([tree(sign, n, interest, lambda t: 0.01 if t < 0.5 else 0.09) for n in (2000, 2004, 2008)])
        found = Auto().price(*case(kind=kind, csa=Csa(threshold=6), collateral=0.03, **curves))
        assert found.price == pytest.approx(exact, abs=2e-3)


@pytest.mark.parametrize("tolerance", [1e-5, 1e-6])
def test_there_is_no_jump_where_auto_changes_engine(tolerance):
    auto, (trade, market) = Auto(tolerance=tolerance), case(**random_fields(150, 3))
    flat = auto.price(trade, market).price
    others = [
        (dataclasses.replace(trade, csa=Csa(threshold=0)), market),
        (trade, dataclasses.replace(market, dividends=Dividends(times=[1e-3, 0.5], amounts=1e-9))),
    ]
    assert set(auto.engines(trade, market)) == {"exercise-boundary"}
    for other in others:
        assert set(auto.engines(*other)) == {"pde"}
        assert auto.price(*other).price == pytest.approx(flat, abs=100 * tolerance)


def test_there_is_no_jump_where_the_boundary_is_taken_to_be_flat():
    vol = np.linspace(0.0038, 0.0046, 41)
    for terms in ({"r": 0.05}, {"r": 0.05, "dividend": 0.1, "spot": 51.5}, {"r": -0.01, "dividend": -0.06}):
        assert np.abs(np.diff(FINE.price(*case(**terms, vol=vol)).price, 3)).max() < 2e-7


@given(markets)
def test_it_is_bounded_monotone_and_convex(fields):
    sign, slack = 1 if fields["kind"] == "call" else -1, 4e-6 * STRIKES[-1]
    price = ENGINE.price(*case(strike=STRIKES, **fields)).price
    assert np.all(price >= ClosedForm().price(*case(European, strike=STRIKES, **fields)).price)
    assert np.all(price >= sign * (100 - STRIKES))
    assert np.all(sign * np.diff(price) <= slack)
    assert np.all(np.diff(price, 2) >= -slack)
    for more in ("expiry", "vol"):
        assert np.all(ENGINE.price(*case(strike=STRIKES, **fields | {more: 1.1 * fields[more]})).price >= price - slack)


@given(markets, st.floats(50, 200))
def test_a_call_is_a_put_with_everything_swapped(fields, strike):
    """By the PDE, which does not use this symmetry."""
    fields |= {"vol": max(fields["vol"], 0.05)}
    swapped = {"r": fields["dividend"], "dividend": fields["r"], "kind": "call" if fields["kind"] == "put" else "put"}
    mirror = Pde().price(*case(spot=strike, strike=100, **fields | swapped)).price
    assert ENGINE.price(*case(strike=strike, **fields)).price == pytest.approx(mirror, abs=5e-3)


@pytest.mark.parametrize("engine", [ENGINE, Pde()], ids=["boundary", "pde"])
def test_limits(engine):
    def price(**terms):
        return engine.price(*case(**terms)).price

    assert price(spot=90, expiry=[0, 1 / 8760]) == pytest.approx([10, 10])
    assert price(spot=90, r=0) == pytest.approx(ClosedForm().price(*case(European, spot=90, r=0)).price, abs=1e-5)
    assert price(strike=0, kind=["put", "call", "call"], dividend=[0, 0.1, -0.1]) == pytest.approx(
        [0, 100, 100 * np.e**0.1]
    )
    # With no vol, the put waits until spot has fallen to rate / yield of the strike.
    assert price(spot=60, vol=0, r=0.05, dividend=0.1, expiry=10) == pytest.approx(50 * 50 / 60, abs=1e-3)
    assert price(spot=90, vol=0, r=0.05) == pytest.approx(10)


def test_edges_have_finite_greeks():
    axes = [0, 100, 130], [0, 1e-4, 1, 30], [0, 1e-3, 0.3], [-0.01, 0, 0.05], [-0.1, 0, 0.05], ["call", "put"]
    lines = map(list, zip(*itertools.product(*axes), strict=True))
    fields = dict(zip(("strike", "expiry", "vol", "r", "dividend", "kind"), lines, strict=True))
    for engine in (ENGINE, Pde(steps=8)):
        assert np.isfinite(engine.greeks(*case(**fields)).to_frame()[list(GREEKS)]).all(axis=None)


def test_a_row_has_the_same_bits_alone_and_in_any_company():
    fields = random_fields(300, 4, lowest_rate=-0.1)
    together = ENGINE.price(*case(**fields)).price
    alone = [ENGINE.price(*case(**{name: line[k].item() for name, line in fields.items()})).price for k in range(300)]
    assert list(together) == alone


@pytest.mark.parametrize(("engine", "allowed"), [(ENGINE, 5e-4), (Pde(steps=128), 5e-3)], ids=["boundary", "pde"])
@pytest.mark.parametrize("terms", [NEAR_THE_BOUNDARY, {"spot": 120, "kind": "call", "funding": 0.12, "csa": 0.25}])
def test_greeks_are_the_derivatives_of_the_price(engine, allowed, terms):
    trade, market = case(**terms)

    def at(**moves):
        expiry = trade.expiry + moves.pop("expiry", 0)
        moved = dataclasses.replace(market, **{name: getattr(market, name) + move for name, move in moves.items()})
        return ExerciseBoundary(tolerance=1e-10).price(dataclasses.replace(trade, expiry=expiry), moved).price

    def slope(name, step=1e-4, **others):
        return (at(**{name: step}, **others) - at(**{name: -step}, **others)) / (2 * step)

    expected = {"delta": slope("spot"), "vega": slope("vol"), "theta": -slope("expiry")}
    expected |= {f"rho_{name}": slope(name) for name in ("repo", "collateral", "funding", "dividend")}
    expected["gamma"] = (at(spot=0.05) - 2 * at() + at(spot=-0.05)) / 0.05**2
    expected["volga"] = (at(vol=1e-3) - 2 * at() + at(vol=-1e-3)) / 1e-6
    expected["vanna"] = (slope("vol", spot=0.02) - slope("vol", spot=-0.02)) / 0.04
    found = engine.greeks(trade, market)
    assert {name: getattr(found, name) for name in GREEKS} == pytest.approx(expected, rel=allowed, abs=allowed / 10)


@pytest.mark.parametrize("engine", [ENGINE, Pde(steps=128)], ids=["boundary", "pde"])
def test_greeks_are_smooth_up_to_the_boundary_and_the_payoffs_beyond(engine):
    spot = np.linspace(83.5, 85.5, 41)
    found = engine.greeks(*case(**NEAR_THE_BOUNDARY | {"spot": spot}))
    waits = found.gamma > 0
    assert list(waits) == list(spot > 84.085)
    assert np.all(found.delta[~waits] == -1)
    assert np.abs(np.diff(found.delta, 2)).max() < 0.05 * 0.066
    assert np.abs(np.diff(found.gamma[waits], 2)).max() < 2e-4
    # At the boundary, the pricing equation fixes gamma.
    assert found.gamma[waits][0] == pytest.approx(2 * (12 - 0.841) / (0.22 * 84.1) ** 2, rel=5e-3)


def test_on_curves_a_call_that_is_never_exercised_has_the_europeans_greeks():
    curves = {"repo": Curve(times=[0.3, 2], rates=[0.04, 0.07]), "funding": Curve(times=[0.5, 1], rates=[0.01, 0.03])}
    found, exact = (Auto().greeks(*case(make, kind="call", **curves)).to_frame() for make in (American, European))
    pd.testing.assert_frame_equal(found, exact, rtol=2e-3)


def test_greeks_under_a_threshold_split_the_funding_rho():
    trade, market = case(csa=Csa(threshold=4), funding=0.1)
    found, price = Auto().greeks(trade, market), Pde(steps=128).price
    for name in ("collateral", "funding"):
        up, down = (
            price(trade, dataclasses.replace(market, **{name: getattr(market, name) + h})) for h in (1e-3, -1e-3)
        )
        assert getattr(found, f"rho_{name}") == pytest.approx((up.price - down.price) / 2e-3, rel=2e-3)
    later, sooner = (price(dataclasses.replace(trade, expiry=1 + h), market).price for h in (0.01, -0.01))
    assert found.theta == pytest.approx((sooner - later) / 0.02, rel=2e-3)


def test_implied_vol_finds_the_vol_or_says_why_not():
    terms = NEAR_THE_BOUNDARY | {"vol": None, "spot": [86, 80, 80, 80, 80, 150]}
    found = implied_vol([15, 20, 19.9, 100, np.nan, 0], *case(**terms))
    assert [Status(code).name for code in found.status] == [
        *("OK", "MANY_VOLS", "BELOW_BOUND", "ABOVE_BOUND", "MISSING", "NO_TIME_VALUE")
    ]
    np.testing.assert_allclose(found.vol, [0.263950, np.nan, np.nan, np.nan, np.nan, 0], atol=1e-6)
    assert found.bound[2] == 20
    assert 97 < found.bound[3] < 100


def test_a_quote_above_the_payoff_may_still_be_below_what_no_vol_gives():
    found = implied_vol([41, 42], *case(spot=60, r=0.05, dividend=0.1, expiry=10))
    assert list(found.status) == [Status.BELOW_BOUND, Status.OK]
    assert found.bound[0] == pytest.approx(2500 / 60)


@pytest.mark.parametrize("changes", [{}, {"repo": Curve(times=[0.5, 2], rates=[0.02, 0.05])}], ids=["flat", "curve"])
def test_implied_vol_inverts_the_price(changes):
    trade, market = case(**random_fields(30 if changes else 2_000, 5) | changes)
    greeks = Auto().greeks(trade, market)
    found, can_tell = implied_vol(greeks.price, trade, market), greeks.vega > 1
    assert can_tell.mean() > 0.8
    assert np.abs((found.vol - market.vol) * greeks.vega)[can_tell].max() < 1e-4
    assert set(found.status[np.abs(greeks.delta) == 1]) <= {Status.MANY_VOLS}


def test_refusals():
    for changes, reason in (
        ({"repo": Curve(times=[1, 2], rates=[0.01, 0.02])}, "sloped curves"),
        ({"csa": Csa(threshold=1)}, "thresholds"),
    ):
        with pytest.raises(Unsupported, match=reason):
            ENGINE.price(*case(**changes))
    with pytest.raises(Unsupported, match="netting set cannot hold an American"):
        Pde().price_netted(case(strike=[90, 100])[0], [1, -1], case()[1])
    with pytest.raises(ValueError, match="no scheme reaches a tolerance of 1e-06 in row 1"):
        ENGINE.price(*case(expiry=30, vol=[0.2, 2], r=0, dividend=-0.1))


def test_memory_does_not_grow_faster_than_the_rows():
    trade, market = case(spot=np.linspace(60, 150, 600_000))
    loose = ExerciseBoundary(tolerance=1e-3)
    few = loose.price(*case(spot=market.spot[::1000])).price
    tracemalloc.start()
    found, peak = loose.price(trade, market).price, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(found[::1000]) == list(few)
    assert peak < 60e6
