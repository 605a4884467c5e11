import dataclasses
import signal
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import models
from models.features import FEATURE_MAPS
from models.features.recipes import RECIPES
from models.tf.adam import Adam
from models.tf.network import build, initial_parameters
from models.training.epoch import Job, dataset, run_epoch
from models.training.search import Fold

PAPER = RECIPES["paper"]
ON_PAPER, ON_COMPACT = FEATURE_MAPS["paper"], FEATURE_MAPS["compact"]


def test_adam_takes_the_steps_that_keras_fit_takes():
    architecture = dataclasses.replace(PAPER.architecture, hidden=(256, 16), dtype="float64")
    features, targets, _ = data = dataset(
        ON_PAPER, dataclasses.replace(PAPER, architecture=architecture, samples=1000), "zero"
    )
    network = build(architecture, seed=3)
    keras.config.set_floatx("float64")
    try:
        network.compile(keras.optimizers.Adam(), "mse")
        history = network.fit(features, targets, batch_size=64, shuffle=False, verbose=0).history
    finally:
        keras.config.set_floatx("float32")
    adam = Adam(architecture, 64)
    start = adam.start(initial_parameters(architecture, 3))
    assert len(adam._moving_units(start, features)) < 256
    state, loss = adam.run(start, data, np.arange(1000), 16)
    np.testing.assert_allclose(state["parameters"], architecture.join(network.get_weights()), atol=1e-6)
    assert loss == pytest.approx(history["loss"][0], rel=1e-5)


def test_levenberg_marquardt_fits_in_one_epoch():
    job = Job(ON_COMPACT, dataclasses.replace(RECIPES["compact"], members=1, samples=512), "all")
    assert run_epoch(job, None)["validation_loss"][0] < 1e-7


def test_members_bootstrap_the_training_part_and_the_single_ann_does_not():
    small = dataclasses.replace(PAPER, samples=1000)
    single, held_out = Job(ON_PAPER, dataclasses.replace(small, members=1), "zero").rows()
    first, second = (Job(ON_PAPER, small, "zero", index).rows()[0] for index in (0, 1))
    assert (list(single), len(held_out)) == (list(range(850)), 150)
    assert len(first) == 850
    assert 480 < len(set(first)) < 600
    assert set(first) != set(second)
    assert not set(first) & set(held_out)


def test_folds_hold_out_every_row_once():
    splits = [Fold(ON_PAPER, dataclasses.replace(PAPER, samples=100), "zero", k, 3).rows() for k in range(3)]
    assert sorted(np.concatenate([held_out for _, held_out in splits])) == list(range(100))
    assert all(sorted(np.concatenate(split)) == list(range(100)) for split in splits)


KILLED_AFTER_AN_EPOCH = """
import dataclasses, os, signal, types, models
from models.features.recipes import RECIPES
paper = RECIPES["paper"]
RECIPES["paper"] = dataclasses.replace(paper, architecture=paper.architecture.with_hidden(2, 8))
ignore, die = lambda *_: None, lambda *_: os.kill(os.getpid(), signal.SIGKILL)
observer = types.SimpleNamespace(planned=ignore, trained=die)
models.train("paper", "killed", members=2, samples=300, epochs=3, observer=observer)
"""


def test_a_paper_ensemble_is_killed_resumes_grows_and_is_scored(bench, in_process, monkeypatch):
    monkeypatch.setitem(RECIPES, "paper", dataclasses.replace(PAPER, architecture=PAPER.architecture.with_hidden(2, 8)))
    monkeypatch.setattr("bench.plots.accuracy.png", lambda _: b"")
    train = "train --recipe paper --samples 300 --epochs 3 --members"
    whole = bench(f"{train} 3 --out whole")
    assert whole.code == 0
    assert "Expect up to" in whole.err

    child = subprocess.run([sys.executable, "-P", "-c", KILLED_AFTER_AN_EPOCH], check=False)
    assert (child.returncode, len(list(Path("killed/checkpoints").glob("*.npz")))) == (-signal.SIGKILL, 1)
    with pytest.raises(models.ModelError, match="training has not finished"):
        models.load("killed")
    assert bench(f"{train} 2 --out killed").code == 0
    assert "Networks to train: 2," in bench(f"{train} 3 --out killed").err
    assert models.load("killed").model.hash == models.load("whole").model.hash

    for other in ("train --out whole", f"{train} 2 --out whole", f"{train} 3 --out whole --seed 1"):
        assert "holds a different model" in bench(other).err

    scored = bench("accuracy --model whole --paths 1000")
    assert scored.code == 1
    assert len(scored.report("accuracy")["models"][0]["cases"]["FC"]["bagging"]["mse"]) == 3
    assert "3 members, 8 x 8 units, 300 samples, 3 epochs" in Path("reports/accuracy.md").read_text()


def test_training_refuses_a_folder_of_other_files_and_bad_sizes(bench):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    assert "holds other files" in bench("train --out mine").err
    assert "members must be" in bench("train --out new --members 0").err
    assert "samples must be" in bench("train --out new --samples 999999999").err
    assert not Path("new").exists()


def test_the_grid_search_ranks_its_candidates(bench, in_process):
    run = bench("search --layers 1 --widths 2,64 --batch-sizes 32 --samples 2000 --folds 2 --epochs 3")
    assert run.code == 0
    assert [candidate["hidden"] for candidate in run.report("search")["candidates"]] == [[64], [2]]
    assert sorted(path.name for path in Path("reports").iterdir()) == ["search.html", "search.json", "search.md"]


def test_an_epoch_that_makes_things_worse_keeps_the_best_weights():
    job = Job(ON_COMPACT, dataclasses.replace(RECIPES["compact"], members=1, samples=512), "all")
    first = run_epoch(job, None)
    unbeatable = first | {"best": np.zeros_like(first["best"]), "validation_loss": np.zeros(1)}
    assert not run_epoch(job, unbeatable)["best"].any()
