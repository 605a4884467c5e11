"""A surrogate on random weights, against a plain NumPy forward pass."""

import dataclasses
import json
import math
import pickle
import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import models
from bench.speed.learning.untrained import untrained
from models.surrogates import folder
from models.surrogates.encoding import encode
from models.surrogates.surrogate import Surrogate
from pricing import Status

INPUTS = {
    "strike": (0.7, 1.3),
    "expiry": (1e-4, 5.0),
    "rate": (-0.05, 0.1),
    "steps": range(1, 13),
    "kind": ["call", "put", "digital"],
    "capped": [False, True],
    "per_year": {"choice": [1, 4]},
    "spot": 1.0,
}
ROW = {"strike": 1.1, "expiry": 2.0, "rate": 0.01, "steps": 3, "kind": "put", "capped": True, "per_year": 4}
OUTSIDE = [
    {"strike": 1.3001},
    {"strike": math.nan},
    {"expiry": -1.0},
    {"rate": math.inf},
    {"steps": 2.5},
    {"steps": 13},
    {"kind": "straddle"},
    {"per_year": 2},
    {"capped": 2},
    {"spot": 1.01},
]
ACTIVATIONS = {
    "squareplus": lambda x: (x + np.sqrt(x * x + 1)) / 2,
    "tanh": np.tanh,
    "relu": lambda x: x * (x.real > 0),
}


def members_by_numpy(surrogate, fields):
    """By head, member and row. It takes complex numbers, whose imaginary parts carry exact derivatives."""
    architecture = surrogate.model.recipe.architecture

    def output(parameters):
        *arrays, kernel, bias = architecture.split(parameters)
        units = encode(surrogate.box, surrogate.record.features, fields).T
        for weights, biases in zip(arrays[::2], arrays[1::2], strict=True):
            units = ACTIVATIONS[architecture.activation](units @ weights + biases)
        return (units @ kernel + bias)[:, 0]

    return np.array([[output(member.parameters) for member in head] for head in surrogate.model.heads.values()])


def guarded(outputs=("price", "delta")):
    """Its guard refuses about half of the box."""
    surrogate = untrained(INPUTS, (7, 5), outputs, is_guarded=True)
    guards = members_by_numpy(surrogate, surrogate.box.uniform(200, 0))[-1]
    for member in surrogate.model.heads["guard"]:
        member.parameters[-1] += 0.5 - np.median(guards.mean(axis=0) - guards.std(axis=0, ddof=1))
    return surrogate


@pytest.fixture(scope="module")
def one():
    return untrained(INPUTS)


@pytest.fixture(scope="module")
def two():
    return guarded()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.sampled_from([*ACTIVATIONS]), st.integers(1, 70))
def test_values_spreads_and_gradients_are_those_of_numpy(hidden, activation, rows):
    surrogate = untrained(INPUTS, tuple(hidden), ("a", "b"), activation=activation)
    fields = surrogate.box.uniform(rows, rows)
    members, found, gradient = members_by_numpy(surrogate, fields), surrogate(**fields), surrogate.gradient(**fields)
    assert found.value == pytest.approx(members.mean(axis=1).T, abs=1e-13)
    assert found.spread == pytest.approx(members.std(axis=1, ddof=1).T, abs=1e-13)
    assert list(gradient) == ["strike", "expiry", "rate", "steps"]
    for name, slope in gradient.items():
        stepped = members_by_numpy(surrogate, fields | {name: fields[name] + 1e-30j})
        assert slope == pytest.approx(1e30 * stepped.imag.mean(axis=1).T, rel=1e-10, abs=1e-12)


def test_a_row_has_the_same_bits_in_any_batch(one):
    fields = one.box.uniform(20_000, 1)
    whole, slope = one(**fields), one.gradient(**fields)["expiry"]
    for rows in (slice(0, 1), slice(3, 6), slice(5, 22), slice(7, 300), slice(19_990, None), slice(None, None, 999)):
        part = {name: line[rows] for name, line in fields.items()}
        assert np.array_equal(one(**part).value, whole.value[rows])
        assert np.array_equal(one(**part).spread, whole.spread[rows])
        assert np.array_equal(one.gradient(**part)["expiry"], slope[rows])
    plain = one(**{name: line[9].item() for name, line in fields.items()})
    assert (type(plain.value), plain.value, plain.spread) == (float, whole.value[9], whole.spread[9])
    assert plain.status is Status.OK


@pytest.mark.parametrize("change", OUTSIDE, ids=str)
def test_a_row_outside_is_never_answered(one, change):
    alone = one(**ROW | change)
    assert alone.status is Status.OUTSIDE
    assert np.isnan([alone.value, alone.spread, *one.gradient(**ROW | change).values()]).all()
    ((name, value),) = change.items()
    among = one(**ROW | {name: [(ROW | {"spot": 1.0})[name]] * 20 + [value]})
    assert among.status.tolist() == [Status.OK] * 20 + [Status.OUTSIDE]
    assert np.isnan(among.value).tolist() == [False] * 20 + [True]


