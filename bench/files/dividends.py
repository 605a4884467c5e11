"""Cash dividends from a file of ex-dates and amounts."""

import dataclasses
import datetime
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench.files import headers
from bench.files.numbers import CURRENCY, blank, looks_numeric, numbers
from bench.files.selection import some_of
from bench.files.source import Column, Mask, Reading
from bench.files.tables import Table, read_shared_table
from bench.files.times import DAYS_PER_YEAR, dates, share_date_order, years
from bench.files.underlyings import matches_of, underlyings
from pricing import Dividends
from pricing.kernels.rows import Floats

_DIVIDEND = "dividend dividends div dvd distribution"
EX_DATE = " ".join(
    [
        headers.joined("ex exeff exdividend exdiv exdvd exdistribution dividendex divex dvdex", "date dates dt day"),
        "ex exdividend exdiv exoreffdate",
    ]
)
NAMES = {
    "ex_date": (EX_DATE, "effectivedate effdate", "time times years t tenor days", "date dates datetime timestamp"),
    "amount": (
        f"amount amt cashamount grossamount cashdividend dps {headers.joined(_DIVIDEND, 'amount amt pershare')}",
        f"{_DIVIDEND} amounts amountpershare cash divcash grossdividend",
        "value",
    ),
}
NONE = "none"  # in place of a file, for a share that pays nothing

_TYPE = r"\b(type|kind|action|event|status|category)$"
_NOT_CASH = r"split|\bstock(?! ?/? ?cash)|bonus|scrip|spin|rights|in specie|merger|consolidat|\d ?(?::|/|for) ?\d"
_NOT_PAID = r"cancel|omit|discontinu|suspend|delete|withdrawn"
_SIGNS = {"€": "EUR", "£": "GBP", "R": "ZAR"}
_SHARED_SIGNS = {"$": r"\w\wD|MXN|BRL|CLP", "¥": "JPY|CN[YH]"}
_USUAL_INTERVALS = np.array([1 / 12, 1 / 4, 1 / 2, 1])
_DRIFT = 0.1  # of an interval, by which ex-dates move from year to year
_RECENT = 4  # intervals


class Schedule(NamedTuple):
    dividends: Dividends
    origin: str  # in words
    currency: str | None = None
    runs_out: float = np.inf  # in years: by when a share that keeps its habit has paid one that is not listed


def schedule_of(given: Any, reading: Reading, tickers: Collection[str] = (), is_shared: bool = False) -> Schedule:
    """From an option. `tickers` are the underlying's names, and a file that `is_shared` with others must list it."""
    if isinstance(given, Dividends):
        return Schedule(given, f"{len(given.times):,} given")
    if isinstance(given, str) and given.lower() == NONE:
        return Schedule(Dividends(times=[], amounts=[]), NONE)
    if not (isinstance(given, str | Path) and Path(given).is_file()):
        hint = "; a yield is given as --dividend" * looks_numeric(str(given))
        raise ValueError(f"--dividends: {str(given)!r} is not a file of ex-dates and amounts{hint}")
    return schedule_in(Path(given), reading.for_side_file("dividend_time"), tickers, is_shared)


