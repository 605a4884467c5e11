"""Chains of Americans that QuantLib priced with a known borrow rate, smile and dividends."""

import functools
import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bench import read_book, read_quotes
from pricing import Auto, Dividends, European, FittedSurface, Market, imply_market
from tests.chains import keywords
from tests.references import ql_flat, ql_on_a_grid, ql_process

COLLATERAL, DAYS, CASH = 0.05, (91, 365), ((45, 1.5), (227, 1.5))
DIVIDENDS = Dividends(times=[day / 365 for day, _ in CASH], amounts=1.5)
MARKS = "--spot 100 --quotes chain.csv --repo implied --collateral 5% --funding 5% --csa full --tolerance 1e-5"


def smile(strike):
    return 0.28 - 0.12 * np.log(strike / 100) + 0.1 * np.log(strike / 100) ** 2


@functools.cache
def chain(repo, cash=(), american=True):
    rows = []
    for days, strike, kind in itertools.product(DAYS, range(76, 130, 6), ("call", "put")):
        process = ql_process(100, smile(strike), ql_flat(COLLATERAL), ql_flat(COLLATERAL - repo))
        price = ql_on_a_grid(kind, strike, days, process, cash, american)
        half = 0.005 + 0.002 * price
        rows.append({"expiry": days / 365, "strike": strike, "kind": kind, "bid": price - half, "ask": price + half})
    return pd.DataFrame(rows)


def share_inside(marks):
    return marks["price"].between(marks["bid"], marks["ask"]).mean()


@pytest.mark.parametrize(
    ("repo", "cash", "exercise", "collateral"),
    [
        (0.03, CASH, "american", COLLATERAL),
        (0.03, CASH, "american", None),
        (-0.15, (), "american", COLLATERAL),
        (0.045, (), "american", None),
        (0.03, CASH, "european", None),
    ],
)
def test_the_borrow_rate_and_the_vols_come_back(repo, cash, exercise, collateral):
    rows, dividends = chain(repo, cash, exercise == "american"), DIVIDENDS if cash else None
    found = imply_market(**keywords(rows), spot=100, collateral=collateral, dividends=dividends, exercise=exercise)
    kept = found.quotes[found.quotes["reason"] == ""]
    np.testing.assert_allclose(found.expiries["repo"], repo, atol=2e-4)
    np.testing.assert_allclose(-np.log(found.expiries["discount"]) / found.expiries["expiry"], COLLATERAL, atol=1e-3)
    np.testing.assert_allclose(kept["vol"], smile(kept["strike"]), atol=3e-4)
    np.testing.assert_allclose(found.market(funding=0.0).forward(1.0), found.expiries["forward"].iloc[-1], rtol=1e-12)
    if exercise == "american":
        premium = (rows["bid"] + rows["ask"] - chain(repo, cash, False)[["bid", "ask"]].sum(axis=1)) / 2
        np.testing.assert_allclose(kept["premium"], premium[kept.index], atol=5e-3)


def test_the_same_americans_are_marked_inside_their_quotes(bench):
    chain(0.03, CASH).to_csv("chain.csv", index=False)
    chain(0.03, CASH).assign(exercise="A").to_csv("book.csv", index=False)
    pd.DataFrame({"time": DIVIDENDS.times, "amount": 1.5}).to_csv("cash.csv", index=False)
    run = bench(f"price book.csv --out out.csv {MARKS} --dividends cash.csv")
    assert (run.code, share_inside(pd.read_csv("out.csv"))) == (0, 1), run.err
    assert bench(f"price book.csv --out out.csv {MARKS} --dividends cash.csv --quote-exercise european").code == 0
    assert share_inside(pd.read_csv("out.csv")) < 0.7


