import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom, norm

import models
from bench.paper import predictions, reproduction
from bench.paper.bagging import bagging_curve
from bench.paper.scenario import SURFACE, Scenario
from bench.paper.seed_odds import seed_odds
from models.features.paper import PAPER
from models.features.recipes import RECIPES
from models.training.epoch import Job
from pricing import ClosedForm

REPORTS = Path(__file__).parents[2] / "reports"
SIZES = "--members 2 --samples 200 --epochs 1"
REPRODUCE = f"reproduce {SIZES} --paths 1000"


@pytest.fixture
def small(monkeypatch, brief_samples):
    """One round of timings serves all runs, and is of two members, since 25 take seconds a call."""
    timed, run_timing, repeated = [], reproduction.run_timing, reproduction.repeated_paper_ann

    def timed_once(product, contenders, paths, _, *more):
        timed.append(timed[0] if timed else run_timing(product, contenders, paths, 1, *more))
        return timed[0]

    monkeypatch.setattr(reproduction, "run_timing", timed_once)
    monkeypatch.setattr(reproduction, "repeated_paper_ann", lambda _: repeated(2))
    monkeypatch.setattr("bench.paper.accuracy.FRESH_DRAWS", 100)


def ensemble_of(record):
    return next(model for model in record["models"] if model["name"] == "paper-ensemble")


def test_from_nothing_then_without_the_weights_then_with_other_weights(bench, small, in_process, unrendered):
    run = bench(REPRODUCE)
    first, model = run.report("paper"), models.load("runs/paper").model
    assert (run.code, first["timed_on_its_own_weights"]) == (0, True)
    assert "smaller than the paper's" in run.out
    assert model.hash in Path("reports/paper.md").read_text()
    for case, score in ensemble_of(first)["cases"].items():
        trade, market = Scenario.of_paper().case(case, SURFACE)
        error = models.Network(model).price(trade, market).price - ClosedForm().price(trade, market).price
        assert score["errors"]["mse"] == pytest.approx(np.mean((error / trade.strike) ** 2), rel=1e-4)

    Path("reports/paper-members/full-01.npz").unlink()
    again = bench(f"{REPRODUCE} --weights lost")
    assert "Networks to train: 1," in again.err
    assert [m["sha256"] for m in again.report("paper")["members"]] == [m["sha256"] for m in first["members"]]
    assert model.hash[:12] not in Path("reports/paper.md").read_text()
    assert "another size" in bench("reproduce").err

    grown = bench(f"{REPRODUCE} --members 3").report("paper")
    assert ensemble_of(grown)["about"]["hash"] == models.load("runs/paper").model.hash != model.hash

    # As if another processor had trained them.
    path = Path("reports/paper-members/zero-00.npz")
    with np.load(path) as stored:
        arrays = dict(stored)
    altered = arrays["about"].tobytes().replace(model.heads["zero"][0].hash.encode(), b"0" * 64)
    np.savez(path, **arrays | {"about": np.frombuffer(altered, np.uint8)})
    refused = bench(f"{REPRODUCE} --members 3")
    assert (refused.code, "other weights" in " ".join(refused.err.split())) == (2, True)

    shutil.copy(path.with_name("full-00.npz"), path)
    assert "holds the member full-00" in " ".join(bench(REPRODUCE).err.split())


def test_the_tables_are_the_errors_of_the_kept_predictions_against_blacks_formula(bench, small):
    kept = json.loads((REPORTS / "paper.json").read_text())
    assert (kept["is_full_size"], len(kept["members"])) == (True, 50)
    shutil.copytree(REPORTS / "paper-members", "reports/paper-members")
    again = bench("reproduce --paths 1000").report("paper")
    assert again["members"] == kept["members"]
    assert not Path("runs").exists()
    trade, market = Scenario.of_paper().case("ZC", SURFACE)
    forward, total_vol = 51_564.09 * np.exp(0.07 * trade.expiry) / trade.strike, market.vol * np.sqrt(trade.expiry)
    d1 = np.log(forward) / total_vol + total_vol / 2
    for case, head, rate in (("ZC", "zero", 0.085), ("FC", "full", 0.055)):
        members = [np.load(path)["over_strike"][SURFACE] for path in REPORTS.glob(f"paper-members/{head}-*.npz")]
        exact = np.exp(-rate * trade.expiry) * (forward * norm.cdf(d1) - norm.cdf(d1 - total_vol))
        error = np.mean(members, axis=0, dtype=float) - exact
        by_hand = np.mean(error**2), np.abs(error * trade.strike).max(), 1 - np.mean(error**2) / exact.var()
        for record in (kept, again):
            errors = ensemble_of(record)["cases"][case]["errors"]
            assert (errors["mse"], errors["max_error"], errors["r_squared"]) == pytest.approx(by_hand, rel=1e-6)


def test_resampling_agrees_with_the_binomial_law():
    errors = np.repeat([[1.0, 0.1], [-1.0, 0.1]], [15, 10], axis=0)
    odds = seed_odds(errors, np.array([0.3, 0.3]), seed=0)
    # The mean of 25 signs is within 0.3 if 9 to 16 of them are positive.
    chance = binom.cdf(16, 25, 0.6) - binom.cdf(8, 25, 0.6)
    assert odds.resamples_inside == pytest.approx([chance, 1], abs=0.005)
    assert odds.resamples_all_inside == odds.resamples_inside[0]
    assert seed_odds(errors, np.array([0.2, 1e9]), 0).simulations_inside == pytest.approx([0.5, 0.9973], abs=1e-4)
    assert odds.members_inside == [0, 25]
    assert odds.std_error == pytest.approx([0.2, 0])


def test_the_jackknife_matches_the_spread_of_fresh_ensembles():
    rng = np.random.default_rng(0)
    curves = [bagging_curve(0.5 + rng.normal(size=(25, 8))) for _ in range(600)]
    gains = [np.log(curve.mse[0] / curve.mse[-1]) for curve in curves]
    for name, values in (("log_gain", gains), ("shared_mse", [curve.shared_mse for curve in curves])):
        stated = np.sqrt(np.mean([getattr(curve, f"{name}_std_error") ** 2 for curve in curves]))
        assert stated == pytest.approx(np.std(values), rel=0.15)


def test_no_damage_to_a_member_goes_unnamed(tmp_path):
    job, path = Job(PAPER, RECIPES["paper"], "zero", 0), tmp_path / "zero-00.npz"
    whole = (REPORTS / "paper-members" / path.name).read_bytes()
    expected = predictions.read(REPORTS / "paper-members" / path.name, job)
    for place in [*range(200), 20_000, *range(len(whole) - 200, len(whole))]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            outcome = np.array_equal(predictions.read(path, job).over_strike, expected.over_strike)
        except ValueError as error:
            outcome = "zero-00.npz is damaged; delete it" in str(error)
        assert outcome, place


def test_the_shared_error_is_the_bias_that_was_planted():
    curve = bagging_curve(0.5 + np.random.default_rng(0).normal(size=(25, 10_000)))
    assert (curve.shared_mse, curve.mean_error) == pytest.approx((0.25, 0.5), abs=0.005)
    assert curve.mse[-1] == pytest.approx(0.25 + 1 / 25, abs=0.005)
