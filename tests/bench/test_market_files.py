"""Curves and quotes beside a book: they are the right ones, or the book is not priced from them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.bench.test_book_columns import CALL, MARKET, black

BOOK = "underlying,kind,strike,expiry\nXYZ,call,100,1Y\n"
QUOTES = "expiry,strike,vol\n1Y,80,0.2\n1Y,100,0.2\n1Y,120,0.2\n"


@pytest.fixture
def price(bench):
    def run(options, book=BOOK, **files):
        for name, text in (files | {"book": book}).items():
            Path(f"{name}.csv").write_text(text)
        result = bench(f"price book.csv --out out.csv {MARKET} {options}")
        return pd.read_csv("out.csv") if result.code == 0 else result.err

    return run


def with_column(text, header, cell):
    first, *rest = text.splitlines()
    return "\n".join([f"{first},{header}", *(f"{line},{cell}" for line in rest)]) + "\n"


STACKED = "{},tenor,rate\n{a},6M,0.04\n{a},2Y,0.04\n{b},1Y,0.135\n{b},3Y,0.128\n"


@pytest.mark.parametrize(
    ("header", "a", "b"), [("curve", "USD-OIS", "BRL-CDI"), ("CurveID", 1, 2), ("set", "base", "stress")]
)
def test_stacked_curves_are_not_merged(price, header, a, b):
    curve = STACKED.format(header, a=a, b=b)
    assert f"--where '{header}'=" in price("--vol 0.2 --repo c.csv", c=curve)
    assert price(f"--vol 0.2 --repo c.csv --where {header}={a}", c=curve)["price"][0] == pytest.approx(CALL)


@pytest.mark.parametrize(
    "curve",
    [
        "maturity,yield,price\n1,0.04,0.995\n2,0.04,1.01\n",
        "maturity,yield,price\n1,4%,99.5\n2,4%,101\n",
        "instrument,ccy,tenor,zero rate,compounding\ndepo,USD,6M,4%,cont\nswap,USD,1Y,4%,cont\ndepo,USD,2Y,4%,cont\n",
        "tenor,date,rate,label\n6M,2027-07-04,4%,short end\n2Y,2029-01-04,4%,long end\n",
        "curve date,date,rate\n2027-01-04,2027-07-04,4%\n2027-01-04,2029-01-04,4%\n",
    ],
)
def test_one_curve_among_other_columns(price, curve):
    assert price("--vol 0.2 --repo c.csv", c=curve)["price"][0] == pytest.approx(CALL)


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("coupon", "5%"),
        ("compounding", "semi-annual"),
        ("day count", "ACT/360"),
        ("rate type", "par"),
        ("rate type", "money market"),
        ("type", "Swap"),
        ("instrument", "DEPO"),
        ("ticker", "USOSFR10"),
        ("units", "days"),
        ("spread", 25),
        ("as of", "2026-11-02"),
        ("date", "2026-11-02"),
    ],
)
def test_a_curve_on_other_terms_is_refused(price, header, cell):
    error = price("--vol 0.2 --repo c.csv", c=with_column("tenor,rate\n6M,4%\n2Y,4%\n", header, cell))
    assert f"--ignore '{header}'" in error


@pytest.mark.parametrize("rates", [(0.25, 0.3), (0.01, 0.15), (-0.1, -0.05)])
def test_low_rates_in_percent_are_not_taken_for_decimals(price, rates):
    curve = "tenor,rate\n1Y,{}\n5Y,{}\n".format(*rates)
    assert "--unit repo=percent" in price("--vol 0.2 --repo c.csv", c=curve)
    table = price("--vol 0.2 --repo c.csv --unit repo=percent", c=curve)
    assert table["price"][0] == pytest.approx(black(100 * np.exp(rates[0] / 100)))


def test_an_annual_rate_may_be_compounded_annually(price):
    assert "marked 'annual'" in price("--vol 0.2 --repo c.csv", c="tenor,zero rate (annual)\n1Y,4%\n")


@pytest.mark.parametrize("labels", ["10,25,50,75,90", "0.1,0.25,ATM,0.75,0.9", "5,10,25,35,50"])
def test_deltas_are_not_taken_for_strikes(price, labels):
    quotes, book = f"Vol by delta\nTenor,{labels}\n1Y{',0.2' * 5}\n", BOOK.replace("100", "50")
    assert "look like deltas" in price("--quotes q.csv --spot 50", book, q=quotes)
    assert price("--quotes q.csv --spot 50 --across strike", book, q=quotes)["price"][0] == pytest.approx(CALL / 2)


@pytest.mark.parametrize(
    ("quotes", "options", "message"),
    [
        (QUOTES, "--spot 5000", "far from a spot of 5000"),
        (QUOTES, "--spot 20", "far from a spot of 20"),
        (QUOTES, "--quotes book.csv", "--quotes takes one file"),
        (with_column(QUOTES, "underlying", "ABC"), "", "is the surface of ABC"),
        (with_column(QUOTES, "Symbol", "ABC"), "", "is the surface of ABC"),
        (with_column(QUOTES, "contract", "ABC280104C00100000"), "", "is the surface of ABC"),
        (with_column(QUOTES, "spot", 120), "", "gives a spot of 120"),
        (with_column(QUOTES, "date", "2026-11-02"), "", "one valuation date"),
        (with_column(QUOTES, "vol type", "Normal"), "", "not a Black-Scholes vol"),
        (with_column(QUOTES, "vol quote", "Daily"), "", "not a Black-Scholes vol"),
    ],
)
def test_quotes_for_something_else_are_refused(price, quotes, options, message):
    assert message in price(f"--quotes q.csv {options}", q=quotes)


@pytest.mark.parametrize("name", ["xyz", "^XYZ", "XYZ US Equity", "XYZW"])
def test_an_underlying_has_many_spellings(price, name):
    assert price("--quotes q.csv", q=with_column(QUOTES, "ticker", name))["price"][0] == pytest.approx(CALL)


def test_strikes_may_be_percentages_of_spot(price):
    table = price("--quotes q.csv --spot 5000 --across percent", BOOK.replace("100", "5000"), q=QUOTES)
    assert (table["price"][0], table["status"][0]) == (pytest.approx(50 * CALL), "OK")


@pytest.mark.parametrize(
    "quotes",
    ["underlying,expiry,strike,vol\nABC,1,100,0.5\nXYZ,1,100,0.2\n", "underlying,T,95,105\nABC,1,1,1\nXYZ,1,.2,.2\n"],
)
def test_where_reaches_each_file_that_has_the_column(unrendered, price, bench, quotes):
    curve = "tenor,rate\n1Y,4%\n"
    table = price("--quotes q.csv --repo c.csv --where underlying=xyz", BOOK + "ABC,put,9,1\n", q=quotes, c=curve)
    assert list(table["price"]) == pytest.approx([CALL])
    assert bench("surface q.csv --spot 100 --where underlying=ABC").code == 0
    for command in ("surface", "accuracy --quotes"):
        assert "has a column 'desk'" in bench(f"{command} q.csv --spot 100 --where underlying=XYZ --where desk=A").err


def test_a_row_well_beyond_the_quotes_says_so(price):
    near = ["100,1M", "100,2W", "100,32D", "122,1M", "78,1M", "500,0"]
    far = ["100,10Y", "100,2M", "100,1D", "130,1M", "70,1M"]
    book = "strike,expiry\n" + "\n".join(near + far)
    table = price("--quotes q.csv --kind put", book, q=QUOTES.replace("1Y", "1M"))
    assert list(table["status"]) == ["OK"] * len(near) + ["EXTRAPOLATED"] * len(far)
    assert table["price"][len(near)] == pytest.approx(black(100 * np.exp(0.4), -1, expiry=10))


def chain(forward, side_by_side):
    """Bids and asks around a flat 20% on this forward."""
    rows = [
        {"expiry": 1, "strike": strike, "type": kind, "iv": 0.2, "bid": mid - 0.05, "ask": mid + 0.05}
        for strike in (90, 100, 110)
        for kind, mid in (("call", black(forward, 1, strike)), ("put", black(forward, -1, strike)))
    ]
    frame = pd.DataFrame(rows)
    if side_by_side:
        calls, puts = (frame[frame["type"] == kind].reset_index() for kind in ("call", "put"))
        frame = pd.concat([calls[["expiry", "bid", "ask", "iv", "strike"]], puts[["bid", "ask", "iv"]]], axis=1)
    return frame.to_csv(index=False)


@pytest.mark.parametrize("side_by_side", [False, True])
@pytest.mark.parametrize("trade", ["call,100,1", "put,104,0.9"])
def test_rates_that_miss_the_files_own_forward_are_refused(price, side_by_side, trade):
    book, quotes = f"kind,strike,expiry\n{trade}\n", chain(100, side_by_side)
    assert "line 2 of the book would be marked off the market" in price("--quotes q.csv", book, q=quotes)
    for way_out in ("--dividend 4%", "--repo implied", "--ignore bid"):
        assert list(price(f"--quotes q.csv {way_out}", book, q=quotes)["status"]) == ["OK"]


def test_bids_and_asks_in_vol_are_no_prices(price):
    quotes = "expiry,strike,type,bid,ask,vol\n1,100,call,0.19,0.21,0.2\n"
    assert price("--quotes q.csv", q=quotes)["price"][0] == pytest.approx(CALL)