@pytest.mark.parametrize(
    ("quotes", "markets", "options"),
    [
        ({}, "", "--quote-exercise american"),
        ({"style": "American"}, "", ""),
        ({}, "underlying,quote exercise\nXYZ,A\n", "--markets markets.csv"),
    ],
)
def test_europeans_are_marked_from_american_quotes(bench, quotes, markets, options):
    chain(-0.15).assign(**quotes).to_csv("chain.csv", index=False)
    chain(-0.15, (), False).assign(underlying="XYZ").to_csv("book.csv", index=False)
    Path("markets.csv").write_text(markets)
    run = bench(f"price book.csv --out out.csv {MARKS} {options}")
    assert (run.code, share_inside(pd.read_csv("out.csv"))) == (0, 1), run.err


def test_a_given_repo_is_held_against_american_parity(tmp_path):
    chain(0.045).to_csv(path := tmp_path / "chain.csv", index=False)
    terms = {"quotes": path, "spot": 100, "collateral": 0.05, "funding": 0.05, "csa": "full", "exercise": "american"}
    assert share_inside(chain(0.045).assign(price=read_book(path, repo=0.045, **terms).value().price)) == 1
    with pytest.raises(ValueError, match="by put-call parity the forward"):
        read_book(path, repo=0.035, **terms)


def test_the_report_shows_the_borrow_rate_and_the_premium(bench, unrendered):
    chain(-0.15).to_csv("chain.csv", index=False)
    run = bench("surface chain.csv --spot 100 --collateral 5% --exercise american --out fit.csv")
    last = json.loads(Path("fit-report.json").read_text())["fit"]["series"][-1]
    assert last["repo"] == pytest.approx(-0.15, abs=2e-4)
    assert last["largest_premium"] > last["mean_premium"] > 0.1
    assert f"{last['repo']:.2%}" in run.out
    assert f"{last['largest_premium']:.4f}" in run.out


def test_what_would_be_marked_off_the_market_is_refused(tmp_path):
    path, terms = tmp_path / "chain.csv", {"repo": "implied", "collateral": 0.05, "funding": 0.05, "csa": "full"}
    chain(-0.15, (), False).to_csv(path, index=False)
    with pytest.raises(ValueError, match="seems European"):
        read_book(path, quotes=path, spot=100, exercise="american", **terms)
    with pytest.raises(ValueError, match="other cash dividends"):
        read_book(path, quotes=read_quotes(path, spot=100), spot=100, dividends=DIVIDENDS, **terms)
    with pytest.raises(ValueError, match="spot= must give it"):
        read_book(path, quotes=path, exercise="american", quote_exercise="european", **terms)
    with pytest.raises(ValueError, match="holds no spot, which American quotes need"):
        read_quotes(path, exercise="american")
    with pytest.raises(ValueError, match="to imply the collateral rate"):
        read_quotes(path, spot=100, repo=0.03, exercise="american", where={"kind": "put"})
    with pytest.raises(ValueError, match="not American or European"):
        read_quotes(path, spot=100, exercise="bermudan")
    chain(-0.15, (), False).assign(style="European").to_csv(path, index=False)
    with pytest.raises(ValueError, match="says that its options are European"):
        read_quotes(path, spot=100, exercise="american")


def test_a_fitted_smile_moves_with_the_forward_through_an_ex_date():
    strikes, carry = np.arange(80.0, 125, 5), {"spot": 100, "repo": 0.03, "dividends": DIVIDENDS}
    surface = FittedSurface(expiries=np.ones(9), strikes=strikes, vols=smile(strikes), **carry)
    times = np.array([0.1, *DIVIDENDS.times, 0.7, 1.0])
    forwards = Market(**carry, collateral=0, funding=0).forward(times)
    np.testing.assert_allclose(surface.forward(times), forwards, rtol=1e-14)
    np.testing.assert_allclose(surface.vol(expiry=times, strike=forwards), smile(forwards[-1]), atol=1e-4)
    market = Market(**carry, vol=surface, collateral=0.05, funding=0.05)
    call = Auto().price(European(strike=110, expiry=1, kind="call", csa="full"), market).price
    process = ql_process(100, smile(110), ql_flat(0.05), ql_flat(0.02))
    assert call == pytest.approx(ql_on_a_grid("call", 110, 365, process, CASH, american=False), abs=4e-3)
