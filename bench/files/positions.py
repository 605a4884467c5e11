"""From a book's cells to trades and a market, and from their prices back to a table."""

import contextlib
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.files.book import Book
from bench.files.quotes import read_quotes
from pricing import European, Market, VolSurface
from pricing.kernels.rows import Floats


@dataclass(frozen=True)
class Positions:
    trade: European
    market: Market
    quantity: Floats
    premium: Floats | None  # quoted prices, for implied vols


def read_positions(book: Book, quotes: Path | None, implied: bool) -> Positions:
    terms = {field: book.take(field) for field in ("strike", "expiry", "kind", "csa")}
    quoted = {field: book.take(field) for field in ("spot", "repo", "collateral", "funding")}
    quoted["dividend"] = book.take("dividend", default=0.0)
    book.origins.setdefault("dividend", "none given, so 0")
    if quotes and book.has("vol"):
        raise ValueError("both --quotes and a vol column or --vol give vol; leave one out")
    vol = None if quotes or (implied and not book.has("vol")) else book.take("vol")
    quantity = book.quantities()
    premium = book.take("premium", empty=np.nan) if implied else None
    book.finish()
    terms["strike"] = np.broadcast_to(terms["strike"], book.rows)
    trade = European(**terms | {"kind": np.where(terms["kind"] > 0, "call", "put")})
    market = Market(vol=_surface(book, quotes, quoted) if quotes else vol, **quoted)
    return Positions(trade, market, np.broadcast_to(quantity, book.rows), premium)


def _surface(book: Book, path: Path, quoted: Mapping[str, Any]) -> VolSurface:
    if np.ptp(quoted["spot"]):
        raise ValueError("--quotes is the surface of one underlying, but the book has more than one spot")
    carry = (float(np.median(rate)) if np.ndim(rate) else rate for rate in (quoted["repo"], quoted["dividend"]))
    reading = dataclasses.replace(book.table.source.reading, is_main_file=False)
    quotes = read_quotes(path, float(np.max(quoted["spot"])), reading, *carry)
    dropped = sum(map(len, quotes.dropped.values()))
    book.origins["vol"] = f"{path.name}: {len(quotes.surface.vols):,} quotes kept and {dropped:,} dropped"
    return quotes.surface


def with_results(book: Book, added: Mapping[str, Any], typed: bool) -> tuple[pd.DataFrame, dict[str, str]]:
    """The user's table with our columns after it, and any of theirs that had to give up its name."""
    frame, names, renamed = book.table.cells.copy(deep=False), list(book.table.headers), {}
    for position, values in book.parsed.items():
        if typed and frame[position].dtype == "str":
            with contextlib.suppress(ValueError):  # only what we read as plain numbers becomes numbers
                if np.array_equal(frame[position].astype("float64[pyarrow]").to_numpy(float), values):
                    frame[position] = values
    ours = {*added, "std_error"}  # an earlier run's error must not stand beside a new price
    for position, name in enumerate(book.table.headers):
        while names[position].lower() in ours or (names[position] != name and names[position] in book.table.headers):
            names[position] = renamed[name] = f"{names[position]}_in"
    results = pd.DataFrame(added, index=frame.index, copy=False)
    return pd.concat([frame.set_axis(names, axis=1), results], axis=1), renamed
