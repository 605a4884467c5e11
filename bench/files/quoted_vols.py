"""Whether a file of quotes can price a book: the same underlying, within its reach, and inside its bids and asks."""

from pathlib import Path

import numpy as np
import pandas as pd

from bench.files.book_cells import BookCells
from bench.files.quotes import Quotes, quotes_in
from bench.files.source import Mask
from bench.files.underlyings import are_one, underlyings
from models.domain import Fields
from pricing import ClosedForm, European, Market, VolSurface
from pricing.kernels.rows import Floats
from pricing.products.option import Option

# Past these, a row's vol counts as extrapolated.
_SHARE_OF_FIRST_EXPIRY = 0.25
_MULTIPLE_OF_LAST_EXPIRY = 1.1
_DEVIATIONS_PAST_THE_WINGS = 0.5
# A mark is far outside a bid and ask if it misses by their spread, and by these as well.
_SHARE_OF_MID = 0.02
_SHARE_OF_SPOT = 2e-4


def market_from(book: BookCells, given: str | Path | VolSurface, fields: Fields) -> Fields:
    """The fields of a market that the quotes give."""
    return {"vol": surface_for(book, given, fields)}


def surface_for(book: BookCells, given: str | Path | VolSurface, fields: Fields) -> VolSurface:
    check_one_spot(book)
    if isinstance(given, VolSurface):
        return given
    carry = (float(np.median(rate)) if np.ndim(rate) else rate for rate in (fields["repo"], fields["dividend"]))
    reading = book.table.source.reading.for_side_file("quote_expiry")
    quotes = quotes_in(Path(given), float(np.max(fields["spot"])), reading, *carry)
    book.origins["vol"] = f"{quotes.name}: {len(quotes.vols):,} quotes kept and {quotes.dropped_count:,} dropped"
    return quotes


def check_one_spot(book: BookCells) -> None:
    if np.ptp(book.spot_or(0.0)):
        raise ValueError("--quotes is the surface of one underlying, but the book has more than one spot")


def check_underlying(book: BookCells, quotes: Quotes) -> None:
    column, tickers = underlyings(book.table)
    if column and not are_one(tickers | quotes.underlyings):
        raise ValueError(
            f"{quotes.name} is the surface of {', '.join(quotes.underlyings) or 'one underlying'}, but column "
            f"{column.name} of {book.table.source.name} names {', '.join(sorted(tickers)[:8])}. Give other quotes, "
            f"or pick rows with --where; {column.if_harmless}"
        )


def extrapolated(surface: VolSurface, expiry: Floats, strike: Floats) -> Mask:
    """A little way past the quotes, a flat vol is as good as any, and every book goes there."""
    smiles = pd.Series(surface.strikes).groupby(surface.expiries).agg(["min", "max"])
    lowest, highest = (np.interp(expiry, smiles.index, smiles[edge]) for edge in ("min", "max"))
    reach = np.exp(-_DEVIATIONS_PAST_THE_WINGS * surface.vol(expiry=expiry, strike=strike) * np.sqrt(expiry))
    return (expiry > 0) & (
        (expiry < _SHARE_OF_FIRST_EXPIRY * smiles.index[0])
        | (expiry > _MULTIPLE_OF_LAST_EXPIRY * smiles.index[-1])
        | (strike < lowest * reach)
        | (strike * reach > highest)
    )


def check_marks(quotes: Quotes, trade: Option, market: Market, lines: Floats) -> None:
    """A vendor's vols belong to its own forwards. So the listed options around each trade are marked, as a test."""
    expiry, strike, sign = (np.broadcast_to(x, lines.shape) for x in (trade.expiry, trade.strike, trade.sign))
    for side, listed in quotes.listed.groupby("sign"):
        rows = np.flatnonzero((sign == side) & (expiry > 0))
        expiries = listed["expiry"].unique()
        for nearby in _around(expiries, expiry[rows]):
            for number, among in pd.Series(rows).groupby(nearby):
                smile, chosen = listed[listed["expiry"] == expiries[number]], among.to_numpy()
                for found in _around(smile["strike"].to_numpy(), strike[chosen]):
                    _compare(quotes.name, smile.iloc[found], _rows_of(market, chosen), lines[chosen])


def _around(nodes: Floats, points: Floats) -> list[Floats]:
    """The node on each side of each point, or twice the one that it is on."""
    sides = np.searchsorted(nodes, points * (1 + 1e-9)) - 1, np.searchsorted(nodes, points * (1 - 1e-9))
    return [side.clip(0, len(nodes) - 1) for side in sides]


def _rows_of(market: Market, rows: Floats) -> Market:
    given = {name: getattr(market, name) for name in Market.FIELDS}
    return Market(**{name: value[rows] if np.ndim(value) else value for name, value in given.items()})


def _compare(name: str, listed: pd.DataFrame, market: Market, lines: Floats) -> None:
    expiry, strike, sign, bid, ask = (listed[field].to_numpy() for field in ("expiry", "strike", "sign", "bid", "ask"))
    kind = "call" if sign[0] > 0 else "put"
    mark = ClosedForm().price(European(strike=strike, expiry=expiry, kind=kind, csa="full"), market).price
    allowed = np.maximum(ask - bid, np.maximum(_SHARE_OF_MID * (bid + ask) / 2, _SHARE_OF_SPOT * market.spot))
    for i in np.flatnonzero(np.maximum(bid - mark, mark - ask) > allowed)[:1]:
        raise ValueError(
            f"{name}: line {listed['line'].iloc[i]} bids {bid[i]:g} and asks {ask[i]:g} for the {strike[i]:g} {kind}, "
            f"but the file's vols mark it at {mark[i]:.2f} on these rates, so line {lines[i]} of the book would be as "
            "far off. The vols are stale, or belong to other forwards: check --spot, --repo and --dividend, or keep "
            "one side with --where. To price from them all the same, say --ignore for the column of bids"
        )
