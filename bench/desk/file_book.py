"""A book that remembers its file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bench.files import quoted_vols
from bench.files.book_cells import BookCells
from bench.files.dividends import Schedule
from bench.files.keywords import worded_for_python
from bench.files.positions import Group, check_forwards
from bench.files.quotes import Quotes
from bench.files.source import Mask
from pricing import Book, Market, Position, Status, Valuation, VolSurface
from pricing.risk.book import market_fields

_BEYOND_THE_QUOTES = (
    "An EXTRAPOLATED row lies well beyond the quotes, or where the fit misses them, so its vol is a guess."
)
_OFF_THE_QUOTES = (
    "An American is EXTRAPOLATED where the marks miss the chain's own quotes in the money. If the share pays cash, "
    "give its ex-dates and amounts as --dividends, or check those given; otherwise those quotes may be stale."
)
_PAST_THE_DIVIDENDS = (
    "A row is EXTRAPOLATED where it expires after the share is next due to pay, past the last dividend listed. Add "
    "those that you expect to the file of dividends; or if none follows, a later ex-date with an amount of 0."
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FileBook(Book):
    """Each position holds the rows of one kind, and results are in the file's order."""

    cells: BookCells
    groups: list[Group]

    @classmethod
    def of(cls, cells: BookCells, groups: list[Group], market: Mapping[str, Any]) -> "FileBook":
        places = np.concatenate([group.places for group in groups]) if len(groups) > 1 else None
        positions = [group.position for group in groups]
        return cls(positions=positions, places=places, market=market, cells=cells, groups=groups)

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
        """As any Book's. A row for which there are `doubts` is EXTRAPOLATED."""
        if market is not None and self.cells.has_markets:
            raise ValueError("this book has a market for each underlying, from markets=, so it takes no other")
        fields = market_fields(self.market, market)
        if by_row := [name for name, value in market_fields(market).items() if np.ndim(value)]:
            raise ValueError(f"a book from a file takes one {by_row[0]} for all rows; to vary it, give it a column")
        if isinstance(market, Market):
            with worded_for_python():
                check_forwards(self.cells, self.cells.spot_or(market.spot))
                self.cells.finish()
                self.check_quotes(fields)
        found = super().value(market, **settings)
        for doubt, rows in self.doubts(market).items():
            found.status[rows & (found.status <= Status.FALLBACK)] = Status.EXTRAPOLATED
            if doubt == _PAST_THE_DIVIDENDS and found.implied_vol is not None:
                found.implied_vol_status[rows & (found.implied_vol_status == Status.OK)] = Status.EXTRAPOLATED
        return found

    def doubts(self, market: Market | None = None) -> dict[str, Mask]:
        """Each reason that the files do not settle a price, in words, and the rows that it holds for."""
        fields, schedules = market_fields(self.market, market), {g.position: g.schedule for g in self.groups}
        found = {
            _BEYOND_THE_QUOTES: self.by_row(lambda position: _is_extrapolated(position, fields)),
            _OFF_THE_QUOTES: self.by_row(lambda position: _misses_in_the_money(position, fields)),
            _PAST_THE_DIVIDENDS: self.by_row(lambda position: _outlives(position, schedules[position], fields)),
        }
        return {doubt: rows for doubt, rows in found.items() if rows.any()}

    def check_quotes(self, market: Mapping[str, Any]) -> None:
        """Refuses quotes that are of another underlying, or whose forwards are not this market's."""
        for cells, quotes in {group.cells: _surface(group.position, market) for group in self.groups}.items():
            if quotes:
                quoted_vols.check_one_spot(cells)
            if isinstance(quotes, Quotes):
                quoted_vols.check_underlying(cells, quotes)
        lines = self.cells.table.cells.index.to_numpy()
        for position, places, *_ in self.groups:
            quotes = _surface(position, market)
            if isinstance(quotes, Quotes) and position.forward is None and not position.on_future:
                quoted_vols.check_parity(quotes, position.trade, position.market_in(market), lines[places])


def _surface(position: Position, market: Mapping[str, Any]) -> VolSurface | None:
    vol = market_fields(market, position.market).get("vol")
    return vol if isinstance(vol, VolSurface) else None


def _is_extrapolated(position: Position, market: Mapping[str, Any]) -> Any:
    surface = _surface(position, market)
    return surface is not None and quoted_vols.extrapolated(surface, position.trade.expiry, position.trade.strike)


def _misses_in_the_money(position: Position, market: Mapping[str, Any]) -> Any:
    surface = _surface(position, market)
    return surface is not None and quoted_vols.misses_in_the_money(surface, position.trade)


def _outlives(position: Position, schedule: Schedule | None, market: Mapping[str, Any]) -> Any:
    if schedule is None or position.market_in(market).dividends is not schedule.dividends:
        return False
    return position.trade.expiry > schedule.runs_out
