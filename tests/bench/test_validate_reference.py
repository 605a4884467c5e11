"""`bench validate --reference`, on each kind of model, and `--against`."""

import hashlib
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import helper, numpy_helper

import models
from bench.speed.learning.untrained import untrained
from bench.views.document import as_markdown, flattened
from bench.views.function_validation import document
from models.surrogates import folder
from pricing import ClosedForm
from tests.test_docs import ROOT, blocks, write_files_of

SQUARE = {"x": (0, 1), "y": (1, 2)}
MINE = """
import math

def exact(x, y, kind, on):
    return {"price": math.exp(x) * y + (kind == "<b>put") + on, "delta": y}

def quick(x, y, kind, on):
    return (1 + x / 500) ** 500 * y + (kind == "<b>put") + on, y
"""
DOMAIN = """
[inputs]
x = [0, 1]
y = [1, 2]
kind = ["call", "<b>put"]
on = [true, false]
[holds.price]
increasing = ["x", "on"]
"""
COMMAND = "validate --model mine.py:quick --reference mine.py:exact --domain domain.toml --budget 256"


@pytest.fixture
def here(monkeypatch):
    """The reference runs in this process, which saves starting others."""
    monkeypatch.setattr("models.functions.subject.Subject.parcel", lambda _: None)


@pytest.fixture
def mine(bench, here, unrendered):
    Path("mine.py").write_text(MINE)
    Path("domain.toml").write_text(DOMAIN)


def test_the_command_writes_a_whole_report_and_says_little(bench):
    Path("mine.py").write_text(MINE)
    Path("domain.toml").write_text(DOMAIN)
    run = bench(COMMAND, "--tolerance", "1e-3", "--tolerance", "delta=1e-12")
    report, lines = run.report("validate-mine-quick"), run.out.splitlines()
    assert (run.code, report["tolerances"]) == (1, {"price": 1e-3, "delta": 1e-12})
    assert report["worst"] == pytest.approx(2 * (np.e - 1.002**500))
    assert (len(lines) <= 40, max(map(len, lines)) <= 80) == (True, True)
    assert len(run.err.splitlines()) < 15
    digest = hashlib.sha256(MINE.encode()).hexdigest()
    assert report["about"]["files"] == report["about_reference"]["files"] == {"mine.py": digest}
    worst = pd.read_csv("reports/validate-mine-quick-worst.csv").iloc[0]
    assert (worst["x"], worst["y"], worst["error"]) == (1, 2, pytest.approx(-report["worst"]))
    page = Path("reports/validate-mine-quick.html").read_text()
    assert ("&lt;b&gt;put" in page, "<b>put" in page, "data:image/png" in page) == (True, False, True)


def test_the_models_hash_covers_a_module_that_the_reference_imported_first(bench, mine):
    Path("fast").mkdir()
    Path("fast/model.py").write_text("from common_terms import quick")
    Path("common_terms.py").write_text(MINE)
    Path("slow.py").write_text("from common_terms import exact")
    run = bench(COMMAND, "--model", "fast/model.py:quick", "--reference", "slow:exact", "--tolerance", 1)
    report = run.report("validate-model-quick")
    assert {Path(name).name for name in report["about"]["files"]} == {"model.py", "common_terms.py"}
    assert set(report["about_reference"]["files"]) == {"slow.py", "common_terms.py"}


def test_a_hash_covers_what_a_package_imported_before_its_module_was_asked_for(own_imports, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("desk/rates").mkdir(parents=True)
    Path("desk/__init__.py").write_text("from .rates.swap import pv")
    Path("desk/curve.py").write_text("from pathlib import Path\nLEVEL = float(Path('level.txt').read_text())")
    Path("desk/rates/__init__.py").touch()
    Path("desk/rates/swap.py").write_text("from ..curve import LEVEL\ndef pv(x, y):\n    return LEVEL * x")
    Path("level.txt").write_text("2")
    for wanted in ({"curve.py", "level.txt"}, {"curve.py"}):  # the second time, nothing is read again
        found = judged(lambda x, y: 2 * x, "desk.rates.swap:pv", 1e-9, SQUARE)
        assert {Path(name).name for name in found.about_reference.files} >= wanted


def test_a_failure_says_where_the_reference_had_no_value():
    found = judged(lambda x, y: x + 1, lambda x, y: np.where(x > 0.5, np.nan, x), 1e-9, SQUARE)
    text = as_markdown(flattened(document(found, "report")))
    assert f"At {found.rows.inconclusive:,} more, the reference has no value" in text


def test_exit_codes(bench, mine):
    assert bench(COMMAND, "--tolerance", 0.01).code == 0
    assert "a tolerance must be given" in bench(COMMAND).err
    assert bench("validate --model ann --budget 500").code == 2
    assert "give a reference" in bench("validate --model mine.py:quick").err
    Path("mine.py").write_text(MINE.replace("math.exp(x)", "math.exp(x) / (x < 1)"))
    run = bench(COMMAND, "--tolerance", 0.01)
    assert (run.code, "ZeroDivisionError" in run.out) == (3, True)
    Path("mine.py").write_text(MINE.replace("(1 + x / 500)", "(1 + z / 500)"))
    run = bench(COMMAND, "--tolerance", 0.01)
    assert (run.code, "NameError" in run.out) == (1, True)


def test_a_model_that_is_stuck_in_compiled_code_ends_the_command(bench, mine):
    Path("mine.py").write_text(MINE.replace("    return (1", "    sum(range(10**15))\n    return (1"))
    arguments = [sys.executable, "-m", "bench", *COMMAND.split(), "--tolerance", "1", "--timeout", "0.01"]
    run = subprocess.run(arguments, capture_output=True, text=True, timeout=120, check=False)
    assert (run.returncode, "mine.py" in run.stderr) == (1, True)


def judged(model, reference=lambda x, y: 2 * x - y, tolerance=1e-5, domain=SQUARE, **options):
    return models.validate(model, tolerance, reference=reference, domain=domain, budget=128, workers=0, **options)


def onnx_file(path, inputs, weights, dtype=np.float32, ranges=None, **saving):
    """The inputs side by side, times a matrix."""
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes = [helper.make_node("Concat", list(inputs), ["m"], axis=1), helper.make_node("MatMul", ["m", "w"], ["out"])]
    ports = [helper.make_tensor_value_info(name, kind, shape) for name, shape in inputs.items()]
    matrix = numpy_helper.from_array(np.array(weights, dtype), "w")
    graph = helper.make_graph(nodes, "g", ports, [helper.make_tensor_value_info("out", kind, None)], [matrix])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"inputs": json.dumps(ranges)} if ranges else {})
    onnx.save(model, path, **saving)
    return path


