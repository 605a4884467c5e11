import dataclasses
import functools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.speed.learning import cases, peers, race
from bench.speed.learning.cases import CASES, Case, Course
from bench.speed.learning.race import Heat, LearningRace, Ours, Result
from bench.views.document import as_markdown
from bench.views.race import document
from models.box import box_of


def polynomial(x, y, n, side):
    return x**2 * y + 0.01 * n**2 + np.where(side == "up", x, -x)


TOY = Case(
    "toy",
    "Toy",
    polynomial,
    box_of({"x": (-1.0, 1.0), "side": ["up", "down"], "y": (0.0, 2.0), "n": range(1, 13)}),
    is_vectorised=True,
    test_points=200,
)
QUICK = {"mlp": {"STEPS": 600, "TRIAL_STEPS": 200, "RIVALS": ()}, "chebyshev": {"_MOST_RANK": 3}}


@pytest.mark.parametrize(("name", "allowed"), [("Keras MLP", 0.05), ("Gaussian process", 0.01), ("Chebyshev", 1e-10)])
def test_a_peer_learns_within_its_labels_and_is_run_once(name, allowed, tmp_path, monkeypatch):
    peer = peers.PEERS[name]
    if name not in peers.installed():
        pytest.skip(f"{peer.package} is not installed")
    for constant, value in QUICK.get(peer.module, {}).items():
        monkeypatch.setattr(f"{peers.__name__}.{peer.module}.{constant}", value)
    result = race.peer_result(name, TOY, 128, tmp_path)
    assert result.rmse < allowed  # the values' own deviation is 0.9
    assert result.rmse < result.worst
    assert result.labels <= 128
    monkeypatch.delattr(f"{peers.__name__}.{peer.module}.learn")
    assert race.peer_result(name, TOY, 128, tmp_path) == result


@pytest.mark.parametrize("design", cases.DESIGNS)
def test_saved_labels_are_extended_and_match_their_points(design, tmp_path):
    Course(TOY, tmp_path).labels(design, 40)
    for count in (100, 30):
        fields, values, _ = Course(TOY, tmp_path).labels(design, count)
        np.testing.assert_allclose(values, polynomial(**fields))


def test_saved_work_is_not_used_for_another_pricer():
    assert dataclasses.replace(TOY, function=lambda **fields: 1.001 * polynomial(**fields)).key != TOY.key


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_pricer_answers_at_the_ends_of_its_ranges(case):
    pytest.importorskip(case.needs or "numpy")
    fields = case.box.points(np.tile([0.0, 0.5, 1.0], (len(case.box.inputs), 1)))
    values, std_error = case.ask(fields)
    assert np.all((values > -1e-12) & (values < 2))
    if case.without_noise:
        assert np.all(np.abs(values - case.without_noise(**fields)) < 4 * std_error + 1e-6)


def test_memory_and_time_include_the_workers():
    work = "import time; held = b'x' * 400_000_000; time.sleep(0.8)"
    wall, processor, peak = race._watched(functools.partial(subprocess.run, [sys.executable, "-c", work]))
    assert peak > 4e8
    assert 0 < processor < wall - 0.4


def report_of(ours, unanswered=0, stated=None, missing=()):
    mine = Ours(ours, ours, unanswered, 64, 1.0, stated_rmse=stated or ours, wall_seconds=1.0, peak_bytes=1)
    theirs = {"Keras MLP": Result(1.0, 1.0, 0, 64, 1.0), "Chebyshev": Result(0.1, 1.0, 0, 64, 1.0)}
    heat = Heat("toy", "Toy", 4, 64, 200, mine, theirs)
    return as_markdown(document(LearningRace("0", list(missing), {}, [heat], None, [])))


@pytest.mark.parametrize(
    ("ours", "unanswered", "cells", "word"),
    [
        (0.002, 0, "| 50.0 | goal |", "TARGET MET"),
        (0.005, 0, "| 20.0 | target |", "TARGET MET"),
        (0.02, 0, "| 5.00 | missed |", "TARGET MISSED"),
        (0.2, 0, "| 0.500 | LOSS |", "TARGET MISSED"),
        (0.002, 3, "| LOSS: 3 unanswered |", "TARGET MISSED"),
    ],
)
def test_the_ratio_is_against_the_best_peer_and_losses_show(ours, unanswered, cells, word):
    report = report_of(ours, unanswered)
    assert cells in report
    assert word in report
    assert ("**Losses:** Toy" in report) == ("LOSS" in cells)


def test_a_missing_peer_or_a_misstated_error_is_not_passed():
    assert "INCONCLUSIVE" in report_of(0.002, missing=["Gaussian process"])
    assert "| 0.400 MISSED |" in report_of(0.002, stated=0.0008)
    assert "| 2.50 MISSED |" in report_of(0.002, stated=0.005)


def test_the_command_names_missing_peers_and_reruns_ours_for_a_new_method(bench, monkeypatch, unrendered):
    fits = []

    def in_this_process(job):
        case, samples, folder = job.args
        fits.append(race.models.fit(case.function, case.box, samples=samples, out=folder, workers=0))
        return 1.0, 1.0, 1

    monkeypatch.setitem(CASES, "toy", TOY)
    monkeypatch.setattr(peers, "installed", dict)
    monkeypatch.setattr(race, "_watched", in_this_process)
    for _ in range(2):
        run = bench("race --case Toy --samples 64")
        assert run.code == 0
    assert "Not installed, so not raced: Keras MLP, Gaussian process, Chebyshev" in Path("reports/race.md").read_text()
    [heat], [surrogate] = json.loads(Path("reports/race.json").read_text())["heats"], fits
    fields = TOY.box.uniform(2_000, seed=3)
    true = np.sqrt(np.mean((surrogate(**fields).value - polynomial(**fields)) ** 2))
    assert true / 2 < heat["ours"]["rmse"] < true * 2
    monkeypatch.setattr(race, "_METHOD", ("tf/*.py",))
    monkeypatch.setattr(race, "_watched", lambda _: sys.exit(7))
    assert bench("race --case toy --samples 64").code == 7


@pytest.mark.parametrize(("given", "cause"), [("--case hestn", "one of heston"), ("--case bond --samples 9", "64")])
def test_bad_input(bench, given, cause):
    run = bench(f"race {given}")
    assert run.code == 2
    assert cause in run.err
