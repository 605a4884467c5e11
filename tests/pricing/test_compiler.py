"""The disk cache, which leans on Numba's internals."""

import inspect
from pathlib import Path

from pricing import Status
from pricing.dynamics.lognormal import LOGNORMAL
from pricing.kernels import compiler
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
