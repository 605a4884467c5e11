"""Exported graphs under ONNX Runtime, against our own forward pass."""

import dataclasses
import json

import numpy as np
import onnx
import onnxruntime
import pytest

import models
from bench.commands.export import export
from bench.speed import workloads
from bench.speed.learning.inference import race_inference
from bench.speed.learning.untrained import untrained
from models.features.trades import TABLE_1, trade_and_market
from models.model import Model
from models.surrogates import folder
from models.surrogates.export import surrogate_graph
from pricing import European, Market, Status
from tests.models.test_surrogate import OUTSIDE, ROW, guarded


def run(model, fields):
    feed = {name: line.astype(object if line.dtype.kind == "U" else float) for name, line in fields.items()}
    return np.array(onnxruntime.InferenceSession(model).run(None, feed)).T


@pytest.mark.parametrize("batched", [False, True])
def test_a_surrogate_gives_the_same_values_and_refuses_the_same_rows(batched):
    surrogate = guarded(("strike", "strike_output", "a b"))
    drawn, rows = surrogate.box.at(surrogate.box.cover(64, 0)).fields, [ROW | {"spot": 1} | each for each in OUTSIDE]
    fields = {name: np.append(line, [row[name] for row in rows]) for name, line in drawn.items()}
    ours, content = surrogate(**fields), surrogate_graph(surrogate.networks, surrogate.outputs, batched).content({})
    assert set(ours.status) == {Status.OK, Status.OUTSIDE, Status.UNLEARNT}
    np.testing.assert_allclose(run(content, fields), ours.value, rtol=0, atol=1e-13)
    assert run(content, {name: line[:0] for name, line in fields.items()}).shape == (0, 3)


@pytest.mark.parametrize("inputs", [{"x": (1.0, 1.7)}, {"x": (-1.0, 2.3)}, {"x": ["a", "b"]}])
@pytest.mark.parametrize("hidden", [(1,), (4, 1)])
def test_the_smallest_graphs_keep_their_precision(inputs, hidden):
    surrogate = untrained(inputs, hidden)
    fields = surrogate.box.uniform(9, 0)
    for batched in (False, True):
        content = surrogate_graph(surrogate.networks, surrogate.outputs, batched).content({})
        assert run(content, fields)[:, 0] == pytest.approx(surrogate(**fields).value, abs=1e-14)


def test_the_file_says_what_it_is(tmp_path):
    surrogate = guarded(("strike", "delta"))
    surrogate.export(tmp_path / "mine.onnx")
    model = onnx.load(tmp_path / "mine.onnx")
    onnx.checker.check_model(model, full_check=True)
    said = {entry.key: entry.value for entry in model.metadata_props}
    assert (json.loads(said["inputs"]), said["hash"]) == (surrogate.box.stored(), surrogate.hash)
    assert (json.loads(said["outputs"]), json.loads(said["rmse"])) == (["strike", "delta"], surrogate.rmse)
    assert [output.name for output in model.graph.output] == ["strike_output", "delta"]
    assert (model.ir_version, model.opset_import[0].version) == (7, 13)
    with pytest.raises(ValueError, match=r"ends in \.onnx"):
        surrogate.export(tmp_path / "mine.keras")


@pytest.mark.parametrize(("name", "rounding"), [("ann", 1e-13), ("ensemble", 1e-13), ("paper-ann", 2e-6)])
def test_a_shipped_network_gives_prices_from_raw_fields(name, rounding, tmp_path):
    rng, rows = np.random.default_rng(0), 600
    fields = TABLE_1.uniform(rows, 0) | {"kind": rng.choice(["call", "call", "put"], rows)}
    fields |= {"csa": rng.choice([0, 1, 0, 1, 0.3], rows), "dividend": rng.choice([0, 0, 0, 0.02], rows)}
    for field, factors in {"vol": (0, 9), "strike": (0, 3), "expiry": (0, 5), "funding": (-4, 2)}.items():
        fields[field] *= rng.choice([*factors, *[1] * 18], rows)
    network, path = models.load(name), tmp_path / "network.onnx"
    network.export(path)
    ours = network.price(*trade_and_market(fields))
    assert 5 < (ours.status == Status.OK).sum() < rows - 5
    expected = np.where(ours.status == Status.OK, ours.price, np.nan) / fields["spot"]
    np.testing.assert_allclose(run(path, fields)[:, 0] / fields["spot"], expected, rtol=0, atol=rounding)
    for bad in ({"kind": "cal"}, {"csa": 2.0}, {"vol": -0.2}, {"spot": np.nan}, {"expiry": -1.0}):
        assert np.isnan(run(path, fields | {field: np.full(rows, value) for field, value in bad.items()})).all()


