import dataclasses
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from scipy.special import ndtr

from bench.speed import smiles
from bench.speed.dynamics import duels, references, repricing, rows
from bench.speed.dynamics.peers import hybrid
from bench.speed.races import OURS_ALONE
from pricing import MonteCarlo, RoughBergomi

FEW = 4
LOOSER = {"heston-paths": 2e-3, "local-vol-paths": 1e-3, "rough": 2e-3, "rough-finer": 2e-3, "rough-conditional": 1e-3}


def smaller(name, duel):
    if "calibration" in name:
        return dataclasses.replace(duel, goal=1.0)
    judge = duel.work.judge._replace(judged=FEW)
    if name.startswith("rough"):
        judge = judge._replace(gaps=lambda x, on: (x - references.rough_prices(on, 64, 2**12)) / on.strike)
    return dataclasses.replace(
        duel, work=duel.work._replace(judge=judge, sizes=(FEW,)), goal=LOOSER.get(name, duel.goal)
    )


def test_the_heston_reference_is_lewis_integral():
    (row,) = rows.own_hestons(1).each()
    (v0, kappa, theta, xi, rho), time = row.terms.values(), row.days / 365

    def integrand(u):
        drag = kappa - rho * xi * (1j * u + 0.5)
        root = mp.sqrt(drag**2 + xi**2 * (u * u + 0.25))
        ratio, decay = (drag - root) / (drag + root), mp.exp(-root * time)
        level = kappa * theta * ((drag - root) * time - 2 * mp.log((1 - ratio * decay) / (1 - ratio)))
        exponent = (level + v0 * (drag - root) * (1 - decay) / (1 - ratio * decay)) / xi**2
        return mp.exp(exponent + 1j * u * mp.log(100 / row.strike)).real / (u * u + 0.25)

    covered = mp.sqrt(100 * row.strike) / mp.pi * mp.quad(integrand, [0, 1, 10, 50, 200, 2000])
    exact = float(min(100, row.strike) - covered)
    assert references.heston_prices(rows.own_hestons(1))[0] == pytest.approx(exact, abs=1e-10)


def test_the_numpy_scheme_is_black_without_vol_of_vol_and_agrees_with_ours():
    smile = rows.rough_smiles(22).take(slice(11, None))
    (one,) = smile.by_smile()
    calm = dataclasses.replace(smile, terms=smile.terms | {"eta": 1e-9})
    flat = hybrid.black(100, smile.strike, one.terms["variance"] * one.days / 365, smile.sign)
    assert hybrid.at_its_finest(calm, 16, 2**12) == pytest.approx(flat, abs=0.01)
    ours = MonteCarlo(paths=2**15, sobol=True).price(one.trade(), rows.market(RoughBergomi(**one.terms)))
    assert hybrid.at_its_finest(smile, 64, 2**14) == pytest.approx(ours.price, abs=0.06)  # three errors


def test_repricing_spans_the_ten_deltas():
    surface, expiry = smiles.surface_of(*smiles.grid()), np.array([[0.5], [2.0]])
    strike = repricing.strikes_at(surface, expiry, repricing.DELTAS)
    deviation = surface.vol(expiry=expiry, strike=strike) * np.sqrt(expiry)
    assert ndtr(np.log(100 / strike) / deviation + deviation / 2)[:, [0, -1]] == pytest.approx(
        np.tile([0.1, 0.9], (2, 1))
    )


def test_each_side_meets_its_accuracy(bench, monkeypatch, brief_samples):
    monkeypatch.setattr(duels, "DUELS", {name: smaller(name, duel) for name, duel in duels.DUELS.items()})
    monkeypatch.setitem(repricing.ENGINES, "MonteCarlo", MonteCarlo(paths=2**12, sobol=True))
    grid = "expiry,80,90,100,110\n91D,29.2%,24.5%,19.3%,15.6%\n1Y,25.3%,21.9%,18.7%,15.9%\n"
    Path("quotes.csv").write_text(grid)
    run = bench("timing --dynamics --rounds 3 --quotes quotes.csv --spot 100 --repo 3%")
    record = run.report("timing-dynamics")
    assert len(record["races"]) == len(duels.DUELS) + 2
    for name, race in record["races"].items():
        assert [row["agrees"] for row in race["contenders"].values()] == [True, True], name
        assert race["threads"] == 1
    fits = record["races"]["heston-calibration-tuned-8"]["contenders"]
    assert 0 < fits[OURS_ALONE]["error"] == pytest.approx(fits["QuantLib"]["error"], abs=2e-4)
    assert [row["worst_miss"]["Pde"] < 5e-4 for row in record["repricings"]] == [True, True]
    assert max(map(len, run.out.splitlines())) <= 80


def test_the_races_run_alone(bench):
    assert "runs alone; leave out --peers" in bench("timing --dynamics --peers").err
    assert "--quotes is for --dynamics" in bench("timing --spot 100").err
