"""Where the files do not settle the price of an option on a share, its row says so, or the book is refused."""

from pathlib import Path

import pandas as pd
import pytest

from bench import read_book, read_quotes
from pricing import Book, Position, Status
from tests.bench.test_american_books import MARKET, OPTIONS, RATES, option, quantlib
from tests.bench.test_american_chains import CASH, DIVIDENDS, MARKS, chain

BOOK = "underlying,strike,kind,exercise\nXYZ,100,put,A\n"


@pytest.fixture
def price(bench):
    def run(options, **files):
        for name, text in files.items():
            Path(f"{name}.csv").write_text(text)
        result = bench(f"price book.csv --out out.csv {options}")
        result.table = pd.read_csv("out.csv") if result.code == 0 else None
        return result

    return run


def test_americans_that_miss_their_own_quotes_are_not_ok(price):
    quotes = chain(0.03, CASH).to_csv(index=False)
    run = price(f"{MARKS} --exercise american", book=quotes, chain=quotes)
    is_off = ~run.table["price"].between(run.table["bid"] - 0.05, run.table["ask"] + 0.05)
    assert set(run.table["status"][is_off]) == {"EXTRAPOLATED"}
    assert "OK" in set(run.table["status"])
    assert "give its ex-dates and amounts as --dividends" in " ".join(run.out.split())
    cash = pd.DataFrame({"time": DIVIDENDS.times, "amount": 1.5}).to_csv(index=False)
    assert set(price(f"{MARKS} --exercise american --dividends cash.csv", cash=cash).table["status"]) == {"OK"}


@pytest.mark.parametrize(
    ("rows", "is_short"),
    [
        ("-0.3,2\n-0.05,2\n0.2,2", True),
        ("-0.05,2\n0.2,2", True),
        ("-0.8,2\n-0.45,1\n0.2,2", True),
        ("-0.05,2\n0.2,2\n3,0", False),
        ("-0.8,2\n0.2,2", False),
        ("-4,2\n0.2,2", False),
        ("0.2,2", False),
    ],
)
def test_a_row_that_outlives_a_regular_payers_list_is_not_ok(price, rows, is_short):
    book = "strike,kind,exercise,expiry\n100,put,A,\n100,put,A,0.4\n"
    run = price(f"{OPTIONS} --spot 100 --csa zero --dividends cash.csv", book=book, cash=f"time,amount\n{rows}\n")
    assert run.table["price"][0] == quantlib("put", cash=[(73, 2.0)])
    assert list(run.table["status"]) == ["EXTRAPOLATED" if is_short else "OK", "OK"]
    assert ("next due to pay" in " ".join(run.out.split())) == is_short


def test_a_saved_surface_is_held_to_its_forwards(tmp_path):
    quotes, saved = tmp_path / "chain.csv", tmp_path / "fit.csv"
    (rows := chain(0.03, CASH, False)).to_csv(quotes, index=False)
    read_quotes(quotes, spot=100, dividends=DIVIDENDS).to_frame().to_csv(saved, index=False)
    terms = {"quotes": saved, "spot": 100, "repo": 0.03, "collateral": 0.05, "funding": 0.05, "csa": "full"}
    marks = read_book(quotes, dividends=DIVIDENDS, **terms).value().price
    assert ((rows["bid"] <= marks) & (marks <= rows["ask"])).all()
    with pytest.raises(ValueError, match=r"fitted on a forward of 99\.2"):
        read_book(quotes, **terms)
    assert Status.OK in read_book(quotes, ignore=["forward"], **terms).value().status
    pd.read_csv(saved).assign(forward=100).to_csv(saved, index=False)
    assert Status.OK in read_book(quotes, **terms).value().status


def test_a_yield_under_dividends_needs_its_sign(price):
    options, markets = f"{OPTIONS} --csa zero --markets markets.csv", "underlying,spot,dividends\nXYZ,100,"
    assert "could be cash or a yield" in price(options, book=BOOK, markets=markets + "0.15").err
    assert price(options, markets=markets + "3%").table["price"][0] == quantlib("put", cash=[], growth=0.01)
    assert price(options, markets=markets + "0").table["price"][0] == quantlib("put", cash=[])


def test_a_position_can_say_that_it_pays_none():
    found = Book(positions=[Position(trade=option(), market={"dividends": None}), option()]).value(MARKET)
    assert list(found.price) == [quantlib("put", cash=[]), quantlib("put")]


def test_the_exercise_boundary_has_a_name(price):
    options = f"{OPTIONS} --spot 100 --csa zero --pricer"
    assert price(f"{options} exercise-boundary", book=BOOK).table["price"][0] == quantlib("put", cash=[])
    assert "pde, exercise-boundary" in price(f"{options} boundary").err
    assert "(in line 3)" in price(f"{options} exercise-boundary", book=BOOK + "XYZ,100,put,E\n").err


def test_a_premium_under_a_threshold_is_refused_for_that(price):
    run = price(f"{OPTIONS} --spot 100 --implied-vol", book="strike,kind,premium,threshold\n100,put,8,50\n")
    assert "on a row with a threshold" in run.err


def test_rows_with_forwards_need_no_repo(tmp_path):
    (path := tmp_path / "book.csv").write_text("strike,expiry,kind,forward\n100,1,put,100\n")
    terms = {"spot": 100, "vol": 0.25, "csa": "zero", "needs_market": True} | RATES | {"repo": None}
    assert read_book(path, **terms).value().price[0] == quantlib("put", american=False, cash=[], growth=0.0)
    path.write_text(path.read_text() + "100,1,put,\n")
    with pytest.raises(ValueError, match="nothing gives repo"):
        read_book(path, **terms)