@pytest.mark.parametrize("name", ["asian", "threshold"])
def test_a_network_with_no_graph_says_what_to_do(name, tmp_path):
    with pytest.raises(ValueError, match=r"no ONNX form.*\.keras"):
        models.load(name).export(tmp_path / "network.onnx")
    assert not list(tmp_path.iterdir())


def test_a_squareplus_network_is_the_same_in_prices_greeks_onnx_and_keras(tmp_path):
    shipped = models.load("ann").model
    architecture = dataclasses.replace(shipped.recipe.architecture, activation="squareplus")
    members = [dataclasses.replace(m, parameters=np.abs(m.parameters) / 9) for m in shipped.heads["all"]]
    network = models.Network(Model(dataclasses.replace(shipped.recipe, architecture=architecture), {"all": members}))
    trade = {"strike": 90.0, "expiry": 1.0, "kind": "call", "csa": 0.0}
    market = {"spot": np.array([99.99, 100, 100.01]), "vol": 0.2, "repo": 0.03, "collateral": 0.02, "funding": 0.04}
    low, middle, high = prices = network.price(European(**trade), Market(**market)).price
    greeks = network.greeks(European(**trade), Market(**market))
    assert greeks.price == pytest.approx(prices, rel=1e-13)
    assert (greeks.delta[1], greeks.gamma[1]) == pytest.approx(
        ((high - low) / 0.02, (high + low - 2 * middle) / 1e-4), 1e-4
    )
    network.export(tmp_path / "network.onnx")
    fields = {name: np.full(3, value) for name, value in (trade | market | {"dividend": 0.0}).items()}
    assert run(tmp_path / "network.onnx", fields)[:, 0] == pytest.approx(prices, rel=1e-13)
    network.export(tmp_path / "network.keras")
    import keras

    features = network.features(European(**trade), Market(**market))
    output = keras.saving.load_model(tmp_path / "network.keras")(features.matrix.T).numpy()[:, 0]
    assert features.offset + features.scale * output == pytest.approx(prices, rel=1e-13)


def test_the_race_compares_equal_answers(monkeypatch):
    monkeypatch.setattr("bench.clocks.stopwatch.SAMPLE_SECONDS", 1e-4)
    for surrogate in (guarded(), untrained({"x": (0.0, 1.0)}, (3,))):
        records = race_inference(surrogate, 2, sizes=(1, 50))
        assert [(record.rows, record.threads) for record in records[:2]] == [(1, 1), (50, 1)]
        assert all(record.largest_difference < 1e-13 and record.ratio > 0 for record in records)


def test_the_surrogate_workloads_lie_inside_its_ranges():
    for name in ("surrogate-one", "surrogate-small", "surrogate-gradient"):
        workload = workloads.WORKLOADS[name]
        assert np.isfinite(workload.ours()()).sum() == len(workload.calls().spot)


def test_the_command_exports_a_folder_and_refuses_a_head(tmp_path):
    surrogate, out = untrained({"x": (0.0, 1.0)}, (3,)), tmp_path / "mine.onnx"
    folder.save(surrogate, tmp_path / "mine")
    with pytest.raises(ValueError, match="no --head"):
        export(str(tmp_path / "mine"), out, "zero")
    export(str(tmp_path / "mine"), out)
    assert run(out, {"x": np.array([0.3])}).item() == pytest.approx(surrogate(x=0.3).value)
