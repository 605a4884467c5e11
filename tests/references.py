"""Independent references, and the inputs that several tests share."""

import os
import subprocess
import sys

import mpmath as mp
import numpy as np
import QuantLib as ql

from pricing import European, Market

BASE = {"spot": 80.0, "strike": 85.0, "expiry": 0.5, "r": 0.04, "dividend": 0.01, "vol": 0.25}
PAPER = {"spot": 51_564.09, "repo": 0.07, "collateral": 0.055, "funding": 0.085}
TODAY = ql.Date(9, 4, 2019)


def inputs(product=European, **changes):
    """The base case with changes. `r` sets repo, collateral and funding alike."""
    given = {"kind": "call", "csa": "zero"} | BASE | changes
    given = dict.fromkeys(("repo", "collateral", "funding"), given.pop("r")) | given
    market = Market(**{name: given.pop(name) for name in (*Market.FIELDS, "dividends") if name in given})
    return product(**given), market


def rows_of(trade, market):
    return zip(*np.broadcast_arrays(*trade.columns, *market.columns), strict=True)


def exact_price(strike, expiry, sign, share, spot, vol, repo, collateral, funding, dividend):
    """In mpmath, at the caller's precision."""
    strike, expiry, share, spot, vol, repo = map(mp.mpf, (strike, expiry, share, spot, vol, repo))
    forward, total_vol = spot * mp.exp((repo - dividend) * expiry), vol * mp.sqrt(expiry)
    d1 = mp.log(forward / strike) / total_vol + total_vol / 2
    discount = mp.exp(-(share * collateral + (1 - share) * funding) * expiry)
    return discount * sign * (forward * mp.ncdf(sign * d1) - strike * mp.ncdf(sign * (d1 - total_vol)))


def ql_flat(rate):
    return ql.YieldTermStructureHandle(ql.FlatForward(TODAY, float(rate), ql.Actual365Fixed()))


def ql_process(spot, vol, growth, dividend):
    ql.Settings.instance().evaluationDate = TODAY
    vols = ql.BlackVolTermStructureHandle(ql.BlackConstantVol(TODAY, ql.NullCalendar(), vol, ql.Actual365Fixed()))
    return ql.BlackScholesMertonProcess(ql.QuoteHandle(ql.SimpleQuote(spot)), dividend, growth, vols)


def ql_terms(kind, strike, days):
    payoff = ql.PlainVanillaPayoff(ql.Option.Call if kind == "call" else ql.Option.Put, strike)
    return payoff, ql.EuropeanExercise(TODAY + int(days))


def ql_european(kind, strike, days, process, discount):
    option = ql.VanillaOption(*ql_terms(kind, strike, days))
    option.setPricingEngine(ql.AnalyticEuropeanEngine(process, discount))
    return option


def ql_american(kind, strike, days, spot, vol, rate, dividend):
    """Good to about 3e-8 of strike. It refuses two boundaries."""
    option = ql.VanillaOption(ql_terms(kind, float(strike), days)[0], ql.AmericanExercise(TODAY, TODAY + int(days)))
    process = ql_process(float(spot), float(vol), ql_flat(rate), ql_flat(dividend))
    option.setPricingEngine(ql.QdFpAmericanEngine(process, ql.QdFpAmericanEngine.highPrecisionScheme()))
    return option.NPV()


def run_python(code, cwd=None, **environment):
    done = subprocess.run(
        [sys.executable, "-P", "-c", code], env=os.environ | environment, cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def ql_on_a_grid(kind, strike, days, process, cash=(), american=True, nodes=200):
    """QuantLib's finite differences, extrapolated. `cash` pairs days with amounts."""
    payoff, exercise = ql_terms(kind, float(strike), days)
    option = ql.VanillaOption(payoff, ql.AmericanExercise(TODAY, TODAY + int(days)) if american else exercise)
    paid = [ql.FixedDividend(amount, TODAY + day) for day, amount in cash if day <= days]

    def price(steps):
        option.setPricingEngine(ql.FdBlackScholesVanillaEngine(process, paid, steps, nodes))
        return option.NPV()

    return 2 * price(nodes) - price(nodes // 2)
