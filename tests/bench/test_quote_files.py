import datetime
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench import read_quotes
from bench.desk.inspection import inspect_quotes
from bench.files.quotes import quotes_in
from bench.files.source import Reading

EXPECTED = {"expiry": [0.2, 0.2, 1, 1], "strike": [4500, 5500] * 2, "vol": [0.25, 0.2, 0.235, 0.21]}
CLEAN = "expiry,strike,vol\n2026-03-15,4500,0.25\n2026-03-15,5500,0.2\n2027-01-01,4500,0.235\n2027-01-01,5500,0.21\n"
SURFACE = "surface quotes.csv --spot 5000 --date 2026-01-01 --out clean.csv"


def dated(first, second):
    return CLEAN.replace("2026-03-15", first).replace("2027-01-01", second)


SAME = {
    "clean": CLEAN,
    "BOM and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode(),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "title, blank and comment rows": "Desk A, close\nSpot,5000,Date,2026-01-01\n\n"
    + CLEAN.replace("0.2\n", "0.2\n\n,,\n# later\nexpiry,strike,vol\n"),
    "other names": CLEAN.replace("expiry,strike,vol", ' MATURITY,Strike Price,"Implied\nVol."'),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("500", ".500"),
    "thousands": CLEAN.replace("4500", '"4,500"').replace("5500", "5 500.00"),
    "currency and percent": CLEAN.replace("4500", "R4500").replace("0.25", "25%").replace("0.235", "23.5 %"),
    "percent in the header": "Days,K,Vol (%)\n73,4500,25\n73,5500,20\n365,4500,23.5\n365,5500,21\n",
    "day first": dated("15/03/2026", "01/01/2027"),
    "month first": dated("3/15/26", "1/1/27"),
    "dots": dated("15.03.2026", "1.1.2027"),
    "month names": dated("15-Mar-26", '"January 1, 2027"'),
    "compact and serial dates": dated("20260315", "46388"),
    "timestamps": dated("2026-03-15 16:00:00+02:00", "2027-01-01T00:00:00"),
    "tenors and years": dated("73D", "1y").replace("73D,4500", "0.2,4500").replace("1y,5500", "12 months,5500"),
    "moneyness": CLEAN.replace("strike", "moneyness").replace("4500", "0.9").replace("5500", "110%"),
    "wide by strike": "Expiry,4500,5500\n2026-03-15,0.25,0.2\n2027-01-01,0.235,0.21\n",
    "wide by moneyness": ",0.9,1.1\n0.2,0.25,0.2\n1,0.235,0.21\n",
    "wide by percent": "Title\nTenor,Forward,90%,110%\n73D,5010,0.25,0.2\n1Y,5100,0.235,0.21\n",
    "wide with expiries across": "Strike,73D,1Y\n4500,0.25,0.235\n5500,0.2,0.21\n",
    "wide with years across": "Strike,0.2,1\n4500,0.25,0.235\n5500,0.2,0.21\n",
    "chain": "Expiry,Calls,Vol,IV,Strike,Puts,Vol,IV\n0.2,a,7,9,4500,b,3,0.25\n0.2,a,7,0.2,5500,b,3,0\n"
    "1,a,7,0.3,4500,b,3,0.235\n1,a,7,0.21,5500,b,3,0.3\n",
    "chain with named sides": "T,Put IV,Strike,Call IV\n0.2,0.25,4500,0.3\n0.2,0.3,5500,0.2\n"
    "1,0.235,4500,\n1,,5500,0.21\n",
    "sides by code": "Type,T,K,Price,IV\n"
    + "".join(
        f"1,{t},4500,600,0.5\n2,{t},4500,90,{put}\n1,{t},5500,80,{call}\n2,{t},5500,580,0.5\n"
        for t, put, call in ((0.2, 0.25, 0.2), (1, 0.235, 0.21))
    ),
    "junk and repeats": CLEAN
    + "2027-01-01,5500,0.21\n2027-01-01,6000,0.00001\n2025-12-19,5000,0.3\n2027-01-01,9,n/a\n",
}
AMBIGUOUS = {
    "date order": (dated("04/05/2026", "05/06/2026"), "line 2, column 'expiry': '04/05/2026'", "--date-order dmy"),
    "a vol of 25": ("expiry,strike,vol\n1,5000,25\n", "line 2, column 'vol': '25'", "--unit vol=percent"),
    "days": ("expiry,strike,vol\n90,5000,0.2\n", "'90' is a lot of years", "--unit expiry=days"),
    "two columns": ("expiry,strike,iv,implied vol\n1,5000,0.2,0.3\n", "'iv', 'implied vol'", "--column vol=iv"),
    "no column": ("expiry,strike,mark\n1,5000,0.2\n", "no column for vol", "--column vol=mark"),
    "decimal mark": ("expiry;strike;vol\n1;4,500;20%\n", "'4,500' could have", "--decimal point"),
    "percent header": ("expiry,strike,vol %\n1,5000,0.2\n", "as its header says", "--unit vol=decimal"),
    "labels": (",1,2000\n1,0.2,0.3\n", "strikes or moneyness", "--across strike"),
    "encoding": ("Société\n".encode("cp1252") + CLEAN.encode(), "cannot be read as text", "--encoding cp1252"),
}
BAD = {
    "clash": (CLEAN + "2027-01-01,5500,0.3\n", "lines 5 and 6 give different vols"),
    "after a cell of two lines": (
        'expiry,strike,vol,note\n1,1,0.2,"a\nb"\n\n1,x,0.2,\n',
        "line 5, column 'strike': 'x'",
    ),
    "unquoted thousands": (CLEAN.replace("5500,0.2\n", "5,500,0.2\n"), "line 3 has more cells"),
    "open quote": (CLEAN + '"1,2,3\n', "never closed"),
    "no label": ("expiry,,4500,5500\n1,0.3,0.25,0.2\n", "its label on line 1"),
    "bad label": ("expiry,#REF!,4500,5500\n1,0.3,0.25,0.2\n", "'#REF!', is no strike"),
    "half a date": (dated("Mar 2026", "1"), "'Mar 2026' is not"),
    "nothing usable": ("expiry,strike,vol\n1,5000,0\n", "no usable quotes"),
    "by delta": ("delta,25,50,75\n1,0.2,0.2,0.2\n", "quotes by delta"),
    "two underlyings": ("ticker,T,K,vol\nA,1,90,0.2\nB,1,99,0.5\n", "several underlyings"),
    "empty": ("", "is empty"),
}