def test_anyones_onnx_file(tmp_path):
    path, matrix = tmp_path / "m.onnx", {"input": ["rows", 2]}
    found = judged(onnx_file(path, matrix, [[2], [-1]]))
    assert (found.verdict, found.about.hash) == ("pass", hashlib.sha256(path.read_bytes()).hexdigest())
    assert judged(path, tolerance=1e-9).verdict == "fail"  # single precision
    assert judged(path, domain={"y": (1, 2), "x": (0, 1)}).verdict == "fail"  # columns are in the domain's order
    assert judged(onnx_file(path, {"input": [50, 2]}, [[2], [-1]])).verdict == "pass"
    named = onnx_file(path, {"y": [None, 1], "x": [None, 1]}, [[-1, 1], [2, 0]], np.float64, SQUARE)
    assert judged(named, lambda x, y: (2 * x - y, y), 1e-14, domain=None).verdict == "pass"
    assert judged(lambda x, y: (2 * x - y, y), named, 1e-14, domain=None).verdict == "pass"
    apart = onnx_file(path, matrix, [[2], [-1]], save_as_external_data=True, location="w.bin", size_threshold=0)
    assert list(judged(apart).about.files) == ["m.onnx", "w.bin"]
    with pytest.raises(ValueError, match="one input for each of x, y, or one matrix"):
        judged(onnx_file(path, {"input": [None, 3]}, [[2], [-1], [0]]))
    path.write_text("not a network")
    with pytest.raises(ValueError, match="ONNX Runtime cannot load"):
        judged(path)


def test_anyones_keras_file(tmp_path):
    from models.tf import keras

    path, named = tmp_path / "m.keras", {name: keras.Input((1,), name=name) for name in "yx"}
    keras.Model(named, keras.layers.Subtract()([keras.layers.Rescaling(2)(named["x"]), named["y"]])).save(path)
    assert judged(path).verdict == "pass"
    matrix = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, use_bias=False)])
    matrix.set_weights([np.array([[2], [-1.001]])])
    matrix.save(path)
    assert judged(path).worst == pytest.approx(0.002, rel=1e-3)
    path.write_text("not a network")
    with pytest.raises(ValueError, match="Keras cannot load"):
        judged(path)


def test_a_surrogate_and_its_export_are_judged_on_their_own_ranges_or_narrower_ones(tmp_path):
    surrogate = untrained(SQUARE | {"kind": ["call", "put"]}, (4,), ("price", "x"))
    folder.save(surrogate, tmp_path)
    surrogate.export(tmp_path / "m.onnx")

    def swapped(**inputs):
        return dict(zip(("x", "price"), surrogate(**inputs).value.T[::-1], strict=True))

    found = judged(tmp_path, swapped, 1e-9, domain=None)
    assert (found.verdict, found.inputs, found.about.hash) == ("pass", surrogate.box.stored(), surrogate.hash)
    exported = judged(tmp_path / "m.onnx", surrogate, 1e-9, {"y": (1, 1.5)})
    assert (exported.verdict, exported.inputs) == ("pass", found.inputs | {"y": [1, 1.5]})
    wider = judged(surrogate, lambda x, y, kind: (x, y), 1e3, {"x": (0, 1.0001)})
    assert (wider.verdict, "no finite value" in wider.reasons[0]) == ("fail", True)
    with pytest.raises(ValueError, match="give a reference"):
        models.validate(tmp_path)