def test_the_guard_refuses_what_its_members_do_not_trust(two):
    fields = two.box.uniform(300, 3)
    guards = members_by_numpy(two, fields)[-1]
    refused = guards.mean(axis=0) - guards.std(axis=0, ddof=1) < 0.5
    assert 50 < refused.sum() < 250
    assert np.array_equal(two(**fields).status, refused * Status.UNLEARNT)
    assert np.array_equal(np.isnan(two(**fields)["delta"]), refused)
    assert np.array_equal(np.isnan(two.gradient(**fields)["rate"]).all(axis=1), refused)
    assert two.networks.moments(fields)[0][-1] == pytest.approx(guards.mean(axis=0))


def test_inputs_broadcast_to_any_shape(one, two):
    grid = ROW | {"strike": np.array([[0.8], [1.2]]), "kind": ["call", "put", "digital"], "steps": np.int8(3)}
    assert one(**grid).value[1, 0] == one(**ROW | {"strike": 1.2, "kind": "call"}).value
    assert one(**grid).status.shape == one.gradient(**grid)["rate"].shape == two(**grid)["price"].shape == (2, 3)
    assert two(**grid).value.shape == two(**grid).spread.shape == two.gradient(**grid)["rate"].shape == (2, 3, 2)
    assert two(**ROW).value.shape == (2,)
    assert two(**ROW | {"rate": np.zeros(1)}).value.shape == (1, 2)
    assert two(**ROW | {"rate": []}).value.shape == (0, 2)
    assert one(**ROW | {"rate": np.array(0.01)}).value == one(**ROW).value
    assert list(two(**grid).to_frame()) == ["price", "delta", "status", "price_spread", "delta_spread"]
    with pytest.raises(KeyError, match="price, delta"):
        two(**ROW)["vega"]


def test_a_series_keeps_its_index(one, two):
    table = pd.DataFrame([ROW] * 3, index=[*"xyz"]).convert_dtypes()
    table.loc["y", "kind"] = table.loc["z", "strike"] = table.loc["z", "capped"] = pd.NA
    frame = one(**table).to_frame()
    assert frame["status"].to_dict() == {"x": "OK", "y": "OUTSIDE", "z": "OUTSIDE"}
    assert frame["value"]["x"] == one(**ROW).value
    for found in (two(**table).value, two.gradient(**table)["rate"]):
        assert (list(found.index), list(found)) == ([*"xyz"], ["price", "delta"])
    assert two(**table)["delta"].index.equals(table.index)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({name: ROW[name] for name in ROW if name != "rate"}, "rate is missing"),
        (ROW | {"vol": 0.2}, "vol is not an input"),
        (ROW | {"strike": "1.1"}, "strike must be a number"),
        (ROW | {"strike": [1.0, None]}, "strike must be a number, but row 1"),
        (ROW | {"strike": np.array([True])}, "strike must be a number"),
        (ROW | {"steps": np.array([3], "m8[ns]")}, "steps must be a number"),
        (ROW | {"per_year": "four"}, "per_year must be a number"),
        (ROW | {"strike": [1, 1], "rate": [0, 0, 0]}, r"strike \(2,\), rate \(3,\)"),
        (ROW | {"strike": pd.Series([1.0]), "rate": pd.Series([0.0], [7])}, "different indexes"),
        (ROW | {"fallback": 3}, "fallback must be a function"),
        (ROW | {"fallback": lambda strike: strike}, "fallback must take strike, expiry"),
    ],
)
def test_bad_input_is_named(one, inputs, message):
    with pytest.raises(ValueError, match=message):
        one(**inputs)


def test_it_is_frozen_short_and_picklable(one, two):
    with pytest.raises(dataclasses.FrozenInstanceError):
        one.fallback = print
    assert repr(one) == "Surrogate(inputs=(strike, expiry, rate, steps, ...), rmse=1)"
    assert (one.rmse, two.rmse, one.break_even) == (1.0, {"price": 1.0, "delta": 1.0}, None)
    assert pickle.loads(pickle.dumps(one))(**ROW).value == one(**ROW).value
    assert pickle.loads(pickle.dumps(two(**ROW))).outputs == ("price", "delta")


LINE = untrained({"x": (0.0, 1.0), "n": range(1, 4), "unit": 2.0}, (3,))
X = np.array([0.5, 2, 3, 0.25, 4, 5, 6])


