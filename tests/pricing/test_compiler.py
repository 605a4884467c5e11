"""The disk cache, linking and calls by address, which lean on Numba's internals."""

import gc
import inspect
from pathlib import Path

import numba
import numpy as np
import pytest

from pricing import Status
from pricing.dynamics.lognormal import LOGNORMAL
from pricing.kernels import compiler, threads
from pricing.kernels.paths import PayoffRule, _joined
from pricing.products import asian, european
from tests.references import run_python

CALLEE = "from pricing.kernels.compiler import inline\n@inline\ndef factor():\n    return {}\n"
CALLER = """
from callee import factor
from pricing.kernels.compiler import kernel, made_of

def scaled(by):
    @made_of(by)
    def closure(x):
        return x * factor() * number
    number = by()
    return kernel(closure)

def two():
    return 2.0

def three():
    return 3.0
"""
RUN = """
import caller
kernels = caller.scaled(caller.two), caller.scaled(caller.three)
print(*(run(1.0) for run in kernels), sum(len(run.stats.cache_hits) for run in kernels))
"""


def test_a_factorys_kernels_are_cached_apart_and_an_edit_to_a_callee_is_noticed(tmp_path):
    def run():
        return run_python(f"import sys; sys.path.insert(0, {str(tmp_path)!r})" + RUN, PYTHONDONTWRITEBYTECODE="1")

    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1.0))
    assert [run(), run()] == ["2.0 3.0 0", "2.0 3.0 2"]
    (tmp_path / "callee.py").write_text(CALLEE.format(10.0))
    assert run() == "20.0 30.0 0"


def test_a_path_kernel_is_named_after_its_step_and_its_payoff():
    rules = asian._AVERAGE, PayoffRule(european._settle), PayoffRule(european._settle, asian._fix, asian._AVERAGE.lanes)
    names = {_joined(LOGNORMAL.STEP, rule).__qualname__ for rule in rules}
    assert len(names) == 3
    assert all("dynamics_lognormal" in name for name in names)


def test_the_status_codes_are_in_the_folder_that_every_stamp_covers():
    assert Path(inspect.getfile(Status)).parent == Path(compiler.__file__).parent


def test_inner_functions_get_no_machine_code_and_only_a_stage_is_optimised_alone():
    double = compiler.inline(lambda x: 2 * x)
    halve = compiler.inline(lambda x: x / 2)
    middle = compiler.allocator(lambda x: double(x) + halve(x))
    outer = compiler.stage(lambda x: middle(x) + 1)
    assert numba.njit(lambda x: outer(x))(4.0) == 11.0
    for inner, calls in ((double, 0), (middle, 2), (outer, 0)):
        (compiled,) = inner.overloads.values()
        assert compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name) == 0
        assert str(compiled.library.get_function(compiled.fndesc.llvm_func_name)).count("call i32 @") == calls


@pytest.mark.parametrize("enabled", [True, False])
def test_compiling_leaves_the_collector_as_it_was_even_after_an_error(enabled):
    try:
        (gc.enable if enabled else gc.disable)()
        with pytest.raises(numba.TypingError):
            compiler.inline(lambda x: x.missing).compile((numba.float64,))
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


@threads.threaded(grain=4, worth_threads=8, allocates=True)
def mark_parts(first, last, size, values, out):
    valid = True
    for column in range(first, last):
        out[0, column], out[1, column] = first, values[column] + len(np.empty(size))
        valid &= values[column] >= 0
    return valid


@pytest.fixture
def in_three_parts(monkeypatch):
    monkeypatch.setattr(threads, "_PARTS", 3)
    monkeypatch.setattr(threads, "_backoff", threads.Backoff())


@pytest.mark.usefixtures("in_three_parts")
@pytest.mark.parametrize(
    ("count", "firsts"), [(7, [0] * 7), (8, [0] * 4 + [4] * 4), (18, [0] * 8 + [8] * 8 + [16] * 2)]
)
@pytest.mark.parametrize("invalid", [None, 0, -1])
def test_the_shared_driver_hands_each_part_its_operands_and_hears_of_an_invalid_one(count, firsts, invalid):
    values, out = np.arange(float(count)), np.empty((2, count))
    if invalid is not None:
        values[invalid] = -1
    assert mark_parts(5, values, out) is (invalid is None)
    assert out.tolist() == [firsts, list(values + 5)]


@pytest.mark.usefixtures("in_three_parts")
def test_an_error_on_a_thread_reaches_python():
    with pytest.raises(ValueError, match="negative dimensions"):
        mark_parts(-1, np.ones(18), np.empty((2, 18)))


def test_the_shared_driver_runs_from_the_disk_cache_and_a_short_job_starts_no_threads():
    code = """
import numba, numpy as np
from numba.core.event import install_recorder
from numba.np.ufunc import parallel
from tests.pricing.test_compiler import mark_parts
with install_recorder("numba:compile") as compiles:
    for count in (4, 16):
        out = np.empty((2, count))
        print(mark_parts(1, np.ones(count), out), out[0, -1], parallel._is_initialized)
print(len(compiles.buffer))
"""
    mark_parts(1, np.ones(4_096), np.empty((2, 4_096)))  # fills the cache
    found = run_python(code, PYTHONPATH=str(Path(__file__).parents[2]), NUMBA_NUM_THREADS="2")
    assert found.splitlines() == ["True 0.0 False", "True 8.0 True", "0"]
