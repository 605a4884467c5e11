"""The readers as a notebook uses them."""

import datetime
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bench import read_book, read_curve, read_quotes
from pricing import Auto, ClosedForm, Csa, Curve, European, Market, MonteCarlo, Pde, VolSurface

RATES = {"repo": 0.04, "collateral": 0.03, "funding": 0.05}
OPTIONS = "--spot 100 --repo 4% --collateral 3% --funding 5%"
MARKET = Market(spot=100, vol=0.2, **RATES)
QUICK = Auto(simulation=MonteCarlo(paths=2000, seed=3))
MIXED = """id,strike,expiry,kind,csa,qty,multiplier,threshold,netting set,fixings,barrier,style,hit,forward,product
asian,100,1Y,call,50%,10,1,,,12,,,,,
leg,95,1Y,call,,20,1,150,ACME,,,,,,
plain,90,6M,put,zero,3,100,,,,,,,,
future,100,1Y,call,zero,1,1,,,,,,,,option on future
dead,100,1Y,call,zero,1,1,,,,80,down-out,yes,,
leg,90,1Y,put,,-20,1,150,acme,,,,,,
forward,100,1Y,call,zero,1,1,,,,,,,97,
dead,100,1Y,put,zero,1,1,,,,120,up-out,yes,,
"""
QUOTES = "expiry,90,100,110\n3M,24%,20%,18%\n1Y,23%,21%,\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(text, name="book.csv"):
    Path(name).write_text(text)
    return Path(name)


def exact(market=MARKET, **terms):
    return ClosedForm().price(European(**{"strike": 100, "expiry": 1, "kind": "call", "csa": "zero"} | terms), market)


def test_a_book_gives_the_commands_numbers_with_its_market_early_or_late(bench):
    path = written(MIXED)
    assert bench(f"price book.csv --out out.csv {OPTIONS} --vol 0.2 --paths 2000 --seed 3").code == 0
    table = pd.read_csv("out.csv")
    early = pickle.loads(pickle.dumps(read_book(path, spot=100, vol=0.2, **RATES))).value(pricer=QUICK)
    for found in (early, read_book("book.csv").value(MARKET, pricer=QUICK)):
        frame = found.to_frame()
        assert list(frame["status"]) == list(table["status"])
        for name in ("price", "value", "funding_adjustment"):
            assert list(frame[name]) == pytest.approx(list(table[name]), rel=1e-15)
    assert list(table["std_error"].notna()) == [True] + [False] * 7
    assert list(frame["netting_set"].dropna()) == ["ACME"] * 2
    assert list(read_book(path).to_frame()["id"]) == list(table["id"])


def test_each_kind_of_row_has_its_value():
    value = read_book(written(MIXED)).value(MARKET, pricer=QUICK).value
    legs = European(strike=[95, 90], expiry=1, kind=["call", "put"], csa=Csa(threshold=150))
    assert value[[1, 5]].sum() == pytest.approx(Pde(steps=256).price_netted(legs, [20, -20], MARKET).price, abs=4e-3)
    assert value[2] == pytest.approx(300 * exact(strike=90, expiry=0.5, kind="put").price)
    for row, forward in ((3, 100), (6, 97)):
        assert value[row] == pytest.approx(exact(Market(spot=forward, vol=0.2, **RATES | {"repo": 0})).price)
    assert list(value[[4, 7]]) == [0, 0]


def test_a_column_comes_before_a_market_and_a_market_before_a_keyword():
    book = read_book(written("strike,vol\n100,30%\n"), expiry=1, kind="call", csa=0, spot=90, **RATES)
    assert book.value(MARKET).total == exact(Market(spot=100, vol=0.3, **RATES)).price
    assert book.value().total == exact(Market(spot=90, vol=0.3, **RATES)).price


def test_python_values_mean_what_the_commands_text_does():
    path = written("desk,K,maturity,Mark,KO level\nA,100,01/07/2027,20,\nB,1,1,1,5\n7,110,1Y,25,9\n")
    written("tenor,rate\n6M,3%\n2Y,5%\n", "curve.csv")
    shared = {"kind": "put", "date_order": "dmy", "collateral": 0.03, "funding": 0.05, "ignore": "KO level"}
    text = {"date": "2027-01-04", "where": ["desk=A", "desk=7"], "column": "vol=Mark", "unit": ["vol=percent"]}
    values = {"where": {"desk": ["A", 7]}, "columns": {"vol": "Mark"}, "unit": {"vol": "percent"}}
    curve = Curve(times=[0.5, 2], rates=[0.03, 0.05])
    market = Market(spot=100, vol=[0.2, 0.25], **RATES | {"repo": curve})
    expected = exact(market, strike=[100, 110], expiry=[178 / 365, 1], kind="put", csa=0.5).price
    for book in (
        read_book("book.csv", spot="100", repo="curve.csv", csa="50%", **text, **shared),
        read_book(path, spot=100, repo=curve, csa=0.5, date=datetime.date(2027, 1, 4), **values, **shared),
        read_book(path, spot=100, repo=Path("curve.csv"), csa=0.5, date=pd.Timestamp(2027, 1, 4), **values, **shared),
    ):
        assert book.value().price == pytest.approx(expected, rel=1e-14)


