"""Which underlyings a file is about."""

import pandas as pd

from bench.files import headers
from bench.files.numbers import blank, looks_numeric
from bench.files.source import Column
from bench.files.tables import Table

_NAMES = {"underlying": headers.UNDERLYING}
_SYMBOLS = ("symbol", "root", "stock", "index", "asset")
_OCC = r"^(?:O:|\.)?([A-Z]+)[0-9]? *[0-9]{6}[CP][0-9]{8}$"


def underlyings(table: Table) -> tuple[Column | None, set[str]]:
    """The column that names them, and their tickers: SPX for ^SPX, "SPX Index" and SPXW270319C05000000 alike."""
    named = table.find("underlying", _NAMES)
    for column in [named] if named else map(table.column, table.heeded()):
        if column.cells.dtype.kind in "fiubM":
            continue
        top = column.where(slice(20))
        is_named = column is named or headers.key(column.header) in _SYMBOLS
        if (is_named and not any(map(looks_numeric, top.text))) or top.text.str.match(_OCC).any():
            names = pd.Series(column.where(~blank(column)).names.unique(), dtype="str").str.upper()
            # A symbol may go on to spell out its contract.
            tail = r"[ :].*" if column is named else r"[ :].*|[-_]?[0-9]{2}[A-Z0-9]{4}.*|-.*"
            tickers = names.str.replace(_OCC, r"\1", regex=True).str.replace(rf"^[\^.$]|{tail}", "", regex=True)
            if column is not named:  # what still holds a strike or a date is in no form that we know
                tickers = tickers[~tickers.str.contains("[A-Z][0-9]{3}|[0-9][CP]")]
            return column, _without_weeklies(set(tickers))
    return None, set()


def are_one(tickers: set[str]) -> bool:
    return len(_without_weeklies(tickers)) <= 1


def _without_weeklies(tickers: set[str]) -> set[str]:
    return tickers - {ticker + letter for ticker in tickers for letter in "WP"}
