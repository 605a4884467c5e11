import dataclasses

import numpy as np
import pytest

from bench.speed import peers
from bench.speed.americans import duels, jobs, references
from bench.speed.americans.peers import quantlib
from bench.speed.americans.rows import DIVIDEND, STRIKE, with_yields, without_yields
from bench.speed.ladders import Rung, cheapest
from bench.speed.races import OURS_ALONE
from bench.speed.workloads import WORKLOADS
from pricing import American, European

FEW = 6


def on_few_rows(duel):
    work = duel.work._replace(judge=duel.work.judge._replace(judged=FEW), sizes=(2 * FEW,))
    return dataclasses.replace(duel, work=work)


@pytest.mark.parametrize(
    ("name", "judge", "allowed"),
    [
        ("american-price", references.PRICES, 1e-6),
        ("american-one", references.PRICES._replace(judged=1), 1e-7),
        ("american-greeks", references.GREEKS, 1e-3),
        ("american-implied-vol", references.VOLS, 1e-5),
        ("cash-pde", references.with_cash(American), 1e-5),
    ],
)
def test_every_workload_does_the_work_that_it_names(name, judge, allowed):
    workload, judge = WORKLOADS[name], judge._replace(judged=min(judge.judged, FEW))
    answer = workload.job(workload.calls().first(FEW), *workload.arguments)()
    assert judge.error(answer) < allowed < judge.error(1.01 * answer)


def test_the_asian_workload_meets_its_dividends():
    (row,) = WORKLOADS["cash-asian"].calls().each()
    rng, spot, total, days = np.random.default_rng(0), np.full(200_000, row.spot), 0, row.days * np.arange(1, 13) / 12
    stops = np.union1d(days, np.arange(30, row.days, 91))
    for day, years in zip(stops, np.diff(stops, prepend=0) / 365, strict=True):
        spot = spot * rng.lognormal((row.rate - row.vol**2 / 2) * years, row.vol * np.sqrt(years), len(spot))
        spot -= DIVIDEND * (day % 91 == 30)
        total += spot * (day in days)
    paid = np.exp(-row.rate * row.days / 365) * np.maximum(row.sign * (total / 12 - STRIKE), 0)
    assert WORKLOADS["cash-asian"].ours()() == pytest.approx(paid.mean(), abs=4 * paid.std() / len(paid) ** 0.5)


def test_quantlibs_calls_by_parity_are_its_own_calls():
    rows = without_yields(FEW)
    assert set(rows.sign) == {-1, 1}
    direct = quantlib.on_grid(rows, European, 100, 800)()
    assert quantlib.extrapolated(rows, European, 25, 200)() == pytest.approx(direct, abs=3e-3)


def test_a_ladder_gives_its_first_rung_within_the_goal_or_else_its_best():
    def ladder(*errors):
        return [Rung(str(error), lambda rows, error=error: lambda: error) for error in errors]

    assert cheapest([ladder(9, 7), ladder(np.nan, 5, 3, 1)], with_yields(1), float, 4).setting == "3"
    assert cheapest([ladder(np.nan, 9, 7), ladder(5, 6)], with_yields(1), float, 4).setting == "5"


def test_we_are_at_least_as_accurate_as_each_peer_that_is_installed(bench, monkeypatch, brief_samples):
    monkeypatch.setattr(duels, "DUELS", {name: on_few_rows(duel) for name, duel in duels.DUELS.items()})
    monkeypatch.setattr(quantlib, "_MOST_GRIDS", FEW)
    run = bench("timing --american-engines --rounds 3")
    record = run.report("timing-american-engines")
    assert set(record["races"]) == {f"{n}-12" for n, duel in duels.DUELS.items() if duel.rival not in record["missing"]}
    for name, race in record["races"].items():
        duel = duels.DUELS[name.removesuffix("-12")]
        ours, theirs = race["contenders"][OURS_ALONE], race["contenders"][duel.rival]
        assert 0 < ours["error"] <= theirs["error"] <= duel.goal
        assert (race["ratio"], race["threads"]) == (theirs["median"] / ours["median"], 1)
    assert record["races"]["cash-american-12"]["contenders"]["QuantLib"]["share_run"] == 0.5
    assert max(map(len, run.out.splitlines())) <= 80


def test_the_races_say_what_they_cannot_run_with(bench, monkeypatch):
    assert "runs alone" in bench("timing --american-engines --peers").err
    monkeypatch.setattr(peers, "installed", lambda *_: {})
    assert "QuantLib" in bench("timing --american-engines").err


def test_the_quotes_to_invert_are_quantlibs_prices():
    rows = with_yields(FEW)
    assert jobs.quotes(rows) == pytest.approx(references.prices(rows), abs=2e-8 * STRIKE)
