import dataclasses
from types import SimpleNamespace

import numba
import pytest

from bench.speed import peers, workloads
from bench.speed import races as experiment
from bench.speed.agreement import CHECKS
from bench.speed.races import OURS, OURS_ALONE, race
from bench.speed.workloads import WORKLOADS

SMALL = ["closed-form-one", "closed-form-small", "greeks-small", "implied-vol-small", "monte-carlo-trade"]


@pytest.mark.parametrize("name", WORKLOADS)
def test_every_workload_gives_the_same_answer_twice(name):
    call = WORKLOADS[name].ours()
    first, second = (getattr(answer, "price", answer) for answer in (call(), call()))
    assert (
        first == pytest.approx(second, nan_ok=True) if isinstance(first, float) else first.tobytes() == second.tobytes()
    )


def test_a_wrong_peer_stays_in_the_table_and_sets_no_ratio():
    def price(calls):
        wrong = calls.prices * 1.001
        return lambda: wrong

    found = {"wrong": SimpleNamespace(price=price), "NumPy/SciPy": peers.installed()["NumPy/SciPy"]}
    record = race(dataclasses.replace(WORKLOADS["closed-form-small"], target=1e9), found, 3)
    assert {name: row.agrees for name, row in record.contenders.items()} == {
        OURS: 1,
        OURS_ALONE: 1,
        "wrong": 0,
        "NumPy/SciPy": 1,
    }
    assert (record.fastest, record.met) == ("NumPy/SciPy", False)


def test_a_peer_with_one_thread_meets_one_thread_of_ours():
    seen = set()

    def price(calls):
        return lambda: seen.add(numba.get_num_threads()) or calls.prices

    peer = SimpleNamespace(price=lambda calls: lambda: calls.prices, ONE_THREAD=True)
    record = race(dataclasses.replace(WORKLOADS["closed-form-small"], job=price), {"peer": peer}, 3)
    rows = record.contenders
    assert seen == {1, numba.get_num_threads()}
    assert (record.threads, record.ratio) == (1, rows["peer"].median / rows[OURS_ALONE].median)


@pytest.mark.parametrize("name", ["pde-extrapolated", "asian-sobol-one"])
def test_quantlib_meets_the_accuracy_that_we_are_held_to(name, monkeypatch):
    monkeypatch.setattr(workloads, "JUDGED_ROWS", 2)
    workload = WORKLOADS[name]
    calls, job = workload.calls().first(2), workload.job.__name__
    answer = getattr(peers.installed()["QuantLib"], job)(calls, *workload.arguments)()
    assert 0 < CHECKS[job].error(answer, calls) <= CHECKS[job].allowed


def test_the_installed_peers_agree_with_us(bench, monkeypatch):
    surface = dataclasses.replace(WORKLOADS["monte-carlo-surface"], calls=lambda: workloads.stand_in(False))
    chosen = {name: WORKLOADS[name] for name in SMALL} | {"monte-carlo-surface": surface, "monte-carlo-shared": surface}
    small = {"WORKLOADS": chosen, "SIZES": (1, 100), "ACCURACIES": (1e-3, 5e-4), "_THREADED": ["closed-form-small"]}
    for name, value in small.items():
        monkeypatch.setattr(experiment, name, value)
    run = bench("timing --peers --model ann --paths 1000 --rounds 3 --no-first-call")
    races = run.report("timing")["peers"]["races"]
    assert all(row["agrees"] for found in races.values() for row in found["contenders"].values())
    assert {"NumPy/SciPy", "Numba prange", "QuantLib"} < set(races["closed-form-small"]["contenders"])
    assert max(map(len, run.out.splitlines())) <= 80
