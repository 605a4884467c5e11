"""The Greeks that an engine's own solution does not hold, from solving again with an input moved."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pricing.engines.batch import Batch
from pricing.kernels.greeks import GREEKS
from pricing.kernels.rows import Floats
from pricing.products.csa import Csa

MOMENT = 1e-12  # years


class Bump(NamedTuple):
    """Parallel moves in some of a market's fields."""

    vol: Any = 0.0
    repo: Any = 0.0
    collateral: Any = 0.0
    funding: Any = 0.0


class Local(NamedTuple):
    """A value, and its derivatives in spot."""

    value: Floats
    delta: Floats
    gamma: Floats


def greek_lines(
    batch: Batch, base: Local, solve: Callable[[Bump], Local], size: float, theta: Floats, only_up: bool = False
) -> Floats:
    """The value and the GREEKS. `size` is the relative move in vol; a rate moves the forward by a like share of it.

    Lower vols can give a surface calendar arbitrage. With `only_up`, a cubic through three higher ones stands in.
    """
    expiry, share = batch.column("expiry"), batch.column("share")
    vol = size * batch.column("vol")
    rate = np.minimum(np.maximum(vol * np.sqrt(expiry), 1e-7) / 10, size / 50) / np.maximum(expiry, 1e-4)
    up = solve(Bump(vol=vol))
    if only_up:
        twice, thrice = (np.array(solve(Bump(vol=times * vol))) for times in (2, 3))
        down = Local(*(4 * (base + twice) - 6 * np.array(up) - thrice))
    else:
        down = solve(Bump(vol=-vol))

    def rho(*names: str) -> Floats:
        higher, lower = (solve(Bump(**dict.fromkeys(names, move))).value for move in (rate, -rate))
        return (higher - lower) / (2 * rate)

    by_growth, by_discount = rho("repo"), rho("collateral", "funding")
    by_funding = rho("funding") if type(batch.trade.csa) is Csa else (1 - share) * by_discount
    per_vol = np.divide(1.0, vol, out=np.zeros(batch.count), where=vol > 1e-9 * size)
    named = {
        "delta": base.delta,
        "gamma": base.gamma,
        "vega": (up.value - down.value) * per_vol / 2,
        "theta": theta,
        "vanna": (up.delta - down.delta) * per_vol / 2,
        "volga": (up.value - 2 * base.value + down.value) * per_vol**2,
        "rho_repo": by_growth,
        "rho_collateral": by_discount - by_funding,
        "rho_funding": by_funding,
        "rho_dividend": -by_growth,
    }
    return np.array([base.value, *(named[name] for name in GREEKS)]) + 0.0  # never -0


def decay(batch: Batch, local: Local) -> Floats:
    """Theta wherever the holder waits, by the pricing equation, on the rates of the next moment."""
    spot, growth, discount = batch.column("spot"), batch.log_growth(MOMENT) / MOMENT, batch.interest(MOMENT) / MOMENT
    return discount * local.value - spot * (growth * local.delta + 0.5 * batch.column("vol") ** 2 * spot * local.gamma)


def exercised_lines(batch: Batch) -> Floats:
    """The value and the GREEKS of exercising now."""
    lines, sign = np.zeros((1 + len(GREEKS), batch.count)), batch.column("sign")
    lines[0], lines[1 + GREEKS.index("delta")] = sign * (batch.column("spot") - batch.column("strike")), sign
    return lines