def schedule_in(path: Path, reading: Reading, tickers: Collection[str] = (), is_shared: bool = False) -> Schedule:
    """Those that go ex after the valuation date."""
    table = read_shared_table(path, "dividends", lambda row: headers.fit(row, NAMES, NAMES, reading), reading)
    share_date_order(
        table, [i for i in table.heeded() if re.search("date|pay|record|decl|ex", table.headers[i].lower())]
    )
    table = _of_the_underlying(table, tickers, is_shared)
    when, cash = _columns(table)
    types = [table.column(i) for i in table.heeded() if re.search(_TYPE, headers.words(table.headers[i]))]
    said = sum((column.names + " " for column in types), pd.Series("", table.cells.index, dtype="str"))
    is_other = (said + cash.names).str.contains(_NOT_CASH).to_numpy(bool)
    is_off = said.str.contains(_NOT_PAID).to_numpy(bool)
    times, has_split = _times(when), _splits(table)
    is_cash, amounts = ~is_other & ~is_off, np.zeros(len(times))
    amounts[is_cash] = _amounts(cash.where(is_cash), times[is_cash] > 0)
    when.reject(blank(when) & (amounts > 0), "gives no value")
    cash.reject(np.isnan(amounts) & blank(cash) & (times > 0) & ~has_split, "gives no value")
    table.source.raise_faults()
    due, splits = (times > 0) & (amounts > 0), (is_other | has_split) & ~is_off & (times > 0)
    when.reject(
        splits & (times <= times[due].max(initial=0)),
        "is the date of a split, or a payout that is not cash, so later amounts may be for other shares. "
        "Give them for each of today's shares, and remove this row",
    )
    _refuse_repeats(when.where(due), pd.DataFrame({"time": times, "type": said})[due])
    table.source.raise_faults()
    past = (times <= 0) & (amounts > 0)
    if past.any() and not np.any(due | (is_cash & (times > 0) & ~has_split)):
        raise ValueError(
            f"{path.name} has only past dividends{f' of {min(tickers)}' if tickers else ''}: the last went ex at "
            f"{when.text[past].iloc[times[past].argmax()]}. Add those that you expect; or if none is due, add a later "
            "ex-date with an amount of 0"
        )
    try:
        dividends = Dividends(times=times[due], amounts=amounts[due])
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None
    origin = f"{path.name}: {due.sum():,} ahead, by column {when.name}"
    origin += f", and none after {when.text[due].iloc[times[due].argmax()]}" if due.any() else ""
    origin += f"; {past.sum():,} past" * bool(past.any())
    is_closed = np.any(is_cash & (amounts == 0) & ~blank(cash) & ~has_split & ~(times <= times[due].max(initial=0)))
    return Schedule(
        dividends, origin, _currency(table, cash, due), np.inf if is_closed else _run_out(times[due | past])
    )


def _run_out(paid: Floats) -> float:
    """By the longest recent interval, as a special dividend splits one, and an interim and a final are uneven."""
    intervals = np.diff(np.unique(paid))[-_RECENT:]
    intervals = intervals[intervals < 1 + _DRIFT]
    if len(intervals) > 1 or np.isclose(intervals[:, None], _USUAL_INTERVALS, rtol=_DRIFT).any():
        return float(paid.max() + (1 + _DRIFT) * intervals.max())
    return np.inf


def check_size(schedule: Schedule, spot: Any) -> None:
    paid = schedule.dividends.amounts[schedule.dividends.times <= 1].sum()
    if spot is not None and paid >= np.min(spot):
        raise ValueError(
            f"--dividends: those of the next year come to {paid:g}, which is not below the spot of {np.min(spot):g}. "
            "Give them for one share, and in the currency and unit of spot"
        )


def is_one_currency(first: str, second: str) -> bool:
    pairs = ((first, second), (second, first))
    return first == second or any(re.fullmatch(_SHARED_SIGNS.get(sign, ""), code) for sign, code in pairs)


def _of_the_underlying(table: Table, tickers: Collection[str], is_shared: bool) -> Table:
    (column, listed), name = underlyings(table), table.source.name
    if column is None or not listed:
        if is_shared:
            raise ValueError(
                f"{name} does not say whose dividends it has, and the book has several underlyings. Add a column "
                "'underlying' to it, or name a file for each in a column 'dividends' of --markets"
            )
        return table
    if not tickers:
        if len(listed) > 1:
            raise ValueError(
                f"{name}: column {column.name} names several underlyings ({some_of(sorted(listed))}). "
                f"Pick one with --where {column.name}=NAME"
            )
        return table
    column.reject(blank(column) & (len(listed) > 1), "gives no value")
    codes, _, places = matches_of(table, pd.Series(sorted(tickers), dtype="str"))
    if not any(places):
        raise ValueError(
            f"{name}: column {column.name} names {some_of(sorted(listed))}, and not {min(tickers)}. If that pays no "
            f"cash, give it a row with an amount of 0; {column.if_harmless}"
        )
    return table.where(np.array(list(map(bool, places)))[codes] | blank(column))


