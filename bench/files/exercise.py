"""American or European. It is found by a header or by a product's name, and all that state it must agree."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from bench.files import headers
from bench.files.book_cells import BookCells
from bench.files.book_columns import EXERCISES, NAMES, YES_OR_NO, looked_up
from bench.files.descriptions import AMERICAN, Description
from bench.files.numbers import blank
from bench.files.source import Mask
from pricing.kernels.rows import Floats

_FLAG = r"(is )?(american|amer|early( ex\w*)?|(?P<european>european))( (flag|ind\w*|style|exercise|option|allowed))?"
_GIVES_A_TYPE = r"type|style|kind|product|payoff|exercis"
_OTHER_TERMS = (
    r"^(?:(?:plain )?vanilla|auto(?:matic)?|manual|cash|physical|asian|barrier|bermudan?)$"  # checked elsewhere
)
_CFI = {1.0: r"^(?:o[cp]a|h[etf].[be])", 0.0: r"^(?:o[cp]e|h[etf].[ad])"}  # ISO 10962: listed, and over the counter


def americans(book: BookCells, described: Mapping[int, Description], is_vanilla: Mask) -> Mask:
    """The rows that may be exercised early. `is_vanilla` marks those with no barrier and no fixings."""
    own, found = _own_columns(book), np.full(book.rows, np.nan)
    stated = own | {i: _in_a_type(description) for i, description in described.items() if i not in own}
    for position, styles in stated.items():
        if np.isnan(styles).all():
            continue
        column = book.table.column(position)
        if np.isnan(found).all():
            book.origins["exercise"] = f"column {column.name}"
        book.parsed.setdefault(position, np.empty(0))
        column.reject(
            styles == 1 - found, f"contradicts the exercise of {book.origins['exercise']}; {column.if_harmless}"
        )
        column.reject(
            (styles == 1) & ~is_vanilla, "is on a row with a barrier or fixings, which is priced as European only"
        )
        found = np.where(np.isnan(found), styles, found)
    found = _filled(book, found, is_vanilla)
    for column in map(book.table.column, own if np.any(found == 1) else ()):
        column.reject(
            np.isnan(found) & is_vanilla & blank(column), "gives no value; for all such rows, say --exercise european"
        )
    for position, description in described.items():
        if position not in own:
            _check_mentions(description, found == 1, stated[position])
    hint = ". A symbol does not say: for options on shares, add --exercise american" * bool(book.contracts)
    book.origins.setdefault("exercise", f"none given, so European{hint}")
    return found == 1


def _own_columns(book: BookCells) -> dict[int, Floats]:
    """Those whose header is about exercise, with 1 for American, 0 for European, and NaN where a cell says neither."""
    table, found = book.table, {}
    is_named = "exercise" in table.source.reading.columns
    named = table.positions("exercise", NAMES)
    for position in table.heeded():
        column = table.column(position)
        if flag := re.fullmatch(_FLAG, headers.words(column.header)):
            styles = np.abs(bool(flag["european"]) - looked_up(column, YES_OR_NO))
            if not np.isnan(styles[~blank(column)]).any():
                found[position] = np.nan_to_num(styles, nan=np.nan if flag["european"] else 0.0)
        elif position in named:
            description = Description(column)
            styles = looked_up(column, EXERCISES)
            styles = np.where(np.isnan(styles), _in_words(description), styles)
            if is_named or not np.isnan(styles).all():
                found[position] = styles
                if position not in book.parsed:  # as a barrier's style is
                    is_known = ~np.isnan(styles) | blank(column) | description.has(_OTHER_TERMS)
                    column.reject(~is_known, f"is not American or European; {column.if_harmless}")
    return found


def _in_words(description: Description) -> Floats:
    return np.select([description.says_only(AMERICAN), description.says_only("european")], [1.0, 0.0], np.nan)


def _in_a_type(description: Description) -> Floats:
    if "cfi" in description.header:
        return np.select([description.has(code) for code in _CFI.values()], list(_CFI), np.nan)
    if re.search(_GIVES_A_TYPE, description.header) and not re.search(r"barrier|\bk[oi]\b|monitor", description.header):
        return _in_words(description)
    return np.full(len(description.column.cells), np.nan)


def _filled(book: BookCells, stated: Floats, is_vanilla: Mask) -> Any:
    gaps, source = np.isnan(stated), book.origins.get("exercise")
    given, words = book.usual_exercise()
    may_serve = gaps.any() or book.has_markets or "quotes" in book.options
    if "exercise" in book.options and not may_serve and np.any(stated != given):
        raise ValueError(f"both {source} and --exercise give exercise; leave one out")
    if np.any(gaps & ~np.isnan(given)):
        book.origins["exercise"] = f"{source}, or else {words}" if source else words
    elif source:  # reading the option has written over it
        book.origins["exercise"] = source
    for row in np.flatnonzero(gaps & (given == 1) & ~is_vanilla)[:1]:
        book.table.source.fault(
            f"line {book.table.cells.index[row]} has a barrier or fixings, so is priced as European only, but {words} "
            "makes it American. Say European for it in a column 'exercise'"
        )
    return np.where(gaps, given, stated)


def _check_mentions(description: Description, is_american: Mask, used: Floats) -> None:
    """A name such as "American Equity call" may be a company's, so it raises a doubt and decides nothing."""
    column = description.column
    says_american = description.says(AMERICAN) | (description.gives_type & description.has("^a$"))
    column.reject(
        says_american & ~is_american & np.isnan(used),
        "seems to say American, but nothing else does; give a column 'exercise' or --exercise american, "
        f"or {column.if_harmless}",
    )
    if description.names_contract and is_american.any():
        column.reject(
            description.says("european") & is_american & np.isnan(used),
            f"seems to say European, on a row that is American; {column.if_harmless}",
        )
