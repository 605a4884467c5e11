"""A surface's quotes, as a calibration sees them."""

from typing import Any, NamedTuple

import numpy as np

from pricing.engines.implied import implied_vol
from pricing.inputs.fields import check_limits
from pricing.kernels.rows import LIMITS, Floats
from pricing.market.fitted import FITTED_VOLS, FittedSurface, one_value
from pricing.market.market import RATES, Market
from pricing.market.rates import log_growth
from pricing.market.term_structures import VolSurface
from pricing.products.european import European
from pricing.results import ImpliedVols, brief

MOST_CASH = 0.1  # of spot
_FARTHEST = 30.0  # standard deviations; a little further out a price underflows, and gives no vol
_FAR_RATIO, _FAR_DEVIATIONS = 2.0, 2.0  # of a strike from its forward; real quotes are never all past both
_HIGHEST_VOL = 5.0  # the search goes no higher
_MISFIT = 0.005  # in vol: a few parameters miss real quotes by this much, so a tighter spread earns no more weight


class Quotes(NamedTuple):
    """In order of expiry. `log_moneyness` is ln(forward / strike), in a market without cash dividends."""

    expiries: Floats
    strikes: Floats
    vols: Floats
    weights: Floats  # of each error, before it is squared
    log_moneyness: Floats


def quotes_of(surface: VolSurface, market: Market) -> Quotes:
    if not isinstance(surface, VolSurface):
        raise ValueError(f"surface must be a VolSurface or a FittedSurface, but it is {brief(surface)}")
    if not isinstance(market, Market):
        raise ValueError(f"market must be a Market, but it is {brief(market)}")
    for name in ("spot", *RATES):
        one_value(name, market.column(name))
    check_limits("strikes", surface.strikes, LIMITS["spot"])
    check_limits("vols", surface.vols, FITTED_VOLS)
    if (usual := np.median(surface.vols)) > _HIGHEST_VOL:
        raise ValueError(
            f"vols are decimal, but their median is {usual:g}, or {usual:.0%}; if in percent, divide by 100"
        )
    weights = np.ones(len(surface.vols))
    if isinstance(surface, FittedSurface):
        last = surface.expiries[-1]
        if surface.dividends is not None and surface.dividends.count_by(last) and not market.pays_cash_by(last):
            raise ValueError("the surface's vols were implied with cash dividends; give the market those dividends too")
        if surface.bid_vols is not None:
            weights = _MISFIT / np.hypot(_MISFIT, (surface.ask_vols - surface.bid_vols) / 2)
    log_moneyness = _log_moneyness(surface, market)
    distance, deviation = np.abs(log_moneyness), surface.vols * np.sqrt(surface.expiries)
    has_price = distance < _FARTHEST * deviation
    if np.all(~has_price | (distance > np.maximum(np.log(_FAR_RATIO), _FAR_DEVIATIONS * deviation))):
        raise ValueError(
            f"every strike, from {surface.strikes.min():g} to {surface.strikes.max():g}, is far from its forward. "
            "Strikes are in the currency of spot, so multiply a moneyness by spot; or check the spot"
        )
    return Quotes(surface.expiries, surface.strikes, surface.vols, weights * has_price, log_moneyness)


def _log_moneyness(surface: VolSurface, market: Market) -> Floats:
    """A cash dividend acts on an option as a fall in spot if it is early, and as a rise in strike if it is late.

    That split (Bos and Vandermark 2002) holds to first order under any dynamics that scales with spot. So spot's own
    vol at a strike is the vol without dividends at the strike and spot that it gives.
    """
    carry, expiries = (market.column("repo"), market.column("dividend")), surface.expiries
    spot, growth = market.column("spot"), log_growth(*carry, expiries)
    if market.dividends is None:
        return np.log(spot / surface.strikes) + growth
    times = market.dividends.times
    is_paid = np.arange(len(times)) < market.dividends.count_by(expiries)[:, None]
    values = is_paid * market.dividends.amounts * np.exp(-log_growth(*carry, times))
    paid, late = values.sum(axis=1), values @ times / expiries
    if paid[-1] > MOST_CASH * spot:
        raise ValueError(
            f"cash dividends take {paid[-1] / spot:.0%} of spot by the last expiry, and a calibration holds up to "
            f"{MOST_CASH:.0%}; leave out the longest expiries, or imply the vols with the later dividends as a yield"
        )
    return np.log((spot - paid + late) / (surface.strikes * np.exp(-growth) + late))


def out_of_the_money(expiries: Floats, strikes: Floats, log_moneyness: Floats) -> European:
    return European(strike=strikes, expiry=expiries, kind=np.where(log_moneyness > 0, "put", "call"), csa="full")


def vols_by(price: Any, trade: European, market: Market) -> ImpliedVols:
    return implied_vol(price(trade, market).price, trade, market)
