import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.features.trades import TABLE_1
from pricing import ClosedForm, European, Market
from tests.references import PAPER, exact_price, inputs, ql_european, ql_flat, ql_process, rows_of

SEPARATE = {"expiry": 2, "repo": 0.035, "collateral": 0.03, "funding": 0.045}
FAR_TAIL = {"strike": 30, "expiry": 0.25, "r": 0.03, "vol": 0.2, "dividend": 0}
KNOWN = {
    "base call": ({}, 4.06886615521416),
    "base put": ({"kind": "put"}, 7.78475505087377),
    "calls at expiry": ({"strike": 80, "expiry": 0, "spot": [75, 80, 85]}, [0, 0, 5]),
    "puts at expiry": ({"strike": 80, "expiry": 0, "spot": [75, 80, 85], "kind": "put"}, [5, 0, 0]),
    "hours to expiry": ({"strike": 80, "expiry": 2 / 8760, "r": 0.03, "dividend": 0}, 0.120833620588207),
    "zero vol": ({"strike": 81, "expiry": 2, "vol": 0, "kind": ["call", "put"]}, [3.64346980722293, 0]),
    "zero strike": ({"strike": 0, "expiry": 2, "kind": ["call", "put"]}, [78.4158938645404, 0]),
    "far tail": (FAR_TAIL | {"kind": ["put", "call"]}, [1.18941594990454e-23, 50.2241583554258]),
    "negative rate": ({"strike": 82, "r": -0.0075, "vol": 0.18, "dividend": 0, "kind": "put"}, 5.37427022459948),
    "separate curves": (SEPARATE | {"csa": ["full", "zero"]}, [10.7549493136695, 10.4370925249912]),
    "half collateral": (SEPARATE | {"csa": 0.5}, (10.7549493136695 * 10.4370925249912) ** 0.5),
}


def price(trade, market):
    return ClosedForm().price(trade, market).price


@pytest.mark.parametrize(("changes", "expected"), KNOWN.values(), ids=KNOWN)
def test_known_prices(changes, expected):
    np.testing.assert_allclose(price(*inputs(**changes)), expected, rtol=5e-14)


def test_the_papers_trades():
    trade = European(strike=[42_716.8, 53_396, 64_075.2], expiry=345 / 365, kind="call", csa=[["zero"], ["full"]])
    expected = [[11_993.459218, 4_422.902935, 641.997034], [12_338.415423, 4_550.114592, 660.462170]]
    np.testing.assert_allclose(price(trade, Market(vol=[0.2232, 0.185, 0.1517], **PAPER)), expected, atol=1e-6, rtol=0)


def errors_against_mpmath(trade, market):
    with mp.workdps(60):
        exact = [exact_price(*row) for row in rows_of(trade, market)]
        error = np.array([float(abs(e - p)) for e, p in zip(exact, price(trade, market), strict=True)])
    return error, np.array(exact, float)


def test_table_1_against_mpmath():
    rng = np.random.default_rng(0)
    unit = np.hstack([rng.random((7, 2000)), rng.random((7, 2000)) ** 6, rng.integers(2, size=(7, 200))])
    trade, market = TABLE_1.trades(unit, rng.choice(["call", "put"], 4200), rng.choice([0, 0.3, 1], 4200))
    error, exact = errors_against_mpmath(trade, market)
    assert np.max(error / np.maximum(trade.strike, market.forward(trade.expiry))) < 2e-15
    assert np.max(error[exact > 1e-250] / exact[exact > 1e-250]) < 1e-10
    assert exact[exact > 1e-250].min() < 1e-200


def test_far_outside_table_1():
    rng = np.random.default_rng(1)
    spot, vol, expiry = 10 ** rng.uniform([[-20], [-5], [-7]], [[20], [1], [2]], (3, 2000))
    strike = spot * np.exp(np.clip(rng.normal(0, 6, 2000) * vol * np.sqrt(expiry), -300, 300))
    rates = dict(zip(["repo", "funding", "dividend"], rng.uniform(-0.2, 0.5, (3, 2000)), strict=True))
    kind = rng.choice(["call", "put"], 2000)
    error, exact = errors_against_mpmath(*inputs(spot=spot, vol=vol, expiry=expiry, strike=strike, kind=kind, **rates))
    assert np.max(error[exact > 1e-250] / exact[exact > 1e-250]) < 1e-10


def test_quantlibs_two_curve_engine_agrees():
    rng = np.random.default_rng(2)
    for _ in range(200):
        strike, vol, repo, collateral, funding, dividend = rng.uniform([50, 0.05, 0, 0, 0, 0], [150, 0.8, *[0.1] * 4])
        days, kind, csa = rng.integers(1, 2000), rng.choice(["call", "put"]), rng.choice(["zero", "full"])
        process = ql_process(100, vol, ql_flat(repo), ql_flat(dividend))
        expected = ql_european(kind, strike, days, process, ql_flat(funding if csa == "zero" else collateral)).NPV()
        market = Market(spot=100, vol=vol, repo=repo, collateral=collateral, funding=funding, dividend=dividend)
        found = price(European(strike=strike, expiry=days / 365, kind=kind, csa=csa), market)
        assert found == pytest.approx(expected, abs=1e-12)


@given(st.floats(0, 1e6), st.floats(0, 50), st.floats(0, 20), st.floats(-0.2, 0.5))
def test_parity_and_bounds(strike, expiry, vol, rate):
    trade, market = inputs(strike=strike, expiry=expiry, vol=vol, r=rate, kind=["call", "put"])
    call, put = price(trade, market)
    forward, strike = 80 * np.exp(-0.01 * expiry), strike * np.exp(-rate * expiry)
    slack = 1e-13 * max(forward, strike)
    assert call - put == pytest.approx(forward - strike, abs=slack)
    assert 0 <= call <= forward + slack
    assert 0 <= put <= strike + slack


def test_a_row_has_the_same_bits_alone_and_in_a_batch():
    trade, market = TABLE_1.draw(5003, 3)
    together = price(trade, market)
    for row in (0, 127, 128, 2600, 5002):
        alone = European(strike=trade.strike[row], expiry=trade.expiry[row], kind="call", csa="zero")
        quoted = Market(**{name: np.broadcast_to(getattr(market, name), 5003)[row] for name in Market.FIELDS})
        assert price(alone, quoted) == together[row]
