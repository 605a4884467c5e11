"""Every quote in a file, as it stands. A sheet knows no forward, and drops no side."""

import datetime
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bench.files import headers, quote_layouts
from bench.files.conventions import OF_VOLS
from bench.files.numbers import LARGEST_BARE_VOL, blank, fractions, numbers
from bench.files.source import Reading
from bench.files.tables import Table, read_table
from bench.files.times import with_valuation_date
from bench.files.underlyings import are_one, underlyings

SMALLEST_VOL = 0.001  # feeds write 0, -1 or 0.00001 where they found no vol
_FARTHEST_STRIKE = 1.5  # some strike lies within this factor of spot
_LARGEST_SPOT_MOVE = 0.05  # between the file's spot and the user's


@dataclass(frozen=True, kw_only=True, eq=False)
class Sheet:
    """`rows` has `line`; `expiry`, in years; `strike`; `sign`, 0 if unsaid; `root`; `bid` and `ask`, as prices; the
    vendor's decimal `vol`, NaN if junk; and `reason`, which is empty unless no market could use the row."""

    name: str
    layout: str
    spot: float | None  # None only for a chain of prices
    date: datetime.date | None
    underlyings: set[str]  # the ticker, if the file gives it
    exercise: str  # "american", "european", or empty if the file does not say
    rows: pd.DataFrame


def sheet_in(path: Path, spot: float | None, reading: Reading) -> Sheet:
    """Spot and date may come from the file."""
    table = read_table(path, lambda row: quote_layouts.judge(row, reading), reading)
    table.source.reading = with_valuation_date(table, quote_layouts.dated_names(table))
    tickers = _one_underlying(table)
    _refuse_other_vols(table)
    spot, date = _spot(table, spot), table.source.reading.date
    layout, strips = quote_layouts.strips(table, spot)
    table.source.raise_faults()
    rows = pd.concat([_rows(strip, spot) for strip in strips], ignore_index=True)
    table.source.raise_faults()
    known = rows[rows["vol"] > 0]
    if any((scale * known["vol"]).between(known["bid"], known["ask"]).mean() > 0.5 for scale in (1, 100)):
        rows[["bid", "ask"]] = np.nan  # some files bid and ask in vol
    has_price = (rows["ask"] > 0) & (rows["sign"] != 0)
    reasons = {
        "it has no vol": rows["vol"].isna() & ~has_price,
        "it has expired": rows["expiry"] <= 0,
        f"its vol is below {SMALLEST_VOL:.1%}, a feed's sign for none": (rows["vol"] < SMALLEST_VOL) & ~has_price,
    }
    rows["reason"] = np.select(list(reasons.values()), list(reasons), "")
    rows["vol"] = rows["vol"].where(rows["vol"] >= SMALLEST_VOL)
    strikes = rows["strike"][rows["reason"] == ""]
    if reading.across is None and (
        spot <= strikes.min() / _FARTHEST_STRIKE or spot >= strikes.max() * _FARTHEST_STRIKE
    ):
        raise ValueError(
            f"{path.name}: strikes from {strikes.min():g} to {strikes.max():g} are far from a spot of "
            f"{spot:g}. Check --spot; or say what they are, with --across percent, moneyness or strike"
        )
    return Sheet(name=path.name, layout=layout, spot=spot, date=date, underlyings=tickers, exercise="", rows=rows)


def _rows(strip: quote_layouts.Strip, spot: float) -> pd.DataFrame:
    vols, junk = np.full(len(strip.expiry), np.nan), (strip.sign * (spot - strip.strike) > 0) | (strip.expiry <= 0)
    vols[~junk] = fractions(strip.vols.where(~junk), "vol", LARGEST_BARE_VOL)
    vols[junk] = fractions(strip.vols.where(junk).on_trial(), "vol", LARGEST_BARE_VOL)
    terms = {"line": strip.vols.cells.index, "expiry": strip.expiry, "strike": strip.strike, "sign": strip.sign}
    return pd.DataFrame(terms | {"root": "", "bid": strip.bid, "ask": strip.ask, "vol": vols})


def _one_underlying(table: Table) -> set[str]:
    column, tickers = underlyings(table)
    if column and not are_one(tickers):
        raise ValueError(
            f"{table.source.name}: column {column.name} names several underlyings, and a surface is for one. "
            f"Pick it with --where {column.name}=NAME; {column.if_harmless}"
        )
    return tickers


def _refuse_other_vols(table: Table) -> None:
    for column in map(table.column, table.heeded()):
        words, cells = headers.words(column.header), column.text.str.lower()
        if re.search(f"type|model|convention|unit|basis|{OF_VOLS.words}", words):
            other = cells.str.match("normal|bachelier|shifted|local|variance|bps?$")
            if re.search(OF_VOLS.words, words):
                other |= ~cells.str.fullmatch(f"(?:{OF_VOLS.usual}|bid|ask)?")
            column.reject(other, f"is not a Black-Scholes vol; pick other rows with --where, or {column.if_harmless}")


def _spot(table: Table, given: float | None) -> float:
    name, names = table.source.name, quote_layouts.NAMES
    if given is not None:
        for column in map(table.column, table.positions("spot", names)):
            stated = numbers(column.on_trial())
            if (stated > 0).any() and abs((median := np.median(stated[stated > 0])) / given - 1) > _LARGEST_SPOT_MOVE:
                raise ValueError(
                    f"{name}: column {column.name} gives a spot of {median:g}, not {given:g}, so the quotes seem to be "
                    f"of another day or underlying. Check the spot; {column.if_harmless}"
                )
        return given
    found = table.find("spot", names)
    spots = np.unique(numbers(found.where(~blank(found)))) if found else np.empty(0)
    table.source.raise_faults()
    if len(spots) != 1 or spots[0] <= 0:
        raise ValueError(f"{name} has no column that holds one spot, so --spot must give it")
    return spots.item()
