"""Unlike pricers to learn, written as their owners might. Each is in units of spot, strike or notional."""

import zlib
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from models.domain import sobol_points
from pricing import Barrier, ClosedForm, European, Market
from pricing.kernels.rows import Floats

_ASSETS = 4
_GRID = np.linspace(-8, 8, 1601)  # in deviations of the last exercise date's state


def _in_one_year(rate: float, dividend: float) -> tuple[Any, ...]:
    """QuantLib counts whole days, so time is scaled to make each expiry one year."""
    import QuantLib as ql

    today = ql.Settings.instance().evaluationDate
    curves = (ql.YieldTermStructureHandle(ql.FlatForward(today, r, ql.Actual365Fixed())) for r in (rate, dividend))
    return ql, today, *curves


def heston_call(strike: float, expiry: float, v0: float, theta: float, kappa: float, xi: float, rho: float) -> float:
    ql, today, flat, _ = _in_one_year(0.0, 0.0)
    scaled = (expiry * parameter for parameter in (v0, kappa, theta, xi))
    model = ql.HestonModel(ql.HestonProcess(flat, flat, ql.QuoteHandle(ql.SimpleQuote(1.0)), *scaled, rho))
    option = ql.VanillaOption(ql.PlainVanillaPayoff(ql.Option.Call, strike), ql.EuropeanExercise(today + 365))
    option.setPricingEngine(ql.ExponentialFittingHestonEngine(model))
    return option.NPV()


def american_put(spot: float, expiry: float, vol: float, rate: float, dividend: float) -> float:
    ql, today, rates, dividends = _in_one_year(rate * expiry, dividend * expiry)
    vols = ql.BlackConstantVol(today, ql.NullCalendar(), vol * expiry**0.5, ql.Actual365Fixed())
    quote = ql.QuoteHandle(ql.SimpleQuote(spot))
    process = ql.BlackScholesMertonProcess(quote, dividends, rates, ql.BlackVolTermStructureHandle(vols))
    option = ql.VanillaOption(ql.PlainVanillaPayoff(ql.Option.Put, 1.0), ql.AmericanExercise(today, today + 365))
    option.setPricingEngine(ql.QdFpAmericanEngine(process, ql.QdFpAmericanEngine.accurateScheme()))
    return option.NPV()


def _basket_payoffs(draws: Floats, expiry: float, correlation: float, **assets: float) -> Floats:
    """A call on the mean of the assets, with the call on their geometric mean as a control variate."""
    spots, vols = (np.array([assets[f"{name}_{k + 1}"] for k in range(_ASSETS)]) for name in ("spot", "vol"))
    covariance = expiry * np.outer(vols, vols) * (correlation + (1 - correlation) * np.eye(_ASSETS))
    centres = np.log(spots) - np.diag(covariance) / 2
    logs = centres[:, None] + np.linalg.cholesky(covariance) @ draws
    mean, deviation = centres.mean(), np.sqrt(covariance.mean())
    control = np.exp(mean + deviation**2 / 2) * ndtr(mean / deviation + deviation) - ndtr(mean / deviation)
    return np.maximum(np.exp(logs).mean(axis=0) - 1, 0) - np.maximum(np.exp(logs.mean(axis=0)) - 1, 0) + control


def basket_call(**inputs: float) -> dict[str, float]:
    draws = np.random.default_rng(zlib.crc32(repr(sorted(inputs.items())).encode())).standard_normal((_ASSETS, 20_000))
    payoffs = _basket_payoffs(draws, **inputs)
    return {"value": payoffs.mean(), "std_error": payoffs.std(ddof=1) / np.sqrt(len(payoffs))}


def basket_call_without_noise(**inputs: Floats) -> Floats:
    draws = ndtri(sobol_points(_ASSETS, 2**16, seed=0))
    rows = zip(*inputs.values(), strict=True)
    return np.array([_basket_payoffs(draws, **dict(zip(inputs, row, strict=True))).mean() for row in rows])


def bermudan_swaption(
    strike: float, rate: float, slope: float, reversion: float, vol: float, years: int, side: str
) -> float:
    """Yearly exercise into a swap that ends in `years`, in Hull and White's model written as Hagan's linear one."""
    times = np.arange(years + 1.0)
    discounts, loadings = np.exp(-(rate + slope * times / 10) * times), -np.expm1(-reversion * times) / reversion
    variances = vol**2 * np.expm1(2 * reversion * times) / (2 * reversion)
    state, value = _GRID * np.sqrt(variances[-2]), np.zeros_like(_GRID)
    for year in range(int(years) - 1, 0, -1):
        later = loadings[year:, None]
        bonds = discounts[year:, None] * np.exp(-later * state - later**2 * variances[year] / 2)
        payer = bonds[0] - bonds[-1] - strike * bonds[1:].sum(axis=0)
        density = np.exp(-(state**2) / (2 * (variances[year] - variances[year - 1])))
        value = np.convolve(np.maximum(value, payer if side == "payer" else -payer), density / density.sum(), "same")
    return value[len(state) // 2]


def risky_bond(
    coupon: Floats, years: Floats, level: Floats, slope: Floats, hump: Floats, decay: Floats, hazard: Floats
) -> Floats:
    """Yearly coupons on a Nelson-Siegel curve, with 40% recovered at the end of a year of default."""
    times = np.arange(1.0, 31.0)[:, None]
    short = -np.expm1(-times / decay) * decay / times
    alive = np.exp(-(level + slope * short + hump * (short - np.exp(-times / decay)) + hazard) * times)
    return np.sum(alive * ((coupon + 0.4 * np.expm1(hazard)) * (times <= years) + (times == years)), axis=0)


def _market(spot: Floats, vol: Floats, rate: Floats) -> Market:
    return Market(spot=spot, vol=vol, repo=rate, collateral=rate, funding=rate)


def knock_out_call(spot: Floats, barrier: Floats, expiry: Floats, vol: Floats, rate: Floats) -> Floats:
    """It is worth nothing at or below the barrier, which makes a kink."""
    trade = Barrier(strike=1.0, expiry=expiry, kind="call", csa="full", barrier=barrier, style="down-out")
    return ClosedForm().price(trade, _market(spot, vol, rate)).price


def european_call(spot: Floats, expiry: Floats, vol: Floats, rate: Floats) -> Floats:
    return (
        ClosedForm().price(European(strike=1.0, expiry=expiry, kind="call", csa="full"), _market(spot, vol, rate)).price
    )
