"""Threads, processes, interrupts and failing disks."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.references import run_python

BOOK = "strike,expiry,vol,kind,csa,spot,repo,collateral,funding\n" + "85,1,0.2,c,0,80,0,0,0.1\n"
WORK = """
import numpy as np, models
from pricing import *
def work(_):
    trade = European(strike=np.linspace(60, 100, 20_000), expiry=1, kind="call", csa="zero")
    market = Market(spot=80, vol=0.2, repo=0.07, collateral=0.05, funding=0.09)
    pricers = ClosedForm(), MonteCarlo(paths=64), models.load("ann")
    return b"".join(pricer.price(trade, market).price.tobytes() for pricer in pricers)
expected = work(0)
"""
COMMAND = [sys.executable, "-P", "-m", "bench"]


def heed_ctrl_c():
    """A test run in the background would hand down its deafness to the signal."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_eight_threads_on_the_workqueue_layer():
    code = "from concurrent.futures import *\nprint(set(ThreadPoolExecutor(8).map(work, range(64))) == {expected})"
    assert run_python(WORK + code, NUMBA_THREADING_LAYER="workqueue") == "True"


def test_a_forked_pool_after_the_parent_has_used_its_threads():
    code = "import multiprocessing\npool = multiprocessing.get_context('fork').Pool(2)\n"
    code += "print(set(pool.map_async(work, range(4)).get(60)) == {expected})"
    assert run_python(WORK + code) == "True"


def test_two_runs_fill_one_cold_cache(tmp_path):
    (tmp_path / "book.csv").write_text(BOOK)
    settings = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    both = [subprocess.Popen([*COMMAND, "price", "book.csv", "--out", f"{k}.csv"], **settings) for k in (1, 2)]
    assert [run.wait() for run in both] == [0, 0]
    subprocess.run([*COMMAND, "price", "book.csv", "--out", "3.csv"], check=True, **settings)
    assert len({(tmp_path / f"{k}.csv").read_text() for k in (1, 2, 3)}) == 1


def test_pricing_needs_no_writable_cache():
    code = """
import numba.core.caching
numba.core.caching.CacheImpl._locator_classes = []
from pricing import *
market = Market(spot=80, vol=0, repo=0, collateral=0, funding=0)
print(round(ClosedForm().price(European(strike=70, expiry=1, kind="call", csa=0), market).price, 9))
"""
    assert run_python(code) == "10.0"


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_a_stop_inside_a_long_call_leaves_the_old_file(tmp_path, sent):
    """The model never returns, and swallows the interrupt as a compiler's callback can."""
    (tmp_path / "book.csv").write_text(BOOK)
    (tmp_path / "out.csv").write_text("old")
    (tmp_path / "stuck.py").write_text(
        "import contextlib, time\nclass Model:\n def price(self, *_):\n  while True:\n"
        "   with contextlib.suppress(KeyboardInterrupt):\n    print('busy', flush=True)\n    time.sleep(60)"
    )
    arguments = [*COMMAND, "price", "book.csv", "--out", "out.csv", "--pricer", "stuck.py:Model"]
    with subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.PIPE, preexec_fn=heed_ctrl_c) as run:
        assert run.stdout.readline() == b"busy\n"
        run.send_signal(sent)
        started = time.monotonic()
        assert run.wait(30) == (130 if sent == signal.SIGINT else -sent)
    assert time.monotonic() - started < 10
    assert (tmp_path / "out.csv").read_text() == "old"


def test_a_full_disk_leaves_the_earlier_report_whole(bench, monkeypatch):
    Path("quotes.csv").write_text("expiry,strike,vol\n1,100,0.2\n")
    assert bench("surface quotes.csv --spot 100").code == 0
    before, room = {path: path.read_bytes() for path in Path("reports").iterdir()}, iter(range(2))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    Path("quotes.csv").write_text("expiry,strike,vol\n1,100,0.3\n")
    run = bench("surface quotes.csv --spot 100")
    assert (run.code, "No space left on device" in run.err) == (2, True)
    assert {path: path.read_bytes() for path in Path("reports").iterdir()} == before
