"""Each test that needs a cluster starts its own, on loopback."""

import contextlib
import logging
import shutil
import signal
import sys
import time
from pathlib import Path

import distributed
import numpy as np
import pytest

import models
from bench.commands import cluster
from bench.views import terminal
from pricing import MonteCarlo, Runner
from pricing.engines import sampler
from tests.bench.test_cluster import dask, free_address
from tests.references import inputs

ROOT = Path(models.__file__).parents[1]


class Site:
    """A scheduler, and workers that come and go."""

    def __init__(self):
        self.address, self.workers = free_address(), []
        self.scheduler = dask("scheduler", "--port", self.address.rpartition(":")[2])

    def add_worker(self, **environment):
        options = ["--nthreads", "1", "--no-nanny", "--memory-limit", "0"]
        self.workers.append(dask("worker", self.address, *options, **environment))
        self.settle()

    def settle(self):
        with distributed.Client(self.address, timeout=60, set_as_default=False) as client:
            if self.workers:
                client.wait_for_workers(len(self.workers), timeout=60)

    def kill_workers(self):
        while self.workers:
            self.workers[-1].kill()
            self.workers.pop().wait()


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE_SECONDS", 2)
    monkeypatch.setattr(sampler, "_STEPS_PER_BATCH", 2**16)
    started = Site()
    yield started
    started.kill_workers()
    started.scheduler.kill()
    started.scheduler.wait()


def price_on(site, progress=None):
    with cluster.connect(site.address) as workers:
        MonteCarlo(paths=40_000_000).price(*inputs(), Runner(executor=workers.executor, progress=progress))


@pytest.mark.parametrize("broken", ["distributed", "dask", "mismatch"])
def test_a_missing_or_broken_package(bench, monkeypatch, tmp_path, broken):
    for name in [name for name in sys.modules if name.partition(".")[0] in ("dask", "distributed")]:
        monkeypatch.delitem(sys.modules, name)
    if broken == "mismatch":
        (tmp_path / "dask.py").write_text("raise AttributeError('made for another NumPy')")
        monkeypatch.syspath_prepend(tmp_path)
    else:
        monkeypatch.setitem(sys.modules, broken, None)
    run = bench(f"train --out model --scheduler {free_address()}")
    assert (run.code, "--scheduler needs Dask" in run.err) == (2, True)


def test_no_worker_and_then_the_death_of_the_last_keeps_every_epoch(bench, site, monkeypatch):
    train = "train --samples 200 --epochs 3 --members 1 --out"
    site.settle()
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "_WAIT_SECONDS", 2)
        run = bench(train, "model", "--scheduler", site.address)
    assert (run.code, "has no workers" in run.err) == (2, True)
    site.add_worker()
    monkeypatch.setattr(terminal.TrainingProgress, "trained", lambda *_: site.kill_workers())
    run = bench(train, "model", "--scheduler", site.address)
    assert (run.code, "has no workers" in run.err) == (3, True)
    with np.load("model/checkpoints/all-single.npz") as kept:
        assert len(kept["training_loss"]) == 1


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "silent"])
def test_a_lost_scheduler(site, ending, caplog, monkeypatch):
    site.add_worker()
    monkeypatch.setattr(logging.getLogger("distributed.client"), "handlers", [caplog.handler])
    sent = []

    def end(_):
        sent.append(time.monotonic())
        site.scheduler.send_signal(ending)

    with pytest.raises(cluster.ClusterLost, match=f"scheduler at {site.address}"):
        price_on(site, end)
    assert time.monotonic() - sent[0] < 30
    assert "Traceback" not in caplog.text


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("models/training/epoch.py", "0.05", "0.06"),
        ("pricing/engines/executor.py", "run_if_same_source", "not_written_yet"),
    ],
    ids=["another commit", "a release without the check"],
)
def test_a_worker_on_other_source_gives_no_result(site, tmp_path, file, old, new):
    for package in ("pricing", "models"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("shipped"))
    assert old in (ROOT / file).read_text()
    (tmp_path / file).write_text((ROOT / file).read_text().replace(old, new))
    site.add_worker()
    with contextlib.ExitStack() as stack:
        executor = stack.enter_context(cluster.connect(site.address)).executor
        assert executor.submit(abs, -1).result() == 1
        site.add_worker(PYTHONPATH=str(tmp_path))
        with pytest.raises(ConnectionError, match=r"the worker tcp://\S+ does not run this release"):
            stack.enter_context(cluster.connect(site.address))
        site.workers[0].kill()  # so that the one which joined late gets the job
        with pytest.raises(ConnectionError, match="does not run this release"):
            executor.submit(abs, -1).result()
