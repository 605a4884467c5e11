import keras
import numpy as np
import pytest

import models
from bench.paper.scenario import Scenario
from models.architecture import Architecture
from models.ensemble import BACKENDS
from models.features.trades import TABLE_1
from pricing import ClosedForm, Status
from tests.references import PAPER, inputs, run_python

IN_TABLE_1 = PAPER | {"strike": 53_396, "dividend": 0}


def rmse(name, trade, market):
    found = models.load(name).price(trade, market)
    assert not found.status.any()
    assert found.price.min() >= 0
    return np.sqrt(np.mean(((found.price - ClosedForm().price(trade, market).price) / trade.strike) ** 2))


def test_the_compact_models_on_fresh_draws():
    draws = TABLE_1.draw(100_000, 77, kind=np.tile(["call", "put"], 50_000), csa=np.repeat([0, 0.4, 1, 1], 25_000))
    assert rmse("ensemble", *draws) < rmse("ann", *draws) < 2e-9


@pytest.mark.parametrize(("case", "csa", "published"), [("ZC", "zero", 0.001291), ("FC", "full", 0.001276)])
def test_the_paper_ann_is_as_good_as_the_published_one(case, csa, published):
    """The RMSE of V/K in the paper's Tables 4 and 6. Far better would mean that something else had priced."""
    assert published / 3 < rmse("paper-ann", *Scenario.of_paper().case(case)) < published
    assert rmse("paper-ann", *TABLE_1.draw(2_000, 77, csa=csa)) < 1.5e-3


@pytest.mark.parametrize("name", ["ensemble", "paper-ann"])
def test_every_corner_of_table_1_is_in_the_domain(name):
    corners = np.indices([2] * 7).reshape(7, -1)
    for csa in ("zero", "full"):
        assert not models.load(name).price(*TABLE_1.trades(corners, "call", csa)).status.any()


def test_the_ensemble_on_the_stand_in_surface():
    scenario, ensemble = Scenario.of_paper(), models.load("ensemble")
    zero, full = (ensemble.price(*scenario.case(name)).price for name in ("ZC", "FC"))
    assert np.all(full > zero)
    assert np.abs(zero - ClosedForm().price(*scenario.case("ZC")).price).max() < 1e-4


@pytest.mark.parametrize(
    ("name", "outside"),
    [
        ("ensemble", {"vol": 4.0}),
        ("paper-ann", {"kind": "put"}),
        ("paper-ann", {"csa": 0.5}),
        ("paper-ann", {"dividend": 0.01}),
        ("paper-ann", {"funding": 0.2}),  # inside the box of Table 1, and outside its wedge
        ("paper-ann", {"expiry": 0.01}),
        ("paper-ann", {"strike": 0}),
    ],
)
def test_a_row_outside_the_domain_is_priced_by_the_closed_form(name, outside):
    inside = {"kind": "call", "csa": "zero", "vol": 0.2, "expiry": 1.0} | IN_TABLE_1
    trade, market = inputs(**inside | {field: [inside[field], value] for field, value in outside.items()})
    found, exact = models.load(name).price(trade, market), ClosedForm().price(trade, market).price
    assert list(found.status) == [Status.OK, Status.FALLBACK]
    assert list(found.price == exact) == [False, True]


@pytest.mark.parametrize(("name", "tolerance"), [("ensemble", 1e-13), ("paper-ann", 2e-6)])
def test_keras_and_numba_agree(name, tolerance):
    trade, market = TABLE_1.draw(500, 5, csa=np.tile(["zero", "full"], 250))
    ours, theirs = (models.load(name, backend).price(trade, market).price for backend in BACKENDS)
    assert np.max(np.abs(ours - theirs) / trade.strike) < tolerance


@pytest.mark.parametrize("shape", [(3, (5,), "relu", "softplus"), (1, (7, 2, 9), "tanh", "linear")])
def test_the_two_forward_passes_agree_on_odd_shapes(shape):
    architecture, rng = Architecture(*shape, "float64"), np.random.default_rng(0)
    members, matrix = rng.normal(size=(3, sum(architecture.sizes))), rng.normal(size=(shape[0], 301))
    ours, theirs = (build(architecture, members)(matrix) for build in BACKENDS.values())
    np.testing.assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.parametrize("name", ["ensemble", "paper-ann"])
def test_a_row_has_the_same_bits_in_a_batch_of_any_size(name):
    model = models.load(name).model
    forward = BACKENDS["numba"](model.recipe.architecture, model.stacked(next(iter(model.heads))))
    matrix = models.load(name).features(*TABLE_1.draw(300, 5)).matrix
    for rows in (1, 2, 17, 51, 52, 130):
        assert forward(matrix[:, :rows]).tolist() == forward(matrix)[:rows].tolist()


def test_pricing_imports_neither_tensorflow_nor_pandas():
    code = """
import sys, models
from pricing import European, Market
market = Market(spot=100, vol=0.2, repo=0.07, collateral=0.05, funding=0.09)
models.load("ensemble").price(European(strike=[90, 99], expiry=1, kind="call", csa="zero"), market)
print({"tensorflow", "keras", "pandas"} & set(sys.modules))
"""
    assert run_python(code) == "set()"


def test_an_exported_model_gives_the_same_prices(bench):
    assert bench("export ensemble --out model.keras").code == 0
    network, (trade, market) = models.load("ensemble"), TABLE_1.draw(50, 0)
    features = network.features(trade, market)
    output = keras.saving.load_model("model.keras")(features.matrix.T).numpy()[:, 0]
    np.testing.assert_allclose(features.offset + features.scale * output, network.price(trade, market).price, atol=1e-3)
    assert "head must be 'zero' or 'full'" in bench("export paper-ann --out other.keras").err
