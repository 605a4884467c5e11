"""Which underlyings a file is about."""

import numpy as np
import pandas as pd

from bench.files import headers
from bench.files.contracts import contracts_in, symbol_columns
from bench.files.numbers import blank, looks_numeric
from bench.files.source import Column, as_names
from bench.files.tables import Table

_NAMES = {"underlying": headers.UNDERLYING}
_SYMBOLS = ("symbol", "root", "stock", "index", "asset", "tckrsymb")
_OTHER_ROOTS = ("W", "P", "PM", "Q")  # weeklies, and those that settle at the close
VARIANT = r"([A-Z]{2})(?:[0-9]|-\w+)$"  # a root adjusted for a split or merger, or quoted by one exchange


def underlyings(table: Table) -> tuple[Column | None, set[str]]:
    """The column that names them, and their tickers: SPX for ^SPX, "SPX Index" and SPXW270319C05000000 alike."""
    column, found = tickers_by_row(table)
    return column, _without_weeklies(set(found.unique()) - {""})


def tickers_by_row(table: Table) -> tuple[Column | None, pd.Series]:
    """Empty where a row names none."""
    symbols, named = symbol_columns(table), table.positions("underlying", _NAMES)
    if named and named[0] not in symbols:
        table.find("underlying", _NAMES)  # which refuses two that differ
    for position in named[:1] or table.heeded():
        column = table.column(position)
        if column.cells.dtype.kind in "fiubM":
            continue
        is_named = named or headers.key(column.header) in _SYMBOLS
        if position in symbols or (is_named and not any(map(looks_numeric, column.text.head(20)))):
            found = tickers(column.text.mask(blank(column), ""), may_be_contracts=not named)
            if position in symbols:
                roots = contracts_in(column).terms["root"].str.replace(VARIANT, r"\1", regex=True)
                found = roots.where((roots != "") | (not is_named), found)
            return column, found
    return None, pd.Series("", table.cells.index, dtype="str")


def tickers(names: pd.Series, may_be_contracts: bool = False) -> pd.Series:
    tail = r"[ :].*" + r"|[-_]?[0-9]{2}[A-Z0-9]{4}.*|-.*" * may_be_contracts
    found = as_names(names).str.upper().str.replace(rf"^[\^.$]|{tail}", "", regex=True)
    # What still holds a strike or a date is in no form that we know.
    return found.mask(found.str.contains("[A-Z][0-9]{3}|[0-9][CP]") & may_be_contracts, "")


def are_one(tickers: set[str]) -> bool:
    return len(_without_weeklies(tickers)) <= 1


def roots_of(ticker: str) -> list[str]:
    return [ticker, *(ticker + letters for letters in _OTHER_ROOTS)]


def of_one_underlying(table: Table) -> Table:
    """A file that serves several of a book's underlyings gives each its own rows."""
    if (wanted := table.source.reading.underlying) is None:
        return table
    column, found = tickers_by_row(table)
    if column is None or are_one(set(found.unique()) - {""}):
        return table
    ticker = tickers(pd.Series([wanted], dtype="str")).item()
    chosen = (column.names == as_names(pd.Series([wanted], dtype="str")).item()).to_numpy()
    if not chosen.any():  # SPXW is a root of SPX, but SNAP beside SNA is another share
        is_root = column.cells.name in symbol_columns(table) or headers.key(column.header) == "root"
        chosen = found.isin(roots_of(ticker) if is_root else [ticker]).to_numpy()
    if not np.any(chosen):
        raise ValueError(f"{table.source.name}: column {column.name} names several underlyings, and not {wanted}")
    return table.where(chosen)


def _without_weeklies(tickers: set[str]) -> set[str]:
    return tickers - {root for ticker in tickers for root in roots_of(ticker)[1:]}
