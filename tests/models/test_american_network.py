import dataclasses

import numpy as np
import pytest

import models
from models.features.american import AMERICAN, DOMAIN
from pricing import American, Auto, ClosedForm, Csa, Curve, Dividends, European, ExerciseBoundary, Status
from tests.references import inputs, ql_american

NETWORK = models.load("american")


def case(fields, product=American):
    rate, kind = fields["rate"], np.resize(["call", "put", "put"], len(fields["rate"]))
    terms = {name: fields[name] for name in ("strike", "expiry", "vol")}
    return inputs(product, spot=1.0, r=rate, dividend=fields["yield"], kind=kind, **terms)


def test_fresh_trades_and_every_corner():
    corners = DOMAIN.fields(np.indices([2] * 5).reshape(5, -1).repeat(3, axis=1))
    for fields, rmse in ((DOMAIN.uniform(20_000, 7), 1e-6), (corners, 1e-5)):
        trade, market = case(fields)
        found = NETWORK.price(trade, market)
        error = (found.price - ExerciseBoundary(tolerance=1e-7).price(trade, market).price) / trade.strike
        assert not found.status.any()
        assert np.sqrt(np.mean(error**2)) < rmse
        assert np.abs(error).max() < 1e-4
        least = np.maximum(ClosedForm().price(*case(fields, European)).price, trade.sign * (1 - trade.strike))
        assert np.all(found.price >= least - 1e-15)


def test_funding_alone_makes_a_call_worth_exercising():
    found = NETWORK.price(*inputs(American, spot=100, strike=80, expiry=2, vol=0.2, funding=0.09, dividend=0))
    assert (found.status, found.price) == (
        Status.OK,
        pytest.approx(ql_american("call", 80, 730, 100, 0.2, 0.09, 0.05), abs=4e-4),
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"vol": 1.6},
        {"expiry": 0},
        {"strike": 200},
        {"funding": 0.16},
        {"repo": 0.08},
        {"csa": Csa(threshold=1)},
        {"repo": Curve(times=[0.1, 1], rates=[0.01, 0.04])},
        {"dividends": Dividends(times=0.2, amounts=1)},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_other_rows_fall_back(changes):
    trade, market = inputs(American, kind="put", **changes)
    found = NETWORK.price(trade, market)
    assert (found.status, found.price) == (Status.FALLBACK, Auto().price(trade, market).price)


@pytest.mark.parametrize("head", AMERICAN.heads)
def test_each_head_is_trained_on_its_own_rows(head):
    features = AMERICAN.features_at(AMERICAN.sample(head, 100, 0))
    assert set(features.head) == {AMERICAN.heads.index(head)}
    assert np.all(features.scale > 0)


def test_tensorflow_gives_the_same_prices():
    trade, market = case(DOMAIN.uniform(500, 8))
    by_keras = dataclasses.replace(NETWORK, backend="tensorflow").price(trade, market).price
    assert by_keras == pytest.approx(NETWORK.price(trade, market).price, abs=1e-12)
