"""Whether a saved calibration can price a book: of its underlying and day, near its market, and well fitted."""

import msgspec
import numpy as np
import pandas as pd

from bench.files import quoted_vols
from bench.files.book_cells import BookCells
from bench.files.calibrations import CalibrationRecord
from bench.files.curves import IMPLIED
from bench.files.source import Mask
from bench.files.underlyings import are_one, underlyings
from pricing import Market, Position
from pricing.kernels.rows import Floats

OVERRULE = "calibration"  # as a value of --ignore

_LARGEST_MOVE = 0.01  # of spot or a forward; it shifts a usual smile by less than a model misses it
_WAY_OUT = f"To keep its parameters all the same, say --ignore {OVERRULE}"


def check_calibration(
    saved: CalibrationRecord, book: BookCells, position: Position, market: Market, lines: Floats
) -> None:
    reading, (column, tickers) = book.table.source.reading, underlyings(book.table)
    if OVERRULE in reading.ignore:
        return
    if column and not are_one(tickers | set(saved.underlyings)):
        raise ValueError(
            f"{saved.name} is of {', '.join(saved.underlyings) or 'one underlying'}, but column {column.name} of "
            f"{book.table.source.name} names {', '.join(sorted(tickers)[:8])}. Give each underlying its own, in a "
            f"column 'dynamics' of --markets, or pick rows with --where. {_WAY_OUT}"
        )
    if saved.date and reading.date and saved.date != reading.date:
        raise ValueError(f"{saved.name} is of {saved.date}, and not {reading.date}. Calibrate again. {_WAY_OUT}")
    spot = np.broadcast_to(market.spot, lines.shape)
    for i in np.flatnonzero(_has_moved(spot, saved.spot or spot))[:1]:
        raise ValueError(
            f"{saved.name} was made at a spot of {saved.spot:g}, but line {lines[i]} of the book has {spot[i]:g}, "
            f"which is over {_LARGEST_MOVE:.0%} away. Calibrate again. {_WAY_OUT}"
        )
    if position.forward is not None or position.on_future:
        return
    (times, forwards), expiry = saved.forwards, np.broadcast_to(position.trade.expiry, lines.shape)
    if quoted_vols.cash_by(saved.dividends, times[-1]) != quoted_vols.cash_by(market.dividends, times[-1]):
        raise ValueError(
            f"{saved.name} was made with other cash dividends than the book has. Give both the same --dividends. "
            + _WAY_OUT
        )
    is_of_chain = saved.carry == IMPLIED or saved.quotes[0].bid_vol is not None  # whose prices fix its forwards
    leeway, move = quoted_vols.OFF_SAVED_FORWARD if is_of_chain else _LARGEST_MOVE, spot / (saved.spot or spot)
    for near in quoted_vols.around(times, expiry):
        ours = np.broadcast_to(market.forward(times[near]), lines.shape)
        is_off = _has_moved(ours, forwards[near], leeway)
        if is_of_chain:  # a forward may move with spot, or stay, as it does under --repo implied
            is_off &= _has_moved(ours, forwards[near] * move, leeway)
        for i in np.flatnonzero(is_off & (expiry > 0))[:1]:
            remedy = "Say --repo implied, or calibrate" if saved.carry == IMPLIED else "Calibrate"
            raise ValueError(
                f"{saved.name} was made on a forward of {forwards[near[i]]:.6g} at {times[near[i]]:.4g} years, but "
                f"this market gives {ours[i]:.6g}, so line {lines[i]} of the book would be marked off the market. "
                f"{remedy} again with this --repo and --dividend. {_WAY_OUT}"
            )


def missed(saved: CalibrationRecord, expiry: Floats, strike: Floats) -> Mask:
    """Where the model is over a vol point from the quotes around, and outside their spreads."""
    quotes = pd.DataFrame(map(msgspec.structs.asdict, saved.quotes), dtype=float).sort_values("strike")
    vols = quotes["reference_vol"].fillna(quotes["model_vol"])  # a network fits, but the reference marks
    is_met = vols.between(quotes["bid_vol"], quotes["ask_vol"])
    smiles = quotes.assign(miss=(vols.fillna(0.0) - quotes["vol"]).abs() * ~is_met).groupby("expiry")
    times = np.unique(quotes["expiry"])
    miss = sum(
        np.interp(expiry, times, times == time) * np.interp(strike, smile["strike"], smile["miss"])
        for time, smile in smiles
    )
    return (expiry > 0) & ((miss > quoted_vols.FAR_OFF) | saved.is_poor)


def _has_moved(now: Floats, then: float | Floats, leeway: float = _LARGEST_MOVE) -> Mask:
    return np.abs(now / then - 1) > leeway
