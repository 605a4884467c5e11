"""Whether a saved calibration can price a book: of its underlying and day, and near its spot and forwards."""

import numpy as np

from bench.files import quoted_vols
from bench.files.book_cells import BookCells
from bench.files.calibrations import CalibrationRecord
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
    for near in quoted_vols.around(times, expiry):
        ours = np.broadcast_to(market.forward(times[near]), lines.shape)
        for i in np.flatnonzero(_has_moved(ours, forwards[near]) & (expiry > 0))[:1]:
            remedy = "Say --repo implied, or calibrate" if saved.carry == "implied" else "Calibrate"
            raise ValueError(
                f"{saved.name} was made on a forward of {forwards[near[i]]:.6g} at {times[near[i]]:.4g} years, but "
                f"this market gives {ours[i]:.6g}, so line {lines[i]} of the book would be marked off the market. "
                f"{remedy} again with this --repo and --dividend. {_WAY_OUT}"
            )


def _has_moved(now: Floats, then: float | Floats) -> np.typing.NDArray[np.bool_]:
    return np.abs(now / then - 1) > _LARGEST_MOVE
