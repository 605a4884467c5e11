"""Quoted prices, brought to the price of one option in the currency of spot."""

import re
from typing import Any

import numpy as np

from bench.files import headers
from bench.files.book_cells import BookCells
from bench.files.book_columns import NAMES
from models.domain import Fields
from models.features.trades import trade_and_market
from pricing import implied_vol
from pricing.kernels.rows import Floats

_PLAUSIBLE_VOLS = (0.05, 3.0)
_SMALLEST_SHARE_OF_SPOT = 1e-5  # no book's dearest option is cheaper


def in_currency(book: BookCells, premium: Floats, fields: Fields) -> Floats:
    """A sign that shows the side, or a price in coins, is converted only on the user's word."""
    column, unit = book.table.need("premium", NAMES), book.table.source.reading.units.get("premium")
    if unit:
        return np.abs(premium) * (fields["spot"] if unit == "underlying" else 1.0)
    if book.origins.keys() & {"quantity", "side"}:
        column.reject(
            premium < 0, "is negative; if it is the price of one option, signed by side, say --unit premium=currency"
        )
    book.finish()
    if _names_a_coin(book, column.header) or _fits_only_as_a_share(premium, fields):
        raise ValueError(
            f"{book.table.source.name}: column {column.name} seems to be in coins, or shares of spot, and not in the "
            "currency of spot. Say --unit premium=underlying or --unit premium=currency"
        )
    return premium


def _names_a_coin(book: BookCells, header: str) -> bool:
    units = [
        book.table.column(position).text
        for position in book.unread()
        if re.search(
            r"currency|\b(ccy|unit|denom\w*|quoted in)\b", words := headers.words(book.table.headers[position])
        )
        and not re.search("base|underl", words)
    ]
    in_header = re.search(rf"\b({headers.COINS})\b", headers.words(header))
    return bool(in_header) or any(unit.str.lower().str.fullmatch(headers.COINS).any() for unit in units)


def _fits_only_as_a_share(premium: Floats, fields: Fields) -> bool:
    quoted = premium > 0
    if not quoted.any() or np.median(premium[quoted]) >= 1:
        return False
    trade, market = trade_and_market(fields | {"csa": "full", "vol": None})

    def plausible(prices: Any) -> int:
        vols = implied_vol(prices, trade, market).vol
        return int(np.sum((vols > _PLAUSIBLE_VOLS[0]) & (vols < _PLAUSIBLE_VOLS[1])))

    as_shares, as_given = plausible(premium * fields["spot"]), plausible(premium)
    is_tiny = np.nanmax(premium / fields["spot"]) < _SMALLEST_SHARE_OF_SPOT
    return as_shares > as_given or (as_shares == as_given > 0 and is_tiny)
