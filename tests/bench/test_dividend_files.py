"""Cash dividends, as people save them."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench import read_curve, read_dividends

TODAY = "2027-01-04"
DAYS, AMOUNTS = [35, 126], [0.24, 0.25]  # 2027-02-08 and 2027-05-10
FILES = {
    "nasdaq": "Ex/EFF Date,Type,Cash Amount,Declaration Date,Record Date,Payment Date\n"
    "05/10/2027,Cash,$0.25,N/A,05/11/2027,05/13/2027\n02/08/2027,Cash,$0.24,01/28/2027,02/09/2027,02/11/2027\n"
    "01/04/2027,Cash,$0.24,10/29/2026,01/05/2027,01/07/2027\n",
    "yahoo": "Date,Dividends\n2026-11-09 00:00:00-05:00,0.24\n2027-02-08 00:00:00-05:00,0.24\n"
    "2027-05-10 09:30:00-04:00,0.25\n",
    "yahoo's actions": "Date,Dividends,Stock Splits\n2020-08-31,0.0,4.0\n2027-02-08,0.24,0.0\n2027-05-10,0.25,0.0\n"
    "2027-09-01,0.0,2.0\n",
    "yahoo's page": 'Date,Dividend\n"May 10, 2027",0.25 Dividend\n"Feb 8, 2027",0.24 Dividend\n'
    '"Aug 31, 2020",4:1 Stock Splits\n',
    "bloomberg": "XYZ US Equity\nDeclared Date,Ex-Date,Record Date,Payable Date,Curr,Dividend Amount,Dividend Type\n"
    "4/29/27,5/10/27,5/11/27,5/13/27,USD,.25,Regular Cash\n1/28/27,2/8/27,2/9/27,2/11/27,USD,.20,Regular Cash\n"
    "1/28/27,2/8/27,2/9/27,2/11/27,USD,.04,Special Cash\n1/28/27,3/8/27,3/9/27,3/11/27,USD,1,Cancelled\n"
    "7/30/20,8/31/20,8/24/20,8/28/20,,4 for 1,Stock Split\n",
    "pay dates first": "Date;Ex-Dividend Date;Amount (EUR)\n11.02.2027;08.02.2027;0,24\n13.05.2027;10.05.2027;0,25\n",
    "years": f"time,amount\n-0.1,0.2\n0,0.2\n{35 / 365},0.24\n{126 / 365},0.25\n",
    "tenors": "tenor,dividend\n35D,0.24\n18W,0.25\n",
    "several": "ticker,ex date,amount\nABC,2027-02-08,9\nXYZ US,2027-02-08,0.24\nxyz,2027-05-10,0.25\n",
}


@pytest.fixture
def read(tmp_path):
    def run(text, **options):
        (tmp_path / "cash.csv").write_text(text)
        return read_dividends(tmp_path / "cash.csv", **{"date": TODAY, "underlying": "XYZ"} | options)

    return run


@pytest.mark.parametrize("name", FILES)
def test_each_layout_gives_the_ex_dates_ahead(read, name):
    found = read(FILES[name])
    np.testing.assert_allclose([found.times * 365, found.amounts], [DAYS, AMOUNTS])


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_typed_files(tmp_path, suffix):
    frame = pd.DataFrame({"Dividends": AMOUNTS}, pd.to_datetime(["2027-02-08", "2027-05-10"]).rename("Date"))
    path = tmp_path / f"cash.{suffix}"
    frame.to_excel(path) if suffix == "xlsx" else frame.tz_localize("Asia/Tokyo").to_parquet(path)
    np.testing.assert_allclose(read_dividends(path, date=TODAY).times * 365, DAYS)


def test_a_share_goes_ex_as_its_day_begins(read):
    np.testing.assert_allclose(read(FILES["yahoo"], date=f"{TODAY} 18:00").times * 365, np.subtract(DAYS, 0.75))


@pytest.mark.parametrize("rows", ["2026-11-09,0.24\n2030-01-01,0", ",0"])
def test_an_amount_of_0_says_that_none_is_due(read, rows):
    assert read(f"ex date,amount\n{rows}\n").times.size == 0


@settings(max_examples=15)
@given(days=st.lists(st.integers(-400, 2000), min_size=1, max_size=6, unique=True).filter(lambda days: max(days) > 0))
def test_any_order_and_any_history(tmp_path_factory, days):
    path, today = tmp_path_factory.getbasetemp() / "cash.csv", datetime.date.fromisoformat(TODAY)
    path.write_text("ex date,amount\n" + "".join(f"{today + datetime.timedelta(n)},{abs(n) + 1}\n" for n in days))
    found, ahead = read_dividends(path, date=today), np.sort([n for n in days if n > 0])
    np.testing.assert_allclose([found.times * 365, found.amounts], [ahead, ahead + 1])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (FILES["yahoo"], {"date": "2027-05-10"}, "only past dividends of XYZ: the last went ex at 2027-05-10"),
        (FILES["yahoo's actions"], {"date": "2027-06-01"}, "only past dividends"),
        (FILES["yahoo"], {"date": None}, "date= must give the valuation date"),
        (FILES["several"], {"underlying": None}, "several underlyings"),
        (FILES["several"], {"underlying": "QRS"}, "and not QRS"),
        ("Record Date,Payment Date,Amount\n2027-02-09,2027-02-11,1\n", {}, "has no ex-dates"),
        ("ex date,amount\n2027-02-08,1.5%\n", {}, "'1.5%' is a yield"),
        ("ex date,dividend yield\n2027-02-08,0.015\n", {}, "has yields"),
        ("ex date,dividend (%)\n2027-02-08,1.5\n", {}, "marked '%'"),
        ("ex date,amount (pence)\n2027-02-08,15\n", {}, "marked 'pence'"),
        ("ex date,amount\n2027-02-08,1\n2027-02-08,1\n", {}, "line 3.* of an earlier row"),
        ("ex date,amount\n2027-02-08,$1\n2027-05-10,€1\n", {}, "several currencies"),
        ("ex date,amount,ccy\n2027-02-08,1,GBP\n2027-05-10,100,GBp\n", {}, "several currencies"),
        ("ex date,amount\n2027-02-08,-1\n", {}, "below 0"),
        ("ex date,amount\n2027-02-08,\n", {}, "gives no value"),
        ("ex date,amount\n,1\n", {}, "gives no value"),
        ("ex date,amount\n2027-02-08,TBA\n", {}, "not a number"),
        ("ex date,amount\n02/08/2027,1\n", {}, "day first or month first"),
        ("ex date,amount,type\n2027-02-08,2,Split\n2027-05-10,1,Cash\n", {}, "line 2.* a split"),
    ],
)
def test_what_would_be_misread_is_refused(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_cash_is_not_taken_for_a_curve_of_yields(tmp_path):
    (tmp_path / "cash.csv").write_text("ex date,dividend\n2027-02-08,0.15\n")
    with pytest.raises(ValueError, match="seems to list cash dividends"):
        read_curve(tmp_path / "cash.csv", "dividend", date=TODAY)
