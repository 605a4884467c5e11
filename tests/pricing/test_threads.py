import time

import numpy as np
import pytest

from pricing import ClosedForm
from pricing.kernels import threads
from tests.references import inputs, run_python


def test_rests_lengthen_while_stalls_follow_one_another():
    backoff, rests = threads.Backoff(), []
    for gap in (100, 0.001, 0.001, 0.001, 100):
        now = backoff.until + gap
        backoff.note_stall(now, 0.005)
        rests.append(backoff.until - now)
    assert rests == pytest.approx([0.02, 0.08, 0.32, 0.32, 0.02])
    backoff.note_stall(1e6, 30.0)
    assert backoff.until == 1e6 + 1


@pytest.mark.parametrize(("rows", "launched"), [(10_000, False), (1_000_000, True)])
def test_during_a_rest_only_long_jobs_take_threads(rows, launched, monkeypatch):
    class Launch:
        tried = False

        def acquire(self, blocking):
            self.tried = True

    trade, market = inputs(strike=np.linspace(50, 150, rows))
    expected = ClosedForm().price(trade, market).price
    monkeypatch.setattr(threads._backoff, "until", time.perf_counter() + 60)
    monkeypatch.setattr(threads, "_launch", Launch())
    assert np.array_equal(ClosedForm().price(trade, market).price, expected)
    assert threads._launch.tried == launched


def test_a_thread_with_no_core_is_noticed():
    # OpenMP counts its cores at the start, so two threads that are then held to one spin as on a busy machine.
    code = """
import os, numpy as np
from pricing import ClosedForm, European, Market
from pricing.kernels import threads
trade = European(strike=np.linspace(50, 150, 10_000), expiry=1, kind="call", csa="zero")
market = Market(spot=100, vol=0.2, repo=0.04, collateral=0.03, funding=0.05)
ClosedForm().price(trade, market)
core = {min(os.sched_getaffinity(0))}
for thread in os.listdir("/proc/self/task"):
    os.sched_setaffinity(int(thread), core)
threads._backoff.until = 0
for _ in range(300):
    ClosedForm().price(trade, market)
print(threads._backoff.until > 0, os.environ["OMP_WAIT_POLICY"])
"""
    if not hasattr(threads.os, "sched_setaffinity"):
        pytest.skip("needs Linux")
    found = run_python(code, NUMBA_NUM_THREADS="2", NUMBA_THREADING_LAYER="omp", OMP_WAIT_POLICY="active")
    assert found == "True active"


def test_disabling_the_jit_leaves_our_kernels_compiled_and_the_users_plain(tmp_path):
    code = """
import numba
from pricing import ClosedForm, European, Market
market = Market(spot=51_564.09, vol=0.185, repo=0.07, collateral=0.055, funding=0.085)
price = ClosedForm().price(European(strike=53_396, expiry=345 / 365, kind="call", csa="zero"), market).price
print(round(price, 6), type(numba.njit(lambda: 1)).__name__)
"""
    assert run_python(code, NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR=str(tmp_path)) == "4422.902935 function"
