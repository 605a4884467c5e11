import dataclasses

import numpy as np
import pandas as pd
import pytest

from models.features.trades import TABLE_1
from pricing import ClosedForm, Csa, Curve, European, Market, Pde
from tests.references import PAPER, inputs

MARKET = Market(vol=0.185, **PAPER)
SECOND = {"strike": 53_396, "expiry": 345 / 365, "kind": "call"}


def tree(legs, csa, steps, collateral=lambda t: 0.03, funding=lambda t: 0.12):
    """A binomial tree for legs of (strike, expiry, sign, quantity), on a spot of 100 with vol 30% and repo 5%."""
    step = max(leg[1] for leg in legs) / steps
    up, value = 0.3 * np.sqrt(step), np.zeros(steps + 1)
    for k in range(steps, 0, -1):
        spot = 100 * np.exp(0.05 * k * step + up * np.arange(-k, k + 1, 2)) / np.cosh(up) ** k
        for strike, expiry, sign, quantity in legs:
            value = value + quantity * np.maximum(sign * (spot - strike), 0) * (round(expiry / step) == k)
        value, middle = (value[1:] + value[:-1]) / 2, (k - 0.5) * step
        spread = funding(middle) - collateral(middle)
        value = np.exp(-collateral(middle) * step) * (
            value - step * spread * value.clip(-csa.own_threshold, csa.threshold)
        )
    return value.item()


def test_thresholds_on_the_papers_second_trade():
    trade = European(csa=Csa(threshold=[0, 1_000, 2_500, 5_000, 10_000, np.inf]), **SECOND)
    expected = [4550.115, 4526.559, 4497.209, 4463.680, 4436.849, 4422.903]
    assert Pde().price(trade, MARKET).price == pytest.approx(expected, abs=1.5e-3)


def test_prices_neither_add_nor_scale():
    one_way = Csa(threshold=0, own_threshold=np.inf)
    legs = [European(strike=55_091.19, expiry=345 / 365, kind=kind, csa=one_way) for kind in ("call", "put")]
    assert Pde().price_netted(legs, [1, -1], MARKET).price == pytest.approx(69.89, abs=0.01)
    assert Pde().price_netted(legs, [1, -1], MARKET, sets=[1, 0]).price.sum() == pytest.approx(104.78, abs=0.01)
    lots = Pde().price_netted(European(csa=Csa(threshold=1_000), **SECOND), 100, MARKET)
    assert lots.price / 100 == pytest.approx(4_549.85, abs=0.01)


def test_a_set_with_several_expiries_on_sloped_curves_matches_a_tree():
    legs, csa = (
        [(100, 2, 1, 1), (110, 0.5, -1, -2), (90, 1, 1, -0.5), (95, 0.5, 1, 1)],
        Csa(threshold=4, own_threshold=9),
    )
    strike, expiry, sign, quantity = np.transpose(legs)
    trades = European(strike=strike, expiry=expiry, kind=np.where(sign > 0, "c", "p"), csa=csa)
    curves = {
        "collateral": Curve(times=[1, 2], rates=[0.01, 0.03]),
        "funding": Curve(times=[0.5, 2], rates=[0.3, 0.15]),
    }
    found = Pde().price_netted(trades, quantity, Market(spot=100, vol=0.3, repo=0.05, **curves)).price
    expected = tree(legs, csa, 8_000, lambda t: 0.01 if t < 1 else 0.05, lambda t: 0.3 if t < 0.5 else 0.1)
    assert found == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("csa", ["zero", Csa(threshold=2_500)], ids=["linear", "threshold"])
def test_convergence_is_of_second_order(csa):
    trade = European(csa=csa, **SECOND)
    prices = [Pde(steps=steps, extrapolate=False).price(trade, MARKET).price for steps in (16, 32, 64, 128)]
    changes = np.diff(prices)
    assert np.log2(changes[:-1] / changes[1:]) == pytest.approx([2, 2], abs=0.1)


def test_the_defaults_are_good_to_2e_6_of_strike():
    rng = np.random.default_rng(0)
    unit = np.hstack([rng.random((7, 60)), rng.integers(2, size=(7, 60))])
    trade, market = TABLE_1.trades(unit, rng.choice(["call", "put"], 120), rng.choice([0, 0.4, 1], 120))
    assert (
        np.max(np.abs(Pde().price(trade, market).price - ClosedForm().price(trade, market).price) / trade.strike) < 2e-7
    )
    trade = dataclasses.replace(trade, csa=Csa(threshold=rng.random(120) * trade.strike))
    assert (
        np.max(np.abs(Pde().price(trade, market).price - Pde(steps=200).price(trade, market).price) / trade.strike)
        < 2e-6
    )


def test_edges():
    strike, expiry, vol, kind = np.meshgrid([0, 80, 85], [0, 1e-9, 1, 20], [0, 1e-7, 0.2, 1.5], ["c", "p"])
    trade, market = inputs(strike=strike, expiry=expiry, vol=vol, kind=kind, funding=0.1)
    np.testing.assert_allclose(Pde().price(trade, market).price, ClosedForm().price(trade, market).price, atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vol": [0.2, 0.3]}, "vol differs in row 1"),
        ({"spot": [80, 81]}, "spot differs in row 1"),
        ({"csa": Csa(threshold=[1, 2])}, "threshold differs in row 1"),
        ({"vol": 40}, r"vol x sqrt\(expiry\) up to 15"),
    ],
)
def test_a_set_that_cannot_be_solved_is_refused(changes, message):
    trade, market = inputs(strike=[80, 90], **changes)
    with pytest.raises(ValueError, match=message):
        Pde().price_netted(trade, [1, -1], market)


def test_sets_and_quantities_must_share_the_trades_index():
    trade, market = inputs(strike=pd.Series([80, 90]))
    for quantities, sets in ((pd.Series([1, 2], [1, 0]), None), (1, pd.Series([0, 1], [1, 0]))):
        with pytest.raises(ValueError, match="different indexes"):
            Pde().price_netted(trade, quantities, market, sets)


def test_a_bad_threshold_is_named():
    with pytest.raises(ValueError, match=r"own_threshold must be.*-1"):
        Csa(threshold=1, own_threshold=-1)


def test_replacing_a_threshold_moves_both_sides():
    def short(csa):
        trade, market = inputs(csa=csa, collateral=0.01, funding=0.2)
        return Pde().price_netted(trade, -1, market).price

    assert short(dataclasses.replace(Csa(threshold=1), threshold=50)) == short(Csa(threshold=50))
    assert short(dataclasses.replace(Csa(threshold=1, own_threshold=1), threshold=50)) == short(Csa(threshold=1))
    kept = Csa(threshold=1)
    assert short(dataclasses.replace(kept, threshold=50, own_threshold=kept.own_threshold)) == short(kept)
    assert short(Csa(threshold=50)) != short(Csa(threshold=1))


@pytest.mark.parametrize("vol", [0, 0.02, 1.4])
@pytest.mark.parametrize("funding", [0.99, -0.99])
def test_the_finest_grid_at_the_widest_spread_stays_finite(vol, funding):
    trade, market = inputs(expiry=[10, 1e-3], strike=70, vol=vol, collateral=0, funding=funding)
    found = Pde(steps=16).price_netted(trade, [1, 1], market).price
    assert found == pytest.approx(ClosedForm().price(trade, market).price.sum(), rel=2e-3)
