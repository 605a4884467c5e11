import pytest

from bench.clocks.first_call import first_call_seconds
from bench.clocks.stopwatch import Timing, measure
from tests.references import inputs, run_python


def test_calls_take_turns_and_slow_ones_get_fewer():
    now, order = [0.0], []

    def taking(name, seconds):
        def call():
            now[0] += seconds
            order.extend([name] * (order[-1:] != [name]))

        return call

    samples = measure({"quick": taking("quick", 1e-3), "slow": taking("slow", 2.0)}, 5, clock=lambda: now[0])
    assert samples == {"quick": pytest.approx([1e-3] * 5), "slow": pytest.approx([2.0] * 3)}
    assert order == ["quick", "slow"] * 3 + ["quick"]


def test_an_outlier_moves_neither_median_nor_spread():
    found = Timing.of([9, 10, 11, 8, 500])
    assert (found.median, found.spread) == (10, 0.1)


def test_every_method_is_timed_with_its_error(bench, brief_samples, unrendered):
    run = bench("timing --model ann --paths 2000 --rounds 3 --no-first-call")
    methods = run.report("timing")["methods"]
    assert run.code == 0
    assert [(m["name"], m["engine"]) for m in methods][2:] == [("ann", "Numba"), ("ann", "TensorFlow")]
    closed, simulated, network, _ = (method["surface"]["FC"]["worst_error"] for method in methods)
    assert closed == 0 < network < 1e-3 < simulated
    assert all(len(method["trade"]["ZC"]["samples"]) == 3 for method in methods)
    assert max(map(len, run.out.splitlines())) <= 80


def test_a_first_call_runs_beside_a_users_models_py(tmp_path, monkeypatch):
    (tmp_path / "models.py").write_text("raise SystemExit('hidden')")
    monkeypatch.chdir(tmp_path)
    assert first_call_seconds("ann", "numba", inputs(), compiled=True) > 0
    with pytest.raises(ChildProcessError, match="neither a folder"):
        first_call_seconds("nothing", "numba", inputs(), compiled=True)


def test_help_imports_nothing_heavy():
    assert run_python("import sys, bench.cli; print({'numpy', 'numba', 'pandas'} & set(sys.modules))") == "set()"
