"""From prices back to vols."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pricing.engines.auto import Auto, by_need_of_grid
from pricing.engines.batch import Batch
from pricing.engines.executor import HERE
from pricing.engines.formulas import european_greeks
from pricing.engines.kernels.secant import rising_roots
from pricing.engines.pde import Pde
from pricing.engines.takes import VANILLAS, Takes
from pricing.inputs.fields import Field
from pricing.kernels.greeks import GREEKS
from pricing.kernels.inversion import implied_vols
from pricing.kernels.rows import LIMITS, Floats
from pricing.market.market import Market
from pricing.products.american import American
from pricing.products.european import European
from pricing.results import ImpliedVols, Status

MAX_TOTAL_VOL = 10.0  # that is searched for

_TAKES = Takes("implied_vol", VANILLAS, any_dynamics=True, dividends=True)
_USUAL = Auto()
# In the money, a quote so near the price at no vol tells no vol from another: shares of the strike, and of that price.
_WIDEST_BLUR, _ROUNDING = 5e-7, 1e-14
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
    if type(trade) is American:
        quick: Engine = functools.partial(_searched, [engine.vanilla_prices], tolerance / 10)
    else:
        quick = _by_black
    slow = functools.partial(_searched, [_ROUGH, engine.vanilla_prices], tolerance / 2)
    vol, status, bound = by_need_of_grid(batch, quick, slow)
    return ImpliedVols(batch.shaped(vol), batch.statuses(status.astype(np.int8)), batch.shaped(bound))


def _auto(tolerance: float) -> Auto:
    return _USUAL if type(tolerance) is float and tolerance == _USUAL.tolerance else Auto(tolerance=tolerance)


def _by_black(batch: Batch) -> Floats:
    return batch.run(implied_vols, 3, batch.column("price"))


def _searched(engines: list[Engine], aim: float, batch: Batch) -> Floats:
    """Lines of vols, statuses and bounds. A price should be met to within `aim`, a share of the strike."""
    quote, least = batch.checked().column("price"), engines[-1](batch.moved(vol=0.0))
    blur = min(aim, _WIDEST_BLUR) * batch.column("strike") * (least > 0) + _ROUNDING * least
    has_many = (least > 0) & (batch.column("expiry") > 0) & (type(batch.trade) is American)
    cases = {Status.MISSING: quote != quote, Status.BELOW_BOUND: quote < least - blur, Status.OK: quote > least + blur}
    status = np.select(list(cases.values()), list(cases), np.where(has_many, Status.MANY_VOLS, Status.NO_TIME_VALUE))
    vol, bound = np.where(status == Status.NO_TIME_VALUE, 0.0, np.nan), np.where(quote < least - blur, least, np.nan)
    if (rows := np.flatnonzero(status == Status.OK)).size:
        vol[rows], bound[rows] = _roots(engines, aim, batch.moved(rows), least[rows])
        status[rows[np.isnan(vol[rows])]] = Status.ABOVE_BOUND
    return np.array([vol, status, bound])


def _roots(engines: list[Engine], aim: float, batch: Batch, least: Floats) -> tuple[Floats, Floats]:
    """Each vol; or NaN, and the price at the highest. Each engine starts from what the one before found.

    The search is on the root of time value, which is nearly linear in vol where it leaves the exercise boundary.
    """
    highest = np.minimum(MAX_TOTAL_VOL / np.sqrt(np.maximum(batch.column("expiry"), 1e-300)), LIMITS["vol"][1])
    root, prices = np.sqrt(np.minimum(batch.column("price"), 1e300) - least), np.empty(batch.count)
    (vol, slope), is_above = _start(batch, root), np.zeros(batch.count, bool)
    close = np.minimum(aim * batch.column("strike") / (2 * root), min(max(300 * aim, 1e-4), 0.1) * root)

    def miss(engine: Engine, vols: Floats, rows: NDArray[np.int64]) -> Floats:
        prices[rows] = engine(batch.moved(rows, vol=vols))
        return np.sqrt(np.maximum(prices[rows] - least[rows], 0.0)) - root[rows]

    for engine in engines:
        start = {"at": vol.clip(0, highest), "slope": slope, "first": 0, "last": highest, "close": close}
        found = rising_roots(functools.partial(miss, engine), np.flatnonzero(~is_above), **start)
        vol, slope, is_above = found.at, found.slope, is_above | ((found.at == highest) & (found.miss < -close))
    return np.where(is_above, np.nan, vol), np.where(is_above, prices, np.nan)


def _start(batch: Batch, root: Floats) -> tuple[Floats, Floats]:
    """Black's vol for the quote, on the forward net of dividends, and the slope that its vega suggests."""
    spot, root_time = batch.column("spot"), np.sqrt(np.maximum(batch.column("expiry"), 1e-300))
    if (dividends := batch.market.dividends) is not None:
        paid = dividends.spot_value(batch.compact("repo"), batch.compact("dividend"), batch.column("expiry"))
        batch = batch.moved(spot=np.maximum(spot - paid, 1e-3 * spot))
    vol = _by_black(batch)[0]
    vol = np.minimum(np.where(vol > 0, vol, 0.3), LIMITS["vol"][1])
    vega = european_greeks(batch.moved(vol=vol))[1 + GREEKS.index("vega")]
    return vol, np.maximum(vega / (2 * root), 0.5 * root / np.maximum(vol, 1e-3 / root_time))
