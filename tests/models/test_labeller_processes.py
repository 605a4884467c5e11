"""With real processes, hangs, crashes and kills."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from models.functions import asking, pace
from models.functions.labeller import Labeller
from tests.models.test_labeller import BOX, points

pytestmark = pytest.mark.usefixtures("own_imports")

TREACHEROUS = """
import os, time
import numpy as np

def price(x, y):
    with open(LOG, "a") as log:
        print(np.size(x), file=log)
    print("noise on the standard output")
    if np.any(x < 1 / 128):
        time.sleep(600)
    if np.any((0.5 < x) & (x < 0.5 + 1 / 128)):
        os._exit(7)
    if np.any(x > 1 - 1 / 128):
        os.kill(os.getpid(), 9)
    return x * y
"""

SCRIPT = """
import os, sys, time
import numpy as np
from models.box import box_of
from models.domain import sobol_points
from models.functions.labeller import Labeller

calls, rng, names = [0], np.random.default_rng(), {"a", "b", "c"}

def price(x, y):
    calls[0] += len(names) + rng.integers(1)
    with open("asked.txt", "a") as log:
        log.writelines(f"{os.getpid()} {row!r}\\n" for row in np.ravel(x).tolist())
    if os.path.exists("hang") and os.path.getsize("asked.txt") > 4000:
        open(f"hanging-{os.getpid()}", "w").close()
        sum(range(10**15))  # which never lets go of the interpreter
    return x * y

box = box_of({"x": (0, 1), "y": (1, 2)})
with Labeller(price, box, budget=400, folder="labels", workers=2) as labeller:
    labels = labeller.label(box.points(np.random.default_rng(0).random((2, 400))))
assert np.array_equal(labels.values[0], labels.fields["x"] * labels.fields["y"])
print(len(labels))
"""


def label(function, count=128, **keywords):
    with Labeller(function, BOX, budget=count, **{"workers": 2} | keywords) as labeller:
        return labeller.label(points(count))


def check_treacherous(folder, **keywords):
    (folder / "mine.py").write_text(f"LOG = {str(folder / 'log')!r}\n{TREACHEROUS}")
    labels = label(f"{folder}/mine.py:price", 160, timeout=0.5, **keywords)
    x, y = labels.fields.values()
    causes = ["hung", "ended its process (exit code 7)", "ended its process (Killed)"]
    expected = np.select([x < 1 / 128, (x > 0.5) & (x < 0.5 + 1 / 128), x > 1 - 1 / 128], causes, "")
    assert (labels.fault.tolist(), set(expected)) == (expected.tolist(), {"", *causes})
    np.testing.assert_array_equal(labels.values[0, labels.good], (x * y)[labels.good])
    assert np.loadtxt(folder / "log").sum() == 160


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_hangs_and_crashes_cost_only_their_rows(tmp_path):
    check_treacherous(tmp_path)


def test_a_first_row_that_hangs_does_not_hold_up_a_lone_worker(monkeypatch):
    monkeypatch.setattr(asking, "_SPARE_SECONDS", 0.3)
    monkeypatch.setattr(pace, "_FIRST_HANG_SECONDS", 0.5)
    monkeypatch.setattr(pace, "_LEAST_SECONDS", 0.5)
    first = float(points(32)["x"][0])
    labels = label(lambda x, y: time.sleep(600) if x == first else y, 32, workers=1)
    assert labels.fault.tolist() == ["hung"] + [""] * 30


def test_workers_are_light_and_draw_their_own_numbers(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, random, sys, time, numpy as np\n"
        "np.random.seed(0); random.seed(0); rng = np.random.default_rng(0)\n"
        "def draw(x, y):\n"
        "    time.sleep(0.02)\n"
        "    heavy = len({'tensorflow', 'pricing', 'numba'} & set(sys.modules))\n"
        "    threads = int(os.environ['OMP_NUM_THREADS'])\n"
        "    return np.random.random(), random.random(), rng.random(), os.getpid(), heavy, threads\n"
    )
    labels = label(f"{tmp_path}/mine.py:draw", 48)
    assert [len(set(line)) for line in labels.values] == [48, 48, 48, 2, 1, 1]
    assert (os.getpid() in labels.values[3], *labels.values[4:, 0]) == (False, 0, 1)


def test_state_that_a_pickle_leaves_behind_brings_the_work_home(tmp_path):
    (tmp_path / "desk_settings.py").write_text("RATE = 0.0\ndef price(x, y):\n    return x + RATE\n")
    sys.path.append(str(tmp_path))
    import desk_settings

    desk_settings.RATE = 0.5
    labels = label(desk_settings.price)
    np.testing.assert_array_equal(labels.values[0], labels.fields["x"] + 0.5)
    sys.path.pop()  # so a worker cannot import it at all
    assert len(label(desk_settings.price)) == 126


def test_a_neighbour_that_is_imported_late_is_part_of_the_function(tmp_path):
    (tmp_path / "mine.py").write_text("def price(x, y):\n    from models import RATE\n    return RATE * x\n")
    (tmp_path / "models.py").write_text("RATE = 3\n")
    labels = label(f"{tmp_path}/mine.py:price", folder=tmp_path / "out")
    np.testing.assert_array_equal(labels.values[0], 3 * labels.fields["x"])
    (tmp_path / "models.py").write_text("RATE = 40\n")
    with pytest.raises(ValueError, match=r"models\.py has changed"):
        label(f"{tmp_path}/mine.py:price", folder=tmp_path / "out")


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_script_with_no_guard_is_stopped_and_resumes(tmp_path, stop):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "hang").touch()
    command, environment = [sys.executable, "script.py"], os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    heeding = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731  a background job ignores it
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL, preexec_fn=heeding
    ) as first:
        try:
            wait_until(lambda: len(list(tmp_path.glob("hanging-*"))) == 2)
            first.send_signal(stop)
            first.wait(5)
        finally:
            first.kill()
    wait_until(lambda: not any(is_running(path.name.split("-")[1]) for path in tmp_path.glob("hanging-*")))
    if stop == signal.SIGINT:
        return
    (tmp_path / "hang").unlink()
    count = int(subprocess.check_output(command, cwd=tmp_path, env=environment))
    rows = np.loadtxt(tmp_path / "asked.txt")[:, 1]
    # Two calls of up to 12 rows were in flight, and each run spent 3 on probes.
    assert (len(rows), len(set(rows))) == (400, count)
    assert count >= 400 - 2 * 12 - 2 * 3