def test_a_domain_of_holds_alone_keeps_a_surrogates_ranges(tmp_path):
    surrogate = untrained(SQUARE, (4,), ("value",))
    (path := tmp_path / "holds.toml").write_text("[holds]\nat_least = 1e9\n")
    for domain, verdict in ((path, "fail"), ({"holds": {"at_most": 1e9}}, "pass")):
        found = judged(surrogate, surrogate, 1e-9, domain)
        assert (found.verdict, found.inputs, len(found.holds)) == (verdict, surrogate.box.stored(), 1)
    with pytest.raises(ValueError, match=r"needs a table \[inputs\]"):
        judged(lambda x: x, lambda x: x, 1e-9, path)


def test_an_example_reads_as_a_sentence_whatever_the_inputs_are_called():
    domain = {"error": (0, 1)}
    found = judged(lambda error: np.where(error == 1, np.nan, error), lambda error: error, 1e-9, domain)
    text = as_markdown(flattened(document(found, "report")))
    assert "For example, at error 1: for value the model gives no value, and the reference 1." in text


TRADES = {"spot": 100, "strike": (80, 120), "expiry": (0.5, 2), "vol": (0.1, 0.3), "kind": ["call", "put"]}
TRADES |= {"csa": "zero", "repo": 0.0, "collateral": 0.0, "funding": 0.0}


def test_a_shipped_network_against_a_function_or_a_pricer():
    from scipy.special import ndtr

    def black(spot, strike, expiry, vol, kind, **_):
        high = np.log(spot / strike) / (vol * expiry**0.5) + vol * expiry**0.5 / 2
        return spot * ndtr(high) - strike * ndtr(high - vol * expiry**0.5) - (kind == "put") * (spot - strike)

    assert [judged("ann", black, size, TRADES).verdict for size in (1e-3, 1e-9)] == ["pass", "fail"]
    assert judged("ann", ClosedForm(), 1e-3, TRADES).verdict == "pass"
    assert "fallback" in judged("ann", black, 1e-3, TRADES | {"vol": (4, 5)}).reasons[0]
    with pytest.raises(ValueError, match="ann prices trades, so the inputs must describe one"):
        judged("ann")


def test_the_recipe_for_ci(bench, here, unrendered):
    page = ROOT / "docs" / "ci.md"
    write_files_of(page)
    code = {language: body for _, language, body in blocks(page)}
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run([*git, "init", "-q"], check=True)
    for program, *arguments in map(shlex.split, code["sh"].splitlines()):
        assert not (bench(*arguments).code if program == "bench" else subprocess.call([*git, *arguments]))
    check, model = re.search(r"bench (validate.*\n.*)", code["yaml"])[1], Path("model.py").read_text()
    assert bench(check).code == 0

    Path("model.py").write_text(model.replace("4096", "3500."))
    run = bench(check)
    assert (run.code, "less accurate" in run.out) == (1, True)
    Path("model.py").write_text(model.replace("return ", "return max([").rstrip() + " for _ in range(4)], key=id)\n")
    run = bench(check, "--out", "signoff")
    assert (run.code, "is slower" in run.out, "less accurate" in run.out) == (1, True, False)
    assert Path("signoff/validate-model-discount-latest.json").exists()
    assert not subprocess.call([*git, "diff", "--exit-code"])


def test_a_report_of_another_run_is_refused(bench, mine):
    bench(COMMAND, "--tolerance", 0.01, "--out", "saved")
    again = f"{COMMAND} --tolerance 0.01 --against saved/validate-mine-quick.json"
    Path("narrow.toml").write_text(DOMAIN.replace("[0, 1]", "[0, 0.5]"))
    Path("other.py").write_text(MINE)
    for more, message in {
        "--domain narrow.toml": "inputs: x [0.0, 1.0], and this run has [0.0, 0.5]",
        "--tolerance delta=1": "tolerances: delta 0.01, and this run has 1.0",
        "--seed 1": "seed 0",
        "--budget 300": "budget 256",
        "--reference other.py:exact": "the reference mine.py:exact",
        "--against domain.toml": "is not the JSON report",
    }.items():
        run = bench(again, *more.split())
        assert (run.code, message in run.err) == (2, True), run.err
    Path("mine.py").write_text(MINE.replace("math.exp(x)", "math.exp(x * 0.999)"))
    assert "another reference" in bench(again).err


def test_a_pricer_is_held_to_its_saved_report_too(bench, unrendered):
    def run(scale, *more):
        text = "from types import SimpleNamespace as N\nfrom pricing import ClosedForm\n"
        Path("p.py").write_text(text + f"m = N(price=lambda *row: N(price=ClosedForm().price(*row).price * {scale}))")
        return bench("validate --model p.py:m --points 1024 --domain d.toml", *more)

    Path("d.toml").write_text('kinds = ["call"]\ncsas = [0.5]')
    assert run(1.000001, "--out", "saved").code == 0
    worse = run(1.00001, "--against", "saved/validate-p-m.json")
    assert (worse.code, "less accurate" in worse.out) == (1, True)
    assert [change.get("is_time", False) for change in worse.report("validate-p-m")["changes"]] == [False, False, True]