def test_quotes_price_a_book_in_every_form():
    quotes = read_quotes(written(QUOTES, "quotes.csv"), spot=100)
    assert (type(quotes.surface), len(quotes.to_frame()), quotes.dropped) == (VolSurface, 5, {"it has no vol": [3]})
    path, terms = written("strike,expiry\n100,1\n100,3\n"), {"kind": "call", "csa": "zero"}
    found = [
        read_book(path, spot=100, **RATES, **terms, **vol).value()
        for vol in ({"quotes": "quotes.csv"}, {"quotes": quotes}, {"vol": quotes})
    ]
    for valuation in [*found, read_book(path, **terms).value(Market(spot=100, vol=quotes, **RATES))]:
        assert valuation.price == pytest.approx(found[0].price, rel=1e-14)
        assert valuation.price[0] == pytest.approx(exact(Market(spot=100, vol=0.21, **RATES), expiry=1).price)
        assert list(valuation.to_frame()["status"]) == ["OK", "EXTRAPOLATED"]


def test_a_late_market_is_checked_as_an_early_one_is():
    book = read_book(written("strike,expiry,forward,underlying\n100,1,97,ABC\n"), kind="call", csa="zero")
    with pytest.raises(ValueError, match="too far from spot"):
        book.value(Market(spot=10, vol=0.2, **RATES))
    quotes = read_quotes(written("underlying,expiry,strike,vol\nXYZ,1,100,0.2\n", "quotes.csv"), spot=100)
    with pytest.raises(ValueError, match="the surface of XYZ"):
        book.value(Market(spot=100, vol=quotes, **RATES))
    with pytest.raises(ValueError, match="nothing gives spot, collateral, funding: give a Market"):
        book.value()
    assert book.value(MARKET).total > 0


def test_premiums_give_implied_vols():
    path = written(f"strike,premium\n100,{exact().price!r}\n100,200\n")
    found = read_book(path, implied_vol=True, expiry=1, kind="c", csa=0, spot=100, **RATES).value().to_frame()
    assert list(found["implied_vol"]) == pytest.approx([0.2, np.nan], nan_ok=True)
    assert list(found["status"]) == list(found["implied_vol_status"]) == ["OK", "ABOVE_BOUND"]


def test_a_curve_by_name_and_by_discounts():
    several = written("days,repo,funding\n365,4,6\n", "curve.csv")
    assert read_curve(several, "funding", unit={"funding": "percent"}).rate(1) == 0.06
    dated = written("date,discount factor\n2028-01-04,0.95\n", "curve.csv")
    assert read_curve(dated, date=datetime.date(2027, 1, 4)).discount(1) == pytest.approx(0.95)


@pytest.mark.parametrize(
    ("book", "keywords", "message"),
    [
        ("strike,expiry\n100,2028-01-04\n", {}, "so date= must give"),
        ("strike,expiry\n100,04/05/2028\n", {"date": "2027-01-04"}, "say date_order='dmy' or date_order='mdy'"),
        ("strike,expiry,vol\n100,1,20\n", {}, "say unit={'vol': 'percent'} or"),
        (
            "strike,expiry,KO level\n100,1,80\n",
            {},
            "column={'barrier': 'KO level'}; if it does not matter, say ignore='",
        ),
        ("strike,expiry,desk iv level\n100,1,0.3\n", {}, "seems to give another vol"),
        ("strike,expiry\n100,1\n", {"repo": 7}, "repo= '7' looks like a percentage"),
        ("strike,expiry\n100,1\n", {"where": {"desk": "A"}}, "where= no file that was read has a column 'desk'"),
        ("strike,expiry\n100,1\n", {"decimal": "dot"}, "decimal= must be one of"),
    ],
)
def test_errors_name_keywords(book, keywords, message):
    with pytest.raises(ValueError, match=r"^(?!.*--)") as raised:
        read_book(written(book), kind="call", csa="zero", **keywords)
    assert message in str(raised.value)