@pytest.mark.parametrize(
    "fallback",
    [
        lambda x, n, unit: x * n * unit,
        lambda x, n, unit: math.fsum([x for _ in range(n)]) * unit,
        lambda x, n, unit: np.mean([x, x]) * n * unit,  # on arrays it has the right shape, and mixes the rows
        lambda x, n, unit: {"price": x[:] * n * unit, "std_error": 0.0},
    ],
)
@pytest.mark.parametrize("rows", [2, len(X)])
def test_a_fallback_of_any_style_takes_the_rows_outside(fallback, rows):
    x = X[:rows]
    found = LINE(x=x, n=3, fallback=fallback)
    assert np.array_equal(found.value, np.where(x > 1, 6 * x, LINE(x=x, n=3).value))
    assert np.array_equal(found.status, (x > 1) * Status.FALLBACK)
    assert dataclasses.replace(LINE, fallback=fallback)(x=2.0, n=3).value == 12


def test_a_fallback_sees_only_refused_rows_and_its_failures_stay_refused():
    seen = []

    def partial(x, n, unit):
        seen.extend(np.ravel(x))
        if np.any(x == 6):
            raise ZeroDivisionError("too far")
        return np.where(x == 3, np.nan, x)

    with pytest.warns(
        UserWarning, match="1 of 5 rows have no value, as the fallback raised ZeroDivisionError: too far"
    ):
        found = LINE(x=X, n=1, fallback=partial)
    assert set(seen) == {2, 3, 4, 5, 6}
    assert found.status.tolist() == [0, 1, 8, 0, 1, 1, 8]
    assert np.array_equal(np.isnan(found.value), found.status == Status.OUTSIDE)


def test_a_vectorised_fallback_is_not_asked_row_by_row():
    sizes = []
    LINE(x=np.linspace(2, 3, 500), n=1, fallback=lambda x, n, unit: sizes.append(np.size(x)) or x)
    assert sizes == [500, 1, 1]


def test_a_fallback_of_several_outputs_is_matched_by_name(two):
    fields = two.box.uniform(40, 3)
    refused = two(**fields).status == Status.UNLEARNT
    found = two(**fields, fallback=lambda strike, rate, **_: {"delta": rate, "price": strike})
    assert np.array_equal(found.value[refused], np.c_[fields["strike"], fields["rate"]][refused])
    assert np.array_equal(found.status, refused * Status.FALLBACK)
    with pytest.raises(ValueError, match="gives vega, price, but the surrogate price, delta"):
        two(**fields, fallback=lambda strike, rate, **_: {"vega": rate, "price": strike})


def test_an_input_may_be_called_fallback_or_self():
    assert untrained({"fallback": (0, 1), "self": (0, 1)}, (3,))(fallback=0.5, self=0.5).status is Status.OK


def test_memory_stays_near_the_size_of_the_output():
    x, n = np.linspace(0, 1, 500_000, dtype=np.float32)[:, None], np.array([1, 2, 3, 4])
    LINE(x=x[:500], n=n)
    tracemalloc.start()
    found = LINE(x=x, n=n)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * (found.value.nbytes + found.spread.nbytes + found.status.nbytes)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no timer signals")
def test_a_long_call_can_be_interrupted():
    wide = untrained({"x": (0.0, 1.0)}, (200,) * 4)
    wide(x=np.zeros(500))
    before, started = signal.signal(signal.SIGALRM, signal.default_int_handler), time.process_time()
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            wide(x=np.zeros(1_000_000))
    finally:
        signal.signal(signal.SIGALRM, before)
    assert time.process_time() - started < 3


@pytest.mark.parametrize(
    "alter",
    [
        lambda m: m["domain"].update(strike=[0.7, 1.3000001]),
        lambda m: m["domain"].update(spot=2.0),
        lambda m: m["domain"].update(steps=[1.0, 12.0]),
        lambda m: m["domain"]["kind"]["choice"].reverse(),
        lambda m: m["surrogate"]["outputs"].reverse(),
        lambda m: m["surrogate"]["features"][0].update(centre=1e-15),
        lambda m: m["surrogate"].pop("hash"),
        lambda m: m["recipe"]["architecture"].update(activation="tanh"),
        lambda m: (m["heads"].pop("guard"), m["checks"].pop()),
        lambda m: m["checks"][0]["price"].reverse(),
    ],
)
def test_an_altered_manifest_is_refused(two, tmp_path, alter):
    folder.save(two, tmp_path)
    assert models.load(tmp_path).hash == two.hash
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    alter(manifest)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(models.ModelError):
        models.load(tmp_path)


def test_it_loads_in_a_fresh_process_without_the_slow_libraries(one, tmp_path):
    folder.save(Surrogate(one.model, one.box, one.record, lambda **_: 0.0), tmp_path)
    code = f"import models, sys; print(models.load(sys.argv[1])(**{ROW}).value, *sys.modules)"
    value, *loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()
    assert float(value) == one(**ROW).value
    slow = {"tensorflow", "keras", "onnx", "onnxruntime", "pandas", "scipy.stats", "scipy.optimize", "scipy.special"}
    assert not slow & set(loaded)
