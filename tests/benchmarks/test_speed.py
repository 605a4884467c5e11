"""Measured by `bench regress`, or by `pytest --benchmark-only`. A plain test run skips these."""

import time

import numpy as np
import pytest

from bench.speed.workloads import WORKLOADS


@pytest.mark.benchmark(max_time=0.02, min_rounds=3, min_time=1e-4, disable_gc=True)
@pytest.mark.parametrize("name", WORKLOADS)
def test_speed(benchmark, name):
    call = WORKLOADS[name].ours()
    call()
    warm_until = time.perf_counter() + 0.005
    while time.perf_counter() < warm_until:
        call()
    answer = benchmark(call)
    assert np.nanmean(np.abs(getattr(answer, "price", answer))) > 0
