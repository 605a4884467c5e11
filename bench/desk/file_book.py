"""A book that remembers its file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bench.files import quoted_vols
from bench.files.book_cells import BookCells
from bench.files.keywords import worded_for_python
from bench.files.positions import check_forwards
from bench.files.quotes import Quotes
from pricing import Book, Market, Position, Status, Valuation, VolSurface
from pricing.risk.book import market_fields


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FileBook(Book):
    """Each position holds the rows of one kind, and results are in the file's order."""

    cells: BookCells

    def __repr__(self) -> str:
        products = dict.fromkeys(type(position.trade).__name__ for position in self.positions)
        return f"Book({self.cells.table.source.name}: {self.cells.rows:,} rows, in {', '.join(products)})"

    def to_frame(self) -> pd.DataFrame:
        """The file's own columns, row for row with a valuation's."""
        return self.cells.table.cells.set_axis(self.cells.table.headers, axis=1).reset_index(drop=True)

    def by_row(self, of_position: Callable[[Position], Any]) -> Any:
        """From a value for each position, or for each of its rows."""
        lines = [np.broadcast_to(of_position(position), np.shape(position.quantity)) for position in self.positions]
        return np.concatenate(lines)[self.order]

    def value(self, market: Market | None = None, **settings: Any) -> Valuation:
        """As any Book's. A row whose vol comes from well beyond a surface's quotes is EXTRAPOLATED."""
        fields = market_fields(self.market, market)
        if by_row := [name for name, value in market_fields(market).items() if np.ndim(value)]:
            raise ValueError(f"a book from a file takes one {by_row[0]} for all rows; to vary it, give it a column")
        if isinstance(market, Market):
            with worded_for_python():
                check_forwards(self.cells, self.cells.spot_or(market.spot))
                self.cells.finish()
                self.check_quotes(fields)
        found = super().value(market, **settings)
        if surface := self._surface(fields):
            beyond = self.by_row(lambda p: quoted_vols.extrapolated(surface, p.trade.expiry, p.trade.strike))
            found.status[beyond & (found.status <= Status.FALLBACK)] = Status.EXTRAPOLATED
        return found

    def check_quotes(self, market: Mapping[str, Any]) -> None:
        """Refuses quotes that are of another underlying, or whose forwards are not this market's."""
        if quotes := self._surface(market):
            quoted_vols.check_one_spot(self.cells)
        if isinstance(quotes, Quotes):
            quoted_vols.check_underlying(self.cells, quotes)
            lines = self.cells.table.cells.index.to_numpy()[slice(None) if self.places is None else self.places]
            ends = np.cumsum([len(position.quantity) for position in self.positions])
            for position, its_lines in zip(self.positions, np.split(lines, ends), strict=False):
                if position.forward is None and not position.on_future:
                    quoted_vols.check_parity(quotes, position.trade, position.market_in(market), its_lines)

    def _surface(self, market: Mapping[str, Any]) -> VolSurface | None:
        vol = market_fields(market, self.positions[0].market).get("vol")
        return vol if isinstance(vol, VolSurface) else None
