"""What a file of quotes says outside its columns: in the titles above them, and in lines that head each block."""

import datetime
import re
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from bench.files.numbers import looks_numeric, numbers
from bench.files.source import Column, as_text, one_line
from bench.files.tables import TOTAL, Table
from bench.files.times import date_of

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = re.compile(
    rf"(?i)(?<![\d.])(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.](?:20)?\d\d"
    rf"|\d\d?[ -]?{_MONTH}[ ,-]{{0,2}}'?(?:20)?\d\d"
    rf"|{_MONTH} \d\d?(?:st|nd|rd|th)?(?:,? 20| ?')\d\d)(?![\d:])"
)
_SPOT = (
    r"(?i)(?:last(?: price| sale)?|spot(?: price| ref\w*)?|(?:underlying|stock|index) (?:price|last|value|level)"
    r"|underlying(?: index| stock)?(?=\s*:))\s*[:=]?\s*(?:[A-Z]+ )?(?=[^A-Z]*$| as o[fn])"
)
_DATED = (
    r"(?i)(?:^(?:(?:valuation|quote|pricing|trade|business) )?date|\bas (?:of|at|on)|quotes? for \S+ on)"
    r"\W*(?:\w+day\W*)?$"
)
_TICKER = r"^[$^]?([A-Z][A-Z.]{0,6}) \(.*\)$|quotes? for [$^]?([A-Z][A-Z.]{0,6}) on "
_SIDE = r"(?i)\b(call|put)s?\b"
_DAYS_LEFT = r"(?i)\((\d{1,4}) ?(?:d|dte|days?)?\)"
_COUNTS_DAYS = r"(?i)\(\d{1,4} ?(?:d|dte|days?)\)"  # unlike (12), which may be a negative number
_EXPIRES = r"(?i)\bexp(ir|\b)"
_LONGEST_LINE = 200


class Titles(NamedTuple):
    spot: float | None = None
    days: tuple[datetime.date, ...] = ()  # the date; two, if it could be day first or month first
    ticker: str | None = None
    left_side: str | None = None  # of a row that heads both calls and puts


def titles_of(table: Table) -> Titles:
    """Only what is labelled counts: a bare number or date may be anything."""
    reading, rows = table.source.reading, table.titles
    if "title" in reading.ignore:
        reading.matched.add("title")
        rows = []
    named = ((re.search(_TICKER, row[0]), any(map(looks_numeric, row[1:2]))) for row in rows)
    tickers = (found[1] or found[2] for found, has_price in named if found and (has_price or found[2]))
    sides = (
        [word.lower() for word in re.findall(_SIDE, " ".join(row))]
        for row in table.titles[-2:]
        if sum(map(bool, row)) > 1
    )
    spots = (numbers(table.column_of("title", [cell]).on_trial()).item() for cell in _spot_cells(rows))
    return Titles(
        spot=next((spot for spot in spots if spot > 0), None),
        days=next(_valuation_days(rows, reading.date_order), ()),
        ticker=next(tickers, None),
        left_side=next((words[0] for words in sides if len(set(words)) == 2), None),
    )


def _spot_cells(rows: list[list[str]]) -> Iterator[str]:
    """After a label in its own cell, beside it, or under it."""
    for row, below in zip(rows, [*rows[1:], []], strict=False):
        for i, cell in enumerate(row):
            if label := re.match(_SPOT, cell.split(" As o")[0]):
                rest = label.string[label.end() :]
                yield from filter(looks_numeric, [rest] if rest else [*row[i + 1 : i + 2], *below[i : i + 1]])
            elif i == 0 and re.match(_TICKER, cell):
                yield from filter(looks_numeric, row[1:2])


def _valuation_days(rows: list[list[str]], order: str | None) -> Iterator[tuple[datetime.date, ...]]:
    for row in rows:
        for i in range(len(row)):
            text = " ".join(row[i : i + 2])[:_LONGEST_LINE]  # a label's date may be beside it, or split at its comma
            text = f"{text} {' '.join(row[i + 2 : i + 3])}"
            for found in _DAY.finditer(text):
                before = text[: found.start()]
                if re.search(_DATED, before) or (not before and text[found.end() :].startswith(" @")):
                    yield days_in(found[0], "mdy" if " for " in before else order)


def days_in(text: str, order: str | None = None) -> tuple[datetime.date, ...]:
    """Each way to read the first date in a text."""
    found = _DAY.search(text)
    firsts = (True, False) if order is None else (order == "dmy",)
    days = (date_of(found[0].replace("'", " "), first) for first in firsts) if found else ()
    return tuple(dict.fromkeys(filter(None, days)))


