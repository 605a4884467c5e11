"""The headers of a file of quotes, which tell a grid from a chain."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bench.files import headers
from bench.files.numbers import looks_numeric
from bench.files.source import Column, Reading
from bench.files.tables import MAX_COLUMNS, Table
from bench.files.times import dates, is_tenor_or_date
from pricing.kernels.rows import Floats


def _sided(side: str, names: Sequence[str]) -> tuple[str, ...]:
    """Such as "call IV", "C_IV", "CE IV" and "IV call"."""
    words = (side, f"{side}s", side[0], f"{side[0]}e")
    return tuple(" ".join(f"{word}{name} {name}{word}" for name in tier.split() for word in words) for tier in names)


def _prices(*words: str) -> tuple[str, ...]:
    forms = ("{}", "{}price", "{}px", "px{}", "best{}", "best{}price", "{}1545", "{}eod", "closing{}", "close{}")
    return tuple(form.format(word) for form in (*forms, "lastquote{}") for word in words)


def _vols(side: str) -> tuple[str, ...]:
    names = f"{headers.VOL[0]} vol volatility"
    return (f"{headers.joined(side, names)} {headers.joined(names, side)} iv{side[0]}",)


_QUOTED = {
    "vol": (headers.VOL[0], "ivm markiv ivmid ivolmid impliedvolatility1545 impliedvolatilitymid", *headers.VOL[1:]),
    "bid": _prices("bid"),
    "ask": _prices("ask", "offer"),
    "bid_vol": _vols("bid"),
    "ask_vol": _vols("ask"),
    "premium": (
        "optionprice premium price",
        *_prices("mid", "mark", "settle", "settlement"),
        "settlepr sttlmpric midpoint",
        *_prices("close", "last"),
        "clspric ltp lastsale",
    ),
}
_SPOTS = "underlyingvalue underlyinglevel underlyingclose undprice undpx undrlygpric stockprice stkpx"
_ACTIVE_SPOTS = "activeunderlyingprice1545 activeunderlyingprice underlyingassetprice"
NAMES = {
    "expiry": (
        headers.EXPIRY[0],
        "expiredate expirdate expirydt expirationdt xprydt exp lasttradedateorcontractmonth",
        *headers.EXPIRY[1:],
    ),
    "strike": (f"{headers.STRIKE[0]} strikepr strkpric strikepx", *headers.STRIKE[1:]),
    "moneyness": ("moneyness ks strikespot relativestrike",),
    **_QUOTED,
    **{
        f"{side}_{field}": (*_sided(side, names), *[f"{side} {side}s"] * (field == "premium"))
        for side in ("call", "put")
        for field, names in _QUOTED.items()
    },
    "kind": (f"{headers.KIND[0]} optiontyp optntp optionright", *headers.KIND[1:]),
    "root": ("root optionroot rootsymbol tradingclass",),
    "underlying": headers.UNDERLYING,
    "spot": ("indexprice", headers.SPOT[0], _SPOTS, _ACTIVE_SPOTS, headers.SPOT[1]),
    "date": (*headers.VALUATION_DATE, "traddt"),
}


@dataclass(frozen=True)
class Strip:
    """One column of quotes, with what each is for. `sign` is 0 where the file does not say."""

    lines: pd.Index
    expiry: Floats
    strike: Floats
    sign: Floats
    vols: list[Column]  # none, one, or a bid and an ask
    bid: Floats | float = np.nan
    ask: Floats | float = np.nan
    root: Any = ""
    is_other: Any = False  # than an option


def scales(spot: float) -> dict[str, float]:
    """What turns each kind of label into a strike."""
    return {"strike": 1.0, "moneyness": spot, "percent": spot / 100}


def judge(row: Sequence[str], reading: Reading) -> headers.Fit:
    labels = across(row, reading)
    if labels:  # beats a row with one known name, and loses to one with two
        # A name for the expiries tells the header from a row of vols that starts with some label.
        evidence = len(labels) + MAX_COLUMNS * bool(headers.matches(row, "expiry", NAMES, reading))
        return headers.Fit(2 - 1 / evidence, True)
    fit = headers.fit(row, NAMES, ["expiry"], reading)
    return fit._replace(complete=fit.complete or fit.score >= 3)  # an option or the symbols may give the expiry


def dated_names(table: Table, has_symbols: bool) -> headers.Names:
    """A plain "date" is the day of the quotes, unless it may be their expiry. So is a timestamp of one day."""
    stamps = {"date": ("timestamp time datetime",)}
    days = [dates(table.column(i).on_trial()) for i in table.positions("date", stamps)[:1]]
    is_one_day = any(not np.isnat(day[0]) and (day == day[0]).all() for day in days)
    names = {**NAMES, "date": (*NAMES["date"], "date tradedate", *stamps["date"] * is_one_day)}
    expiry, date = (table.positions(field, names)[:1] for field in ("expiry", "date"))
    if table.positions("date", NAMES) or not (date and expiry):
        return names if has_symbols or table.source.reading.expiry else NAMES
    pairs = pd.DataFrame({position: table.column(position).text for position in expiry + date}).drop_duplicates()
    is_one_each = (pairs.nunique() == len(pairs)).all()
    return NAMES if is_one_each and (len(pairs) > 1 or across(table.headers, table.source.reading)) else names


def across(row: Sequence[str], reading: Reading) -> list[int]:
    """The positions of a wide table's labels, if this row is its header."""
    if len(row) < 3:
        return []
    aside = set_aside(row, reading)
    filled = [i for i, cell in enumerate(row) if cell.strip() and i not in aside]
    for is_label in (lambda cell: looks_numeric(cell) or cell.strip().upper() == "ATM", is_tenor_or_date):
        labels = list(itertools.takewhile(lambda i: is_label(row[i]), reversed(filled)))[::-1]  # noqa: B023
        if len(labels) >= 2:
            is_data = any(looks_numeric(row[i]) or is_tenor_or_date(row[i]) for i in filled[: -len(labels)])
            return [] if is_data or labels[0] == 0 else labels
    return []


def set_aside(row: Sequence[str], reading: Reading) -> set[int]:
    """A wide table's columns that the user has ignored, or that serve only to pick its rows."""
    picking = {i for name in reading.where for i in headers.named(row, name, by_number=False)}
    return headers.ignored(row, reading) | (picking - set(headers.matches(row, "expiry", NAMES, reading)))
