"""Chains as vendors write them: each gives the same quotes, or one message with all that it lacks."""

import csv
import datetime
import io
import re

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.files.quote_layouts import NAMES
from bench.files.reading import file_options
from bench.files.sheets import sheet_in
from tests.bench.downloads import BOTH, DATE, DAYS, DOWNLOADS, NSE, OPTIONS, SPOT, TODAY, long, paired


@pytest.fixture
def read(tmp_path):
    def run(content, name="chain.csv", spot=None, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        reading = file_options(NAMES, **options)
        sheet = sheet_in(tmp_path / name, spot, reading)
        reading.check_matched()
        return sheet

    return run


def cells_of(text):
    rows = list(csv.reader(io.StringIO(text), delimiter="\t" if "\t" in text else ",", skipinitialspace=True))
    return [row + [""] * (max(map(len, rows)) - len(row)) for row in rows]


def is_number(cell):
    return re.fullmatch(r"[0-9][0-9,]*(\.[0-9]+)?%?", cell)


def with_decimal_commas(text):
    out, marks = io.StringIO(), str.maketrans(".,", ",.")
    rows = [[cell.translate(marks) if is_number(cell) else cell for cell in row] for row in cells_of(text)]
    csv.writer(out, delimiter=";").writerows(rows)
    return out.getvalue().encode("utf-8-sig")


def as_workbook(text):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in cells_of(text):
        book.active.append([float(c.replace(",", "")) if is_number(c) and "%" not in c else c or None for c in row])
    book.save(out)
    return out.getvalue()


SAVED = {"as it comes.csv": str, "in German.csv": with_decimal_commas, "book.xlsx": as_workbook}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("layout", DOWNLOADS)
def test_every_download_gives_the_same_quotes(read, layout, saved):
    text, options, holds = DOWNLOADS[layout]
    sheet = read(SAVED[saved](text), saved, **options)
    rows = sheet.rows.query("reason == ''").sort_values(["expiry", "strike", "sign"], ascending=[True, True, False])
    expected = [
        [o.years, o.k, o.sign]
        + ([o.bid, o.ask] if "prices" in holds else [o.mid if "mids" in holds else np.nan] * 2)
        + [o.iv if "vols" in holds else np.nan]
        for o in OPTIONS
        if o.day == DAYS[-1] or "last" not in holds
    ]
    np.testing.assert_allclose(rows[["expiry", "strike", "sign", "bid", "ask", "vol"]], expected, rtol=1e-12)
    assert (sheet.date, sheet.spot) == (TODAY, SPOT if "spot" in holds else None)
    assert sheet.underlyings <= {"XYZ", "ETH"}


def test_one_message_lists_all_that_is_missing(read):
    with pytest.raises(ValueError, match=r"Add --expiry 2027-06-04 --date YYYY-MM-DD --spot PRICE$"):
        read(NSE, "option-chain-ED-XYZ-04-Jun-2027.csv")
    with pytest.raises(ValueError, match=r"(?s)latest trade was on 2026-12-30.*Add --spot PRICE --date 2026-12-30$"):
        read(DOWNLOADS["yfinance"].text)
    with pytest.raises(ValueError, match=r"Add --spot PRICE --date-order ORDER --date YYYY-MM-DD --unit vol=percent$"):
        read("expiry,4000,5000\n" + "04/05/2027,25,24\n" * 30)


def test_two_roots_are_kept_apart(read):
    row = "{c.day},XYZ{c.occ},0.2,{c.k},XYZ{p.occ},0.2\n{c.day},XYZW{c.occ},0.21,{c.k},XYZW{p.occ},0.21"
    sheet = read(paired("Expiration Date,Calls,IV,Strike,Puts,IV", row), **BOTH)
    assert (sheet.rows.groupby("root")["vol"].max().to_dict(), sheet.underlyings) == (
        {"XYZ": 0.2, "XYZW": 0.21},
        {"XYZ"},
    )
    blocks = "".join(
        f"5 MAR 27 (60) 100 {root}\nIV,Strike,IV\n{iv},5000,{iv}\n" for root, iv in (("", 0.2), ("(PM)", 0.3))
    )
    assert read(blocks, spot=SPOT).rows.groupby("root")["vol"].nunique().tolist() == [1, 1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (long("symbol,strike,bid,ask", "XYZ{occ},{k}.5,{bid},{ask}"), BOTH, "contradicts the strike"),
        (long("symbol,expiry,bid,ask", "XYZ{occ},2027-03-05,{bid},{ask}"), BOTH, "contradicts the expiry"),
        (long("symbol,type,iv", "XYZ{occ},call,{iv}"), BOTH, "contradicts the kind"),
        (long("symbol,bid,ask\nXYZ,1,2", "XYZ{occ},{bid},{ask}"), BOTH, "'XYZ' is not an option's symbol"),
        (long("symbol,bid,ask\nABC270305C05000000,1,2", "XYZ{occ},{bid},{ask}"), BOTH, "several underlyings"),
        (long("expiry,strike,bid,ask", "{day},{k},{bid},{ask}"), BOTH, "--column kind=NAME"),
        (long("expiry,strike,type,bid,ask", "{day},{k},{kind},0.{k},0.{k}1"), BOTH, "not their prices"),
        (paired("T,K,call,put", "{c.day},{c.k},{p.mid},{c.mid}"), BOTH, "not their prices"),
        (long("T,K,type,bid,ask", "{day},{k},{kind},1.2.3,{ask}"), BOTH, "'1.2.3' is not a number"),
        (long("T,K,type,bid,ask", "{day},{k},{kind},{bid},{ask}", OPTIONS[::2]), DATE, "Add --spot"),
        (DOWNLOADS["cboe today"].text, {"date": "2027-02-01"}, "is dated 2027-01-04.*--ignore title"),
        (DOWNLOADS["cboe today"].text, {"spot": 4000}, "title gives a spot of 5010.25"),
        (DOWNLOADS["cboe today"].text, {"expiry": "2027-03-05"}, "each gives its own"),
        (DOWNLOADS["optionsdx"].text, {}, "as in --date 2027-01-04"),
        (DOWNLOADS["optionsdx"].text, {"date": "2027-01-05"}, "and not 2027-01-05"),
        (DOWNLOADS["nse bhavcopy"].text, {}, "--where 'SYMBOL'="),
        (
            long("contract month,strike,iv", "{day:%Y%m},{k},{iv}"),
            BOTH | {"column": "expiry=1"},
            "neither a whole date",
        ),
        ("2027-03-05\n" + NSE, BOTH, "Add --expiry"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", {}, "Save it as xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_doubtful_chain_is_refused(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_a_title_gives_way_to_the_options_where_it_may(read):
    text = DOWNLOADS["cboe today"].text
    assert read(text, date="2027-01-01", spot=5000).spot == 5000
    assert read(text, date="2027-02-01", spot=4000, ignore="title").date == datetime.date(2027, 2, 1)
    assert read("Exported 2020-05-06,Total 17\n" + DOWNLOADS["yfinance"].text, **BOTH).date == TODAY
    text, options, _ = DOWNLOADS["nse"]
    assert set(read(f"Call options report 2027-01-04\n{text}Printed 2027-01-05\n", **options).rows["expiry"]) == {
        151 / 365
    }
    assert set(read("Expiry: 04-Jun-2027\n" + NSE, **BOTH).rows["expiry"]) == {151 / 365}


def test_bids_and_asks_in_vol_are_read_on_the_users_word(read):
    text, columns = long("T,K,bid,ask", "{day},{k},0.19,0.23", OPTIONS[::2]), {"bid_vol": "bid", "ask_vol": "ask"}
    assert list(read(text, column=columns, **BOTH).rows["vol"]) == pytest.approx([0.21] * len(OPTIONS[::2]))


def test_junk_is_named_and_spoils_nothing(read):
    text = long("symbol,bid,ask,iv", "XYZ{occ},{bid},{ask},{iv}")
    text += "XYZ270305P01000000,0,0.05,4.25\nXYZ270305C01000000,4000,4020,0.00001\nXYZ270305C06000000,0,0,0.0625\n"
    rows = read(text + "XYZ1270305C05000000,1,2,0.9\n", **BOTH).rows.tail(4)
    np.testing.assert_array_equal(rows["vol"][:2], [4.25, np.nan])
    assert [reason[:22] for reason in rows["reason"]] == ["", "", "its bid and ask are 0,", "it is an adjusted cont"]


@pytest.mark.parametrize(("cell", "style"), [("A", "american"), ("European", "european"), ("", "")])
def test_the_exercise_style_is_passed_on(read, cell, style):
    assert read(long("symbol,iv,exercise_style", "XYZ{occ},{iv}," + cell), **BOTH).exercise == style


GRID = [[60 / 365, 0.9 * SPOT, 0.25], [151 / 365, 0.9 * SPOT, 0.24], [60 / 365, SPOT, 0.2], [151 / 365, SPOT, 0.21]]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            "Expiry,Exp Date,ImpFwd,90.0%,100.0%\n,,,4509.2,5010.25\n"
            "2M,5 Mar 2027,5020,25,20\n5M,4 Jun 2027,5040,24,21\n",
            DATE,
        ),
        (f",{60 / 365},{151 / 365}\n{0.9 * SPOT},0.25,0.24\n{SPOT},0.2,0.21\n", {"spot": SPOT, "across": "years"}),
        (
            "quote date,expiry,90%,100%\n12/31/2026,03/05/2027,0.5,0.5\n"
            "01/04/2027,03/05/2027,0.25,0.2\n01/04/2027,06/04/2027,0.24,0.21\n",
            BOTH,
        ),
    ],
)
def test_grids(read, text, options):
    rows = read(text, **options).rows.sort_values(["strike", "expiry"])
    np.testing.assert_allclose(rows[["expiry", "strike", "vol"]], GRID)


def test_years_run_across_only_where_nothing_else_fits(read):
    rows = read(",0.25,0.5,1,2\n90,0.25,0.24,0.23,0.22\n110,0.2,0.2,0.2,0.2\n", spot=100).rows
    assert rows[["expiry", "strike", "vol"]].iloc[2].tolist() == [0.5, 90, 0.24]
    with pytest.raises(ValueError, match="--across years; or else say --unit expiry=days"):
        read(",0.5,1,2\n90,0.25,0.24,0.23\n180,0.2,0.2,0.2\n", spot=100)


@settings(max_examples=25)
@given(st.sampled_from(list(DOWNLOADS.values())), st.data())
def test_a_mangled_download_gives_quotes_or_a_clear_error(read, download, data):
    text = download.text
    for _ in range(data.draw(st.integers(1, 3))):
        at, cut = data.draw(st.integers(0, len(text))), data.draw(st.sampled_from([0, 1, 5, 40, 2000]))
        text = text[:at] + data.draw(st.text(',;"\n\t %-.09CP/(#é', max_size=3)) + text[at + cut :]
    try:
        outcome = np.isfinite(read(text, **download.options).rows.query("reason == ''")[["expiry", "strike"]]).all(
            axis=None
        )
    except ValueError as error:
        outcome = "chain.csv" in str(error) or str(error).startswith("--")
    assert outcome
