"""What early exercise adds to puts with a strike and an expiry of 1, whatever their boundaries look like."""

import collections
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pricing.engines.closed_form import ClosedForm
from pricing.engines.kernels.collocation import perpetual_boundary
from pricing.engines.kernels.puts import BEYOND, LINES, NOW, SETTLED, solve_puts
from pricing.engines.kernels.schemes import tables
from pricing.engines.roots import rising_roots
from pricing.kernels.compiler import kernel
from pricing.kernels.rows import LIMITS, Floats
from pricing.market.market import Market
from pricing.products.barrier import Barrier
from pricing.products.european import European

Puts = collections.namedtuple("Puts", LINES)  # type: ignore[misc]  # views of a table's lines

_LEVEL, _PREMIUM, _PRICE = map(LINES.index, ("level", "premium", "price"))
_CONVERGENCE = 3.0  # a finer scheme's error is at least this many times less than its change from the one before
_SHORTEST = -14.0  # the logarithm of the root of a horizon
_LONG = LIMITS["expiry"][1]  # years; over these, any put's rates are within their limits


def solve(lines: Floats, derivatives: bool, may_retry: bool = True) -> bool:
    """Fills in a table of LINES. False if a price stays NaN, since no scheme meets the tolerance."""
    if solve_puts(derivatives, tables(), lines):
        return True
    puts: Any = Puts(*lines)
    has_scheme = (puts.level >= 0) & (puts.level < BEYOND)
    for rows, method in ((puts.level == SETTLED, _at_perpetual), (has_scheme & (puts.side == 0), _between_two)):
        if rows.any():
            part = np.ascontiguousarray(lines[:, rows])
            is_due, found = method(part, derivatives), Puts(*part)
            _price(found, is_due)
            lines[:, rows] = part
    if (doubted := np.flatnonzero(np.isnan(puts.price) & (puts.level >= 0))).size and may_retry:
        lines[:, doubted] = _by_agreement(lines[:, doubted], derivatives)
    return not np.isnan(puts.price).any()


def _by_agreement(lines: Floats, derivatives: bool) -> Floats:
    """Where no error is known in advance, or Newton's method failed: the finest two schemes that both settle must agree."""
    found, finer = lines.copy(), None
    for level in range(int(BEYOND) - 1, 1, -1):
        coarser = np.array(lines, order="C")
        coarser[_LEVEL], coarser[_PRICE] = level, np.nan
        solve(coarser, derivatives, may_retry=False)
        if finer is not None:
            agrees = np.abs(finer[_PREMIUM] - coarser[_PREMIUM]) <= _CONVERGENCE * Puts(*lines).tolerance
            found = np.where(agrees & np.isnan(found[_PRICE]), finer, found)
        finer = coarser
        if not np.isnan(found[_PRICE]).any():
            break
    return found


def is_exercised(puts: Any) -> NDArray[np.bool_]:
    return (puts.level == NOW) | ((puts.level >= 0) & (puts.log_spot <= puts.boundary))


def _price(puts: Any, is_due: NDArray[np.bool_]) -> None:
    held = np.maximum(puts.european + puts.scale * np.maximum(puts.premium, 0.0), puts.payoff)
    puts.price[:], puts.boundary[:] = np.where(is_due, puts.payoff, held), np.where(is_due, np.inf, -np.inf)
    puts.level[is_due & (puts.level == SETTLED)] = NOW


def _between_two(lines: Floats, derivatives: bool) -> NDArray[np.bool_]:
    """With dividend < rate < 0, exercise pays between two boundaries, which may meet (Healy, 2021).

    Until they do, neither depends on the other, so each is solved alone, over the time that they take to meet.
    """
    puts: Any = Puts(*lines)
    gap, both = np.log(puts.dividend / puts.rate), np.stack([lines, lines], axis=1)
    both[LINES.index("side")] = [[1.0], [-1.0]]

    def closing(log_root: Floats, rows: NDArray[np.int64]) -> Floats:
        """The logarithm of the share of the gap that closes."""
        part = np.ascontiguousarray(both[:, :, rows])
        part[LINES.index("horizon")] = np.exp(2 * log_root)
        solve_puts(derivatives, tables(), part.reshape(len(LINES), -1))
        both[:, :, rows] = part
        upper, lower = part[LINES.index("boundary")] + 0 * part[LINES.index("premium")]
        return np.log1p((lower - upper) / gap[rows])

    start = np.log(gap / (4 * puts.total_vol)).clip(_SHORTEST, 0.0)
    horizon = rising_roots(closing, start, 0.9, (_SHORTEST, 0.0), 0.1 * np.sqrt(puts.allowed)).at
    sides: Any = Puts(*both)
    for name in ("premium", "slope", "bend"):
        getattr(puts, name)[:] = np.where(horizon > _SHORTEST, np.subtract(*getattr(sides, name)), 0.0)
    return (horizon == 0) & (sides.boundary[1] <= puts.log_spot) & (puts.log_spot <= sides.boundary[0])


@kernel
def _perpetual_boundaries(rates: Floats, dividends: Floats, total_vols: Floats, out: Floats) -> None:
    for row in range(len(rates)):
        out[0, row] = perpetual_boundary(rates[row], dividends[row], total_vols[row], 1.0)
        out[1, row] = perpetual_boundary(rates[row], dividends[row], total_vols[row], -1.0) if rates[row] < 0 else 0.0


def _at_perpetual(lines: Floats, derivatives: bool) -> NDArray[np.bool_]:
    """At a low vol the boundary is flat until just before expiry, so the put is a barrier option with a rebate."""
    puts: Any = Puts(*lines)
    _perpetual_boundaries(puts.rate, puts.dividend, puts.total_vol, ends := np.empty((2, len(puts.rate))))
    spot, (upper, lower) = np.exp(puts.log_spot), ends
    barrier = np.where(spot < lower, lower, upper).clip(LIMITS["spot"][0], 1.0)
    style = np.where(spot < lower, "up-out", "down-out")
    # Differences step away from the barrier, and stay inside the thin layer beside it.
    step = np.maximum(1e-3 * puts.total_vol**2 / (np.abs(puts.rate - puts.dividend) + puts.total_vol), 1e-7)
    step *= np.where(spot < lower, -1.0, 1.0)
    rates = {"repo": puts.rate - puts.dividend, "collateral": puts.rate, "funding": puts.rate}
    market = Market(
        spot=spot * np.exp(step * np.c_[: 4 if derivatives else 1]),
        vol=puts.total_vol / np.sqrt(_LONG),
        **{name: rate / _LONG for name, rate in rates.items()},
    )
    terms = {"strike": 1.0, "expiry": _LONG, "kind": "put", "csa": "full"}
    knocked = Barrier(**terms, barrier=barrier, rebate=1 - barrier, style=style)
    premiums = ClosedForm().price(knocked, market).price - ClosedForm().price(European(**terms), market).price
    puts.premium[:] = premiums[0]
    if derivatives:
        puts.slope[:] = np.array([-11 / 6, 3, -3 / 2, 1 / 3]) @ premiums / step
        puts.bend[:] = np.where(np.abs(step) > 1e-7, np.array([2, -5, 4, -1]) @ premiums / step**2, puts.slope)
    return (lower <= spot) & (spot <= upper) & (spot < 1)
