"""Ways in which a column that nothing reads can be shown to add nothing to its book."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from bench.files import headers
from bench.files.book_cells import BookCells
from bench.files.book_columns import INPUTS, NAMES
from bench.files.numbers import numbers
from bench.files.source import Column
from bench.files.times import DAYS_PER_YEAR, dates, years
from pricing import Curve

_SETTLEMENT = 7 / DAYS_PER_YEAR  # the usual lag, over a long weekend
_ROUNDING = 1e-3

Check = Callable[[BookCells, Column], Any]  # whether a column's filled cells change nothing, each or all


def reads(pattern: str) -> Check:
    return lambda _, column: column.text.str.lower().str.fullmatch(pattern).to_numpy()


def either(*checks: Check) -> Check:
    return lambda book, column: any(np.all(check(book, column)) for check in checks)


def both(*checks: Check) -> Check:
    return lambda book, column: all(np.all(check(book, column)) for check in checks)


def _at(book: BookCells, field: str, column: Column) -> Any:
    """What the book has for a field, in the rows that the column holds."""
    values: Any = book.values.get(field)
    if np.ndim(values):
        return np.asarray(values)[book.table.cells.index.get_indexer(column.cells.index)]
    return np.nan if values is None or isinstance(values, Curve) else values


def repeats(*fields: str) -> Check:
    def check(book: BookCells, column: Column) -> bool:
        read = ((INPUTS[field].parse(column), _at(book, field, column)) for field in fields)
        return any(np.isclose(theirs, ours, rtol=_ROUNDING, atol=0).all() for theirs, ours in read)

    return check


def has_no_option(*fields: str) -> Check:
    return lambda book, _: not book.left_to_market.union(book.options) >= set(fields)


def header_has(pattern: str) -> Check:
    return lambda _, column: bool(re.search(pattern, headers.words(column.header)))


def has_no(field: str) -> Check:
    return lambda book, column: np.isnan(_at(book, field, column))


def has_column(field: str) -> Check:
    return lambda book, _: book.origins.get(field, "").startswith("column")


def flags_the_same(field: str, plus: str, minus: str) -> Check:
    """For a column such as "is put", or of signs. Other words are no flag, and pass beside a proper column."""

    def check(book: BookCells, column: Column) -> Any:
        yes, no = (reads(words)(book, column) for words in (r"y(es)?|t(rue)?|\+?1(\.0)?", r"no?|f(alse)?|(0|-1)(\.0)?"))
        if not (yes | no).all():
            return either(repeats(field), has_column(field))(book, column)
        means_minus = header_has(minus)(book, column) and not header_has(plus)(book, column)
        return (yes != means_minus) == (_at(book, field, column) > 0)

    return check


def is_a_chains(book: BookCells, column: Column) -> bool:
    """Beside bids, a volume is the market's."""
    return headers.key(column.header) == "volume" and bool(
        {"bid", "openinterest"} & set(map(headers.key, book.table.headers))
    )


def holds_words(_: BookCells, column: Column) -> bool:
    return bool(column.text.str.fullmatch(r"\D*").all())


def follows_from_quantity(book: BookCells, column: Column) -> bool:
    """In contracts, options, or money at the spot or the strike."""
    size, contracts = numbers(column), _at(book, "quantity", column)
    options = np.abs(contracts) * _at(book, "multiplier", column)
    units = [np.abs(contracts), options]
    if "quantity" in book.origins and re.search("notional|nominal|ntl|amount|amt", headers.words(column.header)):
        units += [options * _at(book, field, column) for field in ("spot", "strike")]
    agrees = any(np.isclose(np.abs(size), unit, rtol=10 * _ROUNDING, atol=0).all() for unit in units)
    return agrees and not np.any((size < 0) & (_at(book, "side", column) > 0))


def is_the_expiry(book: BookCells, column: Column) -> Any:
    """To a day or so, since systems count the ends differently."""
    given, expiry = years(column), _at(book, "expiry", column)
    near = [np.abs(time - expiry) <= 1.5 / DAYS_PER_YEAR + 0.02 * expiry for time in (given, numbers(column) / 365)]
    return near[0] | near[1] | (book.table.source.reading.date is None and ~np.isnat(dates(column)))


def is_paid_by_expiry(book: BookCells, column: Column) -> Any:
    return ~(years(column) > _at(book, "expiry", column) + _SETTLEMENT)


def has_begun(book: BookCells, column: Column) -> Any:
    """An Asian that began earlier has fixings behind it, and a tenor may run from the start."""
    start, expiry = years(column), book.table.find("expiry", NAMES)
    is_dated = expiry is not None and not np.isnat(dates(expiry.where(slice(1)).on_trial())).any()
    return (start <= _SETTLEMENT) & ((start >= 0) | (is_dated & np.isnan(_at(book, "fixings", column))))


def is_no_other_valuation_date(book: BookCells, column: Column) -> bool:
    """Dates that differ from row to row are trade dates."""
    today = book.table.source.reading.date
    days = np.unique(dates(column))
    is_one_day = len(days) == 1 and not np.isnat(days[0])
    return today is None or "date" in book.origins or not is_one_day or days[0] == np.datetime64(today)


def needs_no_hour(book: BookCells, column: Column) -> bool:
    return book.table.source.reading.time is None and np.all(_at(book, "expiry", column) > 0).item()
