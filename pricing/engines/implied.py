"""From prices back to vols."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pricing.engines.auto import Auto, by_need_of_grid
from pricing.engines.batch import Batch
from pricing.engines.bumps import exercised_lines
from pricing.engines.executor import HERE
from pricing.engines.kernels.secant import rising_roots
from pricing.engines.pde import Pde
from pricing.engines.takes import VANILLAS, Takes
from pricing.inputs.fields import Field
from pricing.kernels.greeks import GREEKS, black_greeks
from pricing.kernels.inversion import implied_vols
from pricing.kernels.rows import LIMITS, Floats
from pricing.market.market import Market
from pricing.products.american import American
from pricing.products.european import European
from pricing.results import ImpliedVols, Status

MAX_TOTAL_VOL = 10.0  # that is searched for

_TAKES = Takes("implied_vol", VANILLAS, any_dynamics=True, dividends=True)
_USUAL = Auto()
_ROUNDING = 1e-14  # of the larger of spot and strike
_ROUGH = functools.partial(Pde(steps=16).each_alone, runner=HERE)

Engine = Callable[[Batch], Floats]


def implied_vol(price: Field, trade: European | American, market: Market, tolerance: float = 1e-6) -> ImpliedVols:
    """The vols at which `Auto(tolerance=)` gives these prices. A bad quote gets a status, and spoils no other row.

    The market needs no vol, and any that it has is ignored. Prices are in currency, and vols decimal.

    >>> market = Market(spot=100, repo=0.04, collateral=0.03, funding=0.05)
    >>> quoted = implied_vol([9.8263, 200], European(strike=100, expiry=1, kind="call", csa="zero"), market)
    >>> quoted.to_frame().round(4)
       vol       status   bound
    0  0.2           OK     NaN
    1  NaN  ABOVE_BOUND  99.005
    """
    _TAKES.check(trade, market)
    batch, engine = Batch(trade, dataclasses.replace(market, vol=1.0), price=price), _auto(tolerance)
    quick = functools.partial(_searched, [engine.vanilla_prices], tolerance) if type(trade) is American else _by_black
    slow = functools.partial(_searched, [_ROUGH, engine.vanilla_prices], tolerance * 5)
    vol, status, bound = by_need_of_grid(batch, quick, slow)
    return ImpliedVols(batch.shaped(vol), batch.statuses(status.astype(np.int8)), batch.shaped(bound))


def _auto(tolerance: float) -> Auto:
    return _USUAL if type(tolerance) is float and tolerance == _USUAL.tolerance else Auto(tolerance=tolerance)


def _by_black(batch: Batch) -> Floats:
    return batch.run(implied_vols, 3, batch.column("price"))


def _searched(engines: list[Engine], tolerance: float, batch: Batch) -> Floats:
    """Lines of vols, statuses and bounds. Each engine starts from what the one before found."""
    quote, expiry = batch.checked().column("price"), batch.column("expiry")
    due = np.maximum(exercised_lines(batch)[0], 0.0) * ((type(batch.trade) is American) | (expiry == 0))
    rounding = _ROUNDING * np.maximum(batch.column("spot"), batch.column("strike")) * (due > 0)
    vol, status, bound = np.array([np.nan * quote, np.where(quote == quote, Status.OK, Status.MISSING), np.nan * quote])
    # No vol is worth less than none, so a quote with no time value needs no search.
    for rows, search in ((quote <= due + rounding, False), (quote > due + rounding, True)):
        if not rows.any():
            continue
        part = batch.moved(np.flatnonzero(rows))
        if search:
            vol[rows], status[rows], bound[rows] = _roots(engines, tolerance, part, due[rows])
        else:
            least = engines[-1](part.moved(vol=0.0))
            is_below, has_many = quote[rows] < least - rounding[rows], (due[rows] > 0) & (expiry[rows] > 0)
            status[rows] = np.select([is_below, has_many], [Status.BELOW_BOUND, Status.MANY_VOLS], Status.NO_TIME_VALUE)
            vol[rows], bound[rows] = np.where(is_below | has_many, np.nan, 0.0), np.where(is_below, least, np.nan)
    return np.array([vol, status, bound])


def _roots(engines: list[Engine], tolerance: float, batch: Batch, due: Floats) -> tuple[Floats, Floats, Floats]:
    """On the root of time value, which is nearly linear in vol where it starts from the exercise boundary."""
    quote, expiry, strike = (batch.column(name) for name in ("price", "expiry", "strike"))
    highest = np.minimum(MAX_TOTAL_VOL / np.sqrt(np.maximum(expiry, 1e-300)), LIMITS["vol"][1])
    aim, prices = np.sqrt(np.minimum(quote, 1e300) - due), np.empty(batch.count)
    vol, slope = _start(batch, aim)
    close = np.minimum(0.1 * tolerance * strike / (2 * aim), min(max(30 * tolerance, 1e-4), 0.1) * aim)

    def miss(engine: Engine, vols: Floats, rows: NDArray[np.int64]) -> Floats:
        prices[rows] = engine(batch.moved(rows, vol=vols))
        return np.sqrt(np.maximum(prices[rows] - due[rows], 0.0)) - aim[rows]

    for engine in engines:
        misses = functools.partial(miss, engine)
        found = rising_roots(misses, at=vol.clip(0, highest), slope=slope, first=0, last=highest, close=close)
        vol, slope = found.at, found.slope
    is_below, is_above = (vol == 0) & (found.miss > close), (vol == highest) & (found.miss < -close)
    is_outside = is_below | is_above
    status = np.select([is_below, is_above, vol == 0], [Status.BELOW_BOUND, Status.ABOVE_BOUND, Status.NO_TIME_VALUE])
    return np.where(is_outside, np.nan, vol), status, np.where(is_outside, prices, np.nan)


def _start(batch: Batch, aim: Floats) -> tuple[Floats, Floats]:
    """Black's vol for the quote, on the forward net of dividends, and the slope that its vega suggests."""
    spot, root = batch.column("spot"), np.sqrt(np.maximum(batch.column("expiry"), 1e-300))
    if (dividends := batch.market.dividends) is not None:
        paid = dividends.spot_value(batch.compact("repo"), batch.compact("dividend"), batch.column("expiry"))
        batch = batch.moved(spot=np.maximum(spot - paid, 1e-3 * spot))
    vol = _by_black(batch)[0]
    vol = np.minimum(np.where(vol > 0, vol, 0.3), LIMITS["vol"][1])
    vega = batch.moved(vol=vol).run(black_greeks, 1 + len(GREEKS))[1 + GREEKS.index("vega")]
    return vol, np.maximum(vega / (2 * aim), 0.5 * aim / np.maximum(vol, 1e-3 / root))
