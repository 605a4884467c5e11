"""Made-up option chains, as untidy as real ones. Their prices come from SciPy, not from our pricers."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

SPOT, RATE, GROWTH = 5000.0, 0.04, 0.025


def black(forward, strike, deviation, sign):
    d1 = np.log(forward / strike) / deviation + deviation / 2
    return sign * (forward * ndtr(sign * d1) - strike * ndtr(sign * (d1 - deviation)))


def true_prices(expiry, strike, sign, vol=0.18, rho=-0.7, jump=0.0):
    """An SSVI smile, times a jump up or down by this share."""
    theta = vol**2 * expiry
    phi = 1.0 / np.sqrt(theta * (1 + theta))

    def at(forward):
        x = phi * np.log(strike / forward)
        return black(forward, strike, np.sqrt(theta / 2 * (1 + rho * x + np.hypot(x + rho, np.sqrt(1 - rho**2)))), sign)

    forward = SPOT * np.exp(GROWTH * expiry)
    return np.exp(-RATE * expiry) * (at(forward * (1 + jump)) + at(forward * (1 - jump))) / 2


def chain(seed=0, expiries=(0.1, 0.5, 1), strikes=40, tick=0.05, spread=0.01, stale=0.0, crossed=0.0, **smile):
    """Calls and puts. The true price lies anywhere in the middle of a spread, unless the quote is stale."""
    random, vol = np.random.default_rng(seed), smile.get("vol", 0.18)
    parts = []
    for expiry in expiries:
        deviation = min(np.hypot(vol * np.sqrt(expiry), smile.get("jump", 0)), 0.7)
        reach = np.sinh(np.linspace(-random.uniform(1, 2.8), random.uniform(0.8, 1.9), strikes))
        levels = np.unique(np.round(SPOT * np.exp(deviation * reach), 2))
        parts += [pd.DataFrame({"expiry": float(expiry), "strike": levels, "sign": sign}) for sign in (1, -1)]
    rows = pd.concat(parts, ignore_index=True)
    price = true_prices(rows["expiry"], rows["strike"], rows["sign"], **smile)
    half = spread / 2 * np.sqrt(price * price.clip(upper=SPOT / 50) ** 0.5 * 10) + tick / 2
    is_stale = random.random(len(rows)) < stale
    moved = is_stale * random.choice([-1, 1], len(rows)) * (4 * half + price * random.uniform(0, 0.3, len(rows)))
    mid = price + half * random.uniform(-0.7, 0.7, len(rows)) + moved
    bid, ask = np.floor((mid - half) / tick).clip(0) * tick, np.ceil((mid + half) / tick).clip(1) * tick
    is_crossed = random.random(len(rows)) < crossed
    return rows.assign(
        kind=np.where(rows["sign"] > 0, "call", "put"),
        bid=np.where(is_crossed, ask, bid),
        ask=np.where(is_crossed, bid, ask),
        price=price,
        is_sound=~(is_stale | is_crossed),
    )


def keywords(rows):
    names = {"expiries": "expiry", "strikes": "strike", "kinds": "kind", "bids": "bid", "asks": "ask"}
    return {keyword: rows[name].to_numpy() for keyword, name in names.items()}
