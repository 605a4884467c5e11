"""What holds for a whole file of quotes: its day, spot, underlying and exercise."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bench.files import headers, quote_layouts
from bench.files.contracts import settle_date_order
from bench.files.numbers import numbers
from bench.files.quote_layouts import NAMES
from bench.files.tables import Table
from bench.files.times import dates, on_one_day, share_date_order
from bench.files.titles import Titles, days_in
from bench.files.underlyings import are_one, underlyings

_FARTHEST_STRIKE = 1.5  # some strike lies within this factor of spot
_LARGEST_SPOT_MOVE = 0.05  # between the file's spot and the user's
_WIDEST_SPOTS = 1.25  # a chain's rows may be snapped at different times, or give their own futures
_LONGEST_WEEKEND = 4  # days from the close to a download
_IGNORE_TITLE = "if the title does not matter, say --ignore title"


def on_its_day(table: Table, titles: Titles, symbols: list[int]) -> Table:
    """A column's date comes before a title's, which may be that of the download."""
    if table.cells.empty:
        raise ValueError(f"{table.source.name} has no rows under its header")
    names = quote_layouts.dated_names(table, bool(symbols))
    share_date_order(table, [*table.positions("expiry", names), *table.positions("date", names)])
    for expiry in table.positions("expiry", names)[:1] if symbols and not table.source.date_order else ():
        settle_date_order(table, symbols[0], expiry)
    table = on_one_day(table, names)
    source, today = table.source, table.source.reading.date
    if today is None and len(titles.days) == 1:
        source.reading = replace(source.reading, date=titles.days[0])
    is_stale = today and titles.days and all(abs((day - today).days) > _LONGEST_WEEKEND for day in titles.days)
    if is_stale and not table.positions("date", names):
        source.fault(f"it is dated {titles.days[0]}, and not {today}. Change --date; or {_IGNORE_TITLE}")
    return table


def spot_of(table: Table, given: float | None, in_title: float | None, is_grid: bool) -> float | None:
    """The user's, which the file must not contradict; or else a column's, or a title's."""
    positions = table.positions("spot", NAMES)[:1]
    for when in () if positions else ("", "1545", "eod"):
        sides = [table.positions("spot", {"spot": (f"underlying{side}{when}",)}) for side in ("bid", "ask")]
        positions = positions or ([sides[0][0], sides[1][0]] if all(sides) else [])
    columns = [table.column(i) if given is None else table.column(i).on_trial() for i in positions]
    if given is None:
        table.find("spot", NAMES)  # which refuses two that differ
    spots = np.mean([numbers(column) for column in columns], axis=0) if columns else np.empty(0)
    spots = spots[spots > 0]
    stated = np.median(spots).item() if spots.size else in_title
    if given is None:
        is_chain = not is_grid and any(table.positions(field, NAMES) for field in ("bid", "call_bid", "premium"))
        return None if spots.size and spots.max() > spots.min() * (_WIDEST_SPOTS if is_chain else 1) else stated
    if stated and abs(stated / given - 1) > _LARGEST_SPOT_MOVE:
        place, way_out = (
            (f"column {columns[0].name}", columns[0].if_harmless) if spots.size else ("its title", _IGNORE_TITLE)
        )
        raise ValueError(
            f"{table.source.name}: {place} gives a spot of {stated:g}, not {given:g}, so the quotes seem to be "
            f"of another day or underlying. Check the spot; {way_out}"
        )
    return given


def ask_for_spot(table: Table, unless: str = "") -> None:
    table.source.fault(f"it has no column that holds one spot, so --spot must give it{unless}", "--spot")


def one_underlying(table: Table) -> set[str]:
    column, tickers = underlyings(table)
    if column and not are_one(tickers):
        raise ValueError(
            f"{table.source.name}: column {column.name} names several underlyings, and a surface is for one. "
            f"Pick it with --where {column.name}=NAME; {column.if_harmless}"
        )
    return tickers


def exercise_of(table: Table) -> str:
    said = [
        cell.lower() for row in table.titles for cell in row if re.search(r"(?i)\b(exercise|style)\b", " ".join(row))
    ]
    for column in map(table.column, table.heeded()):
        if re.search(r"exercise(?! price)|style|^(opt\w* )?typ?e?$", words := headers.words(column.header)):
            codes = {"ca": "american", "pa": "american"} | (
                {} if "typ" in words else {"a": "american", "e": "european"}
            )
            said += [codes.get(cell.lower(), cell.lower()) for cell in column.text.unique()]
    return next((style for style in ("american", "european") if any(style in cell for cell in said)), "")


def likely_options(table: Table) -> dict[str, str]:
    """Values to offer for the missing options. They are only likely, so the user has the last word."""
    likely, source = {}, table.source
    for position in table.positions("date", {"date": ("lasttradedate lasttradetime lasttrade",)})[:1]:
        days = dates(trial := table.column(position).on_trial())
        if source.wants("--date") and not (np.isnat(days).all() or trial.source.wants("--date-order")):
            likely["--date"] = str(days[~np.isnat(days)].max())
            source.fault(f"its latest trade was on {likely['--date']}, which may be the day of the quotes")
    if source.wants("--expiry") and len(days_named := days_in(source.name)) == 1 and "chain" in source.name.lower():
        likely["--expiry"] = str(days_named[0])
        source.fault(f"its name has the date {days_named[0]}, which may be the expiry")
    return likely


def check_near(name: str, strikes: pd.Series, spot: float) -> None:
    if spot <= strikes.min() / _FARTHEST_STRIKE or spot >= strikes.max() * _FARTHEST_STRIKE:
        raise ValueError(
            f"{name}: strikes from {strikes.min():g} to {strikes.max():g} are far from a spot of "
            f"{spot:g}. Check --spot; or say what they are, with --across percent, moneyness or strike"
        )