class Blocks(NamedTuple):
    """For each row of quotes, what the lines above it say. A column is None if no line says it."""

    expiry: Column | None
    kind: Column | None
    root: pd.Series  # tells apart two blocks of one expiry
    today: datetime.date | None  # from a count of the days left

    def of(self, table: Table) -> "Blocks":
        """For the rows that are left."""
        kept = self.root.index.isin(table.cells.index)
        expiry, kind = (column.where(kept) if column else None for column in (self.expiry, self.kind))
        return Blocks(expiry, kind, self.root[kept], self.today)


def blocks_of(table: Table) -> tuple[Table, Blocks]:
    """Takes out totals, and lines such as "Puts" and "19-Mar-27 (74d); CSize 100", which head the rows below."""
    is_total = [bool(re.fullmatch(TOTAL, str(cell))) for cell in table.cells[0].iloc[-2:]]
    table = table.where(slice(-1)) if is_total == [False, True] else table
    lines = _lone_lines(table)
    lines = lines[lines.str.contains(_DAY) | lines.str.fullmatch(f"{_SIDE}(?: options)?:?")]
    table = table.where(~table.cells.index.isin(lines.index))
    lines = lines[lines.index < table.cells.index.max()]  # a footer heads nothing
    # The first block's line is above the header. A bare date there may be the day of the quotes.
    marks = [rf"^{_SIDE}(?: options)?(?::?$| for | -)", _DAYS_LEFT, _EXPIRES]
    marks += [f"^{_DAY.pattern}"] * bool(lines.str.contains(_DAY).any())
    pattern = re.compile("|".join(marks).replace("(?i)", ""), re.IGNORECASE)
    titles = [] if "title" in table.source.reading.ignore else table.titles
    above = [text for row in titles if pattern.search(text := " ".join(filter(None, row))[:_LONGEST_LINE])]
    lines = pd.concat([pd.Series(above, range(-len(above), 0), dtype=object), lines])
    said = pd.DataFrame(list(map(_said, lines)), lines.index, ["expiry", "kind", "root", "today"], dtype=object)
    said["root"] = (
        said["root"].where(said.groupby("expiry")["root"].transform("nunique") > 1, "").where(said["expiry"].notna())
    )
    by_row = said.ffill().reindex(table.cells.index, method="ffill").astype("str").fillna("")
    expiry, kind = (
        Column(f"the line above, for {name}", by_row[name], table.source) if said[name].notna().any() else None
        for name in ("expiry", "kind")
    )
    days = said["today"].dropna().unique()
    return table, Blocks(expiry, kind, by_row["root"], days[0] if len(days) == 1 else None)


def _lone_lines(table: Table) -> pd.Series:
    """The rows that hold one text, which may have a twin over a chain's other side, or split before its year."""
    text = pd.Series("", table.cells.index, dtype="str")
    for position in table.cells:
        cells = as_text(table.cells[position].loc[text.index]).str.replace("\xa0", " ")
        is_year = cells.str.match(r"20\d\d\b")
        is_year[is_year] = text[is_year].str.contains(rf"(?i){_MONTH} \d\d?$")
        is_twin = (cells == text) | (cells.str.contains(_COUNTS_DAYS) & text.str.contains(_COUNTS_DAYS))
        lone = (text == "") | (cells == "") | is_twin | is_year
        text = text.where(text != "", cells).where(~is_year, text + ", " + cells)[lone]
        if text.empty:
            break
    return text.str.slice(0, _LONGEST_LINE).astype(object).map(one_line).astype(object)


def _said(line: str) -> tuple[str | None, str | None, str, datetime.date | None]:
    expires = re.search(_EXPIRES, line)
    day = (expires and _DAY.search(line, expires.start())) or _DAY.search(line)
    if day and re.search(_DATED, line[: day.start()]):
        day = None
    sides, left = {side.lower() for side in re.findall(_SIDE, line)}, re.search(_DAYS_LEFT, line)
    days = days_in(day[0]) if day else ()
    today = days[0] - datetime.timedelta(int(left[1])) if left and len(days) == 1 else None
    rest = re.sub(f"{_SIDE}|{_DAYS_LEFT.removeprefix('(?i)')}", "", line[day.end() :] if day else "")
    expiry = str(days[0]) if len(days) == 1 else day[0] if day else None
    return expiry, sides.pop() if len(sides) == 1 else None, " ".join(rest.split()), today