def _columns(table: Table) -> tuple[Column, Column]:
    name, said = table.source.name, " ".join(map(headers.words, table.headers))
    if not table.positions("ex_date", NAMES) and re.search("pay|record|decl|announ", said):
        raise ValueError(
            f"{name} has no ex-dates, which are when spot drops: it has {table.listed()}. Add them, or name their "
            "column with --column ex_date=NAME"
        )
    if not table.positions("amount", NAMES) and re.search(r"yield|\byld\b", said):
        raise ValueError(f"{name} has yields, and no cash amounts: it has {table.listed()}. Give yields as --dividend")
    return table.need("ex_date", NAMES), table.need("amount", NAMES)


def _times(column: Column) -> Floats:
    """A share goes ex as its day begins, whatever hour and zone the file gives."""
    reading, source = column.source.reading, column.source
    source.reading = dataclasses.replace(reading, time=None)
    times, now = years(column), reading.time or datetime.time()
    gone = (now.hour + now.minute / 60 + now.second / 3600) / 24 / DAYS_PER_YEAR
    return times - gone * ~np.isnat(dates(column.on_trial())) if gone else times


def _amounts(column: Column, is_ahead: Mask) -> Floats:
    """A past amount only shows that the share pays, so it may be written in any way."""
    if column.text.str.contains("(?i) dividend$").any():  # as Yahoo's page has it
        column = Column(column.header, column.text.str.replace("(?i) +dividend$", "", regex=True), column.source)
    ahead = column.where(is_ahead)
    is_yield = ahead.text.str.endswith("%").to_numpy(bool)
    ahead.reject(is_yield, "is a yield, and not cash; give the amount for each share, or the yield as --dividend")
    amounts = np.nan_to_num(numbers(column.on_trial()), nan=1.0) * ~blank(column)
    amounts[np.flatnonzero(is_ahead)[~is_yield]] = numbers(ahead.where(~is_yield))
    column.reject(is_ahead & (amounts < 0), "is below 0")
    return amounts


def _splits(table: Table) -> Mask:
    """The rows that have one in a column of its own."""
    found = np.zeros(len(table.cells), bool)
    for column in map(table.column, table.heeded()):
        if re.fullmatch(r"(stock )?splits?( (ratio|factor|coefficient))?", headers.words(column.header)):
            found |= ~blank(column) & ~np.isin(numbers(column.on_trial()), (0, 1))
    return found


def _refuse_repeats(when: Column, rows: pd.DataFrame) -> None:
    """A regular and a special dividend may share a day, if a column tells them apart."""
    when.reject(
        rows.duplicated().to_numpy(),
        "is the ex-date of an earlier row too; remove one, or add them up if both are paid",
    )


def _currency(table: Table, cash: Column, due: Mask) -> str | None:
    found = [*cash.text[due].str.extract(f"({CURRENCY})", expand=False).dropna()]
    found += re.findall(r"[(\[]([A-Z]{3}|[$€£¥])[)\]]", cash.header)
    for column in (table.column(i).where(due) for i in table.heeded()):
        if re.search(headers.CURRENCY, headers.words(column.header)):
            found += [*column.text[~blank(column)].replace({"GBp": "GBX", "ZAc": "ZAC"}).str.upper()]
    codes = sorted({_SIGNS.get(code, code) for code in found}, key=lambda code: (-len(code), code))
    if not all(is_one_currency(codes[0], code) for code in codes):
        raise ValueError(
            f"{table.source.name} has amounts in several currencies ({some_of(codes)}); give all in that of spot"
        )
    return codes[0] if codes else None