def write(content, name="quotes.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def read(path, **reading):
    surface = quotes_in(path, 5000, Reading(date=datetime.date(2026, 1, 1), **reading)).surface
    return np.array([surface.expiries, surface.strikes, surface.vols])


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_every_spelling_gives_the_same_quotes(content, tmp_path):
    np.testing.assert_allclose(read(write(content, tmp_path / "q.csv")), list(EXPECTED.values()), rtol=1e-15)


@pytest.mark.parametrize(("content", "cause", "option"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_an_ambiguity_names_its_cause_and_the_option_that_settles_it(unrendered, bench, content, cause, option):
    write(content)
    run = bench(SURFACE)
    assert (run.code, cause in run.err, option.split()[0] in run.err) == (2, True, True)
    assert not Path("clean.csv").exists()
    assert bench(f"{SURFACE} {option}").code == 0


@pytest.mark.parametrize(("content", "cause"), BAD.values(), ids=BAD)
def test_a_bad_file_names_its_fault(content, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read(write(content, tmp_path / "q.csv"))


def test_workbooks_and_parquet(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), parse_dates=["expiry"])
    frame.set_index("expiry").to_parquet(tmp_path / "q.parquet")
    for name, sheets in {"one.xlsx": ["Close"], "two.xlsx": ["Open", "Close"]}.items():
        with pd.ExcelWriter(tmp_path / name) as writer:
            pd.DataFrame({"Read me": ["Vols"]}).to_excel(writer, sheet_name="Notes")
            for sheet in sheets:
                frame.to_excel(writer, sheet_name=sheet, index=False, startrow=2, startcol=1)
    with pytest.raises(ValueError, match=r"equally good sheets: 'Open', 'Close'.*--sheet"):
        read(tmp_path / "two.xlsx")
    for name, sheets in (("q.parquet", ()), ("one.xlsx", ()), ("two.xlsx", ("close",))):
        np.testing.assert_allclose(read(tmp_path / name, sheets=sheets), list(EXPECTED.values()))


def test_the_command_says_what_it_dropped_and_reads_its_own_output(bench):
    write(SAME["junk and repeats"])
    report = bench(SURFACE)
    assert all(reason in report.out for reason in ("has expired", "repeats", "has no vol", "below 0.1%"))
    assert pd.read_csv("clean.csv")[list(EXPECTED)].to_dict("list") == EXPECTED
    assert Path("clean-report-smiles.png").exists()
    assert bench("accuracy --quotes clean.csv --spot 5000 --model ensemble --paths 2000 --repo 3%").code == 0
    assert "would overwrite" in bench("surface clean.csv --spot 5000 --out clean.csv").err


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        ("1,100,0.4\n2,100,0.2", "", {"calendar": 1}),
        ("1,90,0.2\n1,100,0.3\n1,110,0.2", "", {"butterfly": 1}),
        ("1,100,0.2\n1,101,0.3", "", {"spread": 1}),
        # At a fixed strike the variance rises; at a fixed K/F it falls.
        ("1,100,0.3\n2,100,0.3\n2,130,0.2", "--repo 0.3", {"calendar": 1}),
        ("1,90,0.22\n1,100,0.2\n1,110,0.19\n2,100,0.2", "--repo 0.05", {}),
    ],
)
def test_arbitrage(unrendered, bench, rows, options, expected):
    write(f"expiry,strike,vol\n{rows}\n")
    found = bench(f"surface quotes.csv --spot 100 {options}").report("surface-report")["arbitrage"]
    assert {name: min(len(findings), 1) for name, findings in found.items() if findings} == expected


@given(st.sampled_from([c for c in SAME.values() if isinstance(c, str)]), st.data())
def test_a_mangled_file_gives_quotes_or_a_clear_error(tmp_path, content, data):
    for _ in range(data.draw(st.integers(1, 3))):
        at, cut = data.draw(st.integers(0, len(content))), data.draw(st.integers(0, 12))
        content = content[:at] + data.draw(st.text(',;"\n\r\t %-.09eE/#é\0', max_size=3)) + content[at + cut :]
    try:
        outcome = np.isfinite(read(write(content, tmp_path / "q.csv"))).all()
    except ValueError as error:
        outcome = str(error).startswith("q.csv")
    assert outcome


def test_the_largest_arbitrage_comes_first(tmp_path):
    path = tmp_path / "quotes.csv"
    path.write_text("expiry,90,100,110\n1Y,20%,25%,20%\n2Y,20%,40%,20%\n")
    assert [breach.expiry for breach in inspect_quotes(read_quotes(path, spot=100)).arbitrage["butterfly"]] == [2, 1]
