"""No column whose header says that it changes the trade is passed over: it adds nothing, or the book is refused."""

import re

import numpy as np
import pandas as pd

from bench.files import headers
from bench.files.book_cells import BookCells
from bench.files.book_columns import NAMES
from bench.files.dividends import is_one_currency
from bench.files.headers import CURRENCY
from bench.files.numbers import blank
from bench.files.selection import some_of
from bench.files.source import Column
from bench.files.topics import PICK, TOPICS

# Results, costs and market colour: these follow from a trade, and do not define it.
_DERIVED = (
    r"\b(delta|gamma|vega|theta|rho|vanna|volga|pnl|p l|pl|mtm|pv|npv|commission|bid|ask|tick|hedge|error"
    r"|distance|probability|prob|moneyness|bucket|open interest|market cap|margin (req\w*|amount)|implied vol status"
    r"|(position|size|notional) limit|(market|position|book|fair) value|(daily|market|option) volume|outstanding shares"
    r"|shares outstanding|(buy|sell) (date|price|time)"
    r"|basis point value|(margin|collateral|capital|cash|earnings|conference|sales|phone) calls?)\b"
    r"|(name|description|desc|label|symbol|ticker| exposure|curve)$"
)


def screen(book: BookCells) -> None:
    """Refuses the book if a column that nothing has read may change its trades."""
    doubts = [doubt for position in book.unread() if (doubt := _doubt(book, position))]
    if doubts := doubts + _foreign_rate_as_funding(book) + _mixed_currencies(book):
        raise ValueError("\n  ".join([f"{book.table.source.name} cannot be priced as it stands:", *doubts]))


def _doubt(book: BookCells, position: int) -> str | None:
    column = book.table.column(position)
    words = headers.words(column.header)
    if headers.is_free_text(column.header) or re.search(_DERIVED, words):
        return None
    if (filled := column.where(~blank(column)).on_trial()).cells.empty:
        return None
    named = (topic for topic in TOPICS if re.search(topic.words, words))
    topic = next((topic for topic in named if not topic.only_if or np.all(topic.only_if(book, filled))), None)
    if topic is None:
        return None
    if np.all(topic.adds_nothing(book, filled)):
        book.checked.add(position)
        return None
    use = f"If it gives {topic.field}, say --column {topic.field}={column.name}" if topic.field else topic.advice
    return (
        f"column {column.name} ({some_of(filled.text.head(100).unique()[:3])}) seems to give {topic.about}. "
        f"{use}; {column.if_harmless}"
    )


def _foreign_rate_as_funding(book: BookCells) -> list[str]:
    """Piterbarg's funding rate and Garman and Kohlhagen's foreign rate are both written rf."""
    column = book.table.find("funding", NAMES)
    if column is None or headers.key(column.header) != "rf" or "funding" in book.table.source.reading.columns:
        return []
    if not any(re.search(r"^r ?d$|dom(estic)?\b|\b(ccy)?pair\b", headers.words(name)) for name in book.table.headers):
        return []
    return [
        f"column {column.name} seems to give a foreign rate. If it does, say --column dividend={column.name}; "
        f"if it is the funding rate, say --column funding={column.name}"
    ]


def check_currency_of_dividends(book: BookCells, currency: str | None) -> None:
    for code, column in _currencies(book).items():
        if currency and not is_one_currency(code, currency):
            raise ValueError(
                f"the cash dividends are in {currency}, but column {column.name} of {book.table.source.name} says "
                f"{code}. Convert them; {column.if_harmless}"
            )


def _currencies(book: BookCells) -> dict[str, Column]:
    """Those of the trades, each with the column that gives it."""
    found: dict[str, Column] = {}
    for position in book.table.heeded():
        column, words = book.table.column(position), headers.words(book.table.headers[position])
        if "premium" in words and "premium" not in book.values:
            continue
        if re.search(CURRENCY, words):
            if not re.search(rf"report|base|account|book|csa|collateral|margin|{_DERIVED}", words):
                found |= dict.fromkeys(pd.unique(column.where(~blank(column)).names.str.upper()), column)
        elif re.match("spot|strike|barrier|premium", words):
            found |= dict.fromkeys(re.findall(r"[(\[]((?!MID|PTS)[A-Z]{3})[)\]]", column.header), column)
    if "premium" in book.values:  # the reader of premiums knows what to do with coins
        found = {code: column for code, column in found.items() if not re.fullmatch(headers.COINS, code.lower())}
    return found


def _mixed_currencies(book: BookCells) -> list[str]:
    """Two in one row make a quanto, and two in one column make totals that mean nothing."""
    if len(found := _currencies(book)) < 2:
        return []
    columns = list({column.name: column for column in found.values()}.values())
    return [
        f"column {' and '.join(column.name for column in columns)} gives several currencies ({some_of(list(found))}), "
        f"but a book is priced in one, and quantos not at all. {PICK}; {columns[-1].if_harmless}"
    ]
