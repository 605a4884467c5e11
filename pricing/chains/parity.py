"""Put-call parity: a call less the put at its strike is the discount times (forward - strike)."""

from dataclasses import dataclass

import numpy as np

from pricing.chains import choosing
from pricing.chains.choosing import SERIES, Frame
from pricing.kernels.rows import Floats
from pricing.market.dividends import Dividends
from pricing.market.forwards import net_of_cash
from pricing.market.rates import average_rate, combined
from pricing.market.term_structures import Curve

NEAR_FOR_SLOPE, NEAR_FOR_FORWARD = 31, 11  # strikes; early exercise and stale quotes spoil those farther out
_NARROWEST = 1e-6  # of strike, for a pair's half spread
_ROUNDS = 4
JOINED = 4  # quotes on each side
_WIDEST_JOIN = 8.0  # times the price at the money: about three deviations, over which a cubic serves
_DISCOUNTS = (0.05, 2.0)
_RATE_DRIFT = 0.003  # how far rates may differ, for each factor of e between two expiries
_RATE_SIZE = 0.3  # which decides only where no expiry says anything
_LARGEST_LATER_GROWTH = 0.25  # a year


@dataclass(frozen=True)
class Pairs:
    """The strikes of one expiry at which both a call and a put are quoted."""

    strike: Floats
    gap: Floats  # the call's mid less the put's
    half_spread: Floats  # of that gap

    def near_the_money(self, count: int) -> "Pairs":
        money = np.median(self.strike + self.gap)
        money = np.median((self.strike + self.gap)[np.argsort(np.abs(self.strike - money))[:NEAR_FOR_SLOPE]])
        near = np.argsort(np.abs(self.strike - money), kind="stable")[:count]
        return Pairs(self.strike[near], self.gap[near], self.half_spread[near])

    def weights(self, misses: Floats, scale: float) -> Floats:
        """Tukey's: a pair that misses by three of its half spreads, times the scale, has no say."""
        return np.maximum(1 - (misses / (3 * scale * self.half_spread)) ** 2, 0) ** 2 / self.half_spread**2

    def scale(self, misses: Floats) -> float:
        """Above 1 where the pairs disagree by more than their spreads."""
        return max(1.0, float(np.median(np.abs(misses) / self.half_spread)))

    def discount(self) -> tuple[float, float]:
        """With its standard error. Siegel's repeated medians give a start that stale quotes do not move."""
        near = self.near_the_money(NEAR_FOR_SLOPE)
        if (count := len(near.strike)) < 2:
            return 1.0, np.inf
        others = ~np.eye(count, dtype=bool)
        rise, run = (np.subtract.outer(line, line)[others].reshape(count, -1) for line in (near.gap, near.strike))
        slope = float(np.median(np.median(rise / run, axis=1)))
        level = np.median(near.gap - slope * near.strike)
        scale = near.scale(near.gap - level - slope * near.strike)
        for _ in range(_ROUNDS):
            weights = self.weights(self.gap - level - slope * self.strike, scale)
            if np.count_nonzero(weights) < 2:
                return 1.0, np.inf
            apart = self.strike - (centre := np.average(self.strike, weights=weights))
            spread = float(weights @ apart**2)
            slope = float((weights * apart) @ self.gap) / spread
            level = np.average(self.gap, weights=weights) - slope * centre
        return (-slope, scale / np.sqrt(3 * spread)) if _DISCOUNTS[0] < -slope < _DISCOUNTS[1] else (1.0, np.inf)

    def forward(self, discount: float) -> tuple[float, float]:
        """With how far from it another forward could lie, and still suit the typical pair."""
        near = self.near_the_money(NEAR_FOR_FORWARD)
        each = near.strike + near.gap / discount
        forward = np.median(each)
        scale = near.scale(discount * (each - forward))
        for _ in range(_ROUNDS):
            forward = np.average(each, weights=near.weights(discount * (each - forward), scale))
        return forward, scale * float(np.median(near.half_spread)) / discount


def by_series(rows: Frame, collateral: float | Curve | None) -> tuple[Frame, float | Curve]:
    """What parity says of each series that has not expired, and the discount rate."""
    live = rows.assign(mid=(rows["bid"] + rows["ask"]) / 2, half=(rows["ask"] - rows["bid"]) / 2)[rows["reason"] == ""]
    pairs = live[live["sign"] > 0].merge(live[live["sign"] < 0], on=[*SERIES, "strike"], suffixes=("", "_put"))
    lines = pairs["strike"], pairs["mid"] - pairs["mid_put"], pairs["half"] + pairs["half_put"]
    strike, gap, half = (line.to_numpy(float) for line in lines)
    chains = {
        key: Pairs(strike[at], gap[at], np.maximum(half[at], _NARROWEST * strike[at]))
        for key, at in pairs.groupby(SERIES).indices.items()
    }
    if collateral is None:
        collateral = pooled_rates(np.array([key[0] for key in chains]), list(chains.values())) if chains else 0.0
    series = choosing.series_of(rows)
    times = series["expiry"].to_numpy()
    series["discount"] = np.exp(-average_rate(collateral, times) * times)
    found = np.tile([np.nan, np.nan, 0.0], (len(series), 1))
    quoted, places = live[["strike", "sign", "mid", "half"]].to_numpy(float, copy=True), live.groupby(SERIES).indices
    quoted[:, 3] = np.maximum(quoted[:, 3], _NARROWEST * quoted[:, 0])
    for row, (expiry, root, discount) in enumerate(series.itertuples(index=False)):
        if chain := chains.get((expiry, root)):
            found[row] = *chain.forward(discount), len(chain.strike)
        if found[row, 2] < NEAR_FOR_FORWARD and (expiry, root) in places:  # so few pairs may all be stale
            joined, leeway = joining_forward(quoted[places[expiry, root]], discount)
            if joined > 0 and not (chain and abs(found[row, 0] - joined) <= leeway + chain.half_spread.min()):
                found[row, :2] = joined, leeway
    return series.assign(parity_forward=found[:, 0], leeway=found[:, 1], pairs=found[:, 2].astype(int)), collateral


def joining_forward(quotes: Floats, discount: float) -> Floats:
    """The forward at which puts and calls near the money join in one smooth curve, and the most it may be off.

    Each row of `quotes` is a strike, sign, mid and half spread, and no two need share a strike. Both results are NaN
    if they lie far apart, or no cubic passes through all their spreads.
    """
    strike, sign, mid, half_spread = quotes.T
    unknown, order = np.full(2, np.nan), np.argsort(strike)
    sides = order[sign[order] > 0], order[sign[order] < 0]
    if min(map(len, sides)) < JOINED:
        return unknown
    call, put = (np.interp(strike, strike[side], mid[side]) for side in sides)
    at = np.abs(call - put).argmin()
    near = np.concatenate([side[np.argsort(np.abs(strike[side] - strike[at]))[:JOINED]] for side in sides])
    apart, is_put, half = strike[near] - strike[at], sign[near] < 0, half_spread[near]
    if np.ptp(apart) > _WIDEST_JOIN * mid[near[[0, JOINED]]].min():
        return unknown
    terms = np.column_stack([-discount * is_put, np.vander(apart / np.ptp(apart), 4)]) / half[:, None]
    aims, inverse = (mid[near] - is_put * discount * apart) / half, np.linalg.pinv(terms)
    if np.abs(terms @ inverse @ aims - aims).max() > 1:
        return unknown
    return np.array([strike[at] + inverse[0] @ aims, np.abs(inverse[0]).sum()])


def pooled_rates(expiries: Floats, chains: list[Pairs]) -> Curve:
    """The discount rate to each expiry. One whose own slope says little, as a short one's does, follows the others."""
    discounts, errors = np.array([pairs.discount() for pairs in chains]).T
    times = np.unique(expiries)
    weights = 1 / ((errors / discounts / expiries) ** 2 + (_RATE_DRIFT * np.log(expiries / times[:, None])) ** 2)
    return Curve(times=times, rates=weights @ (-np.log(discounts) / expiries) / (weights.sum(axis=1) + _RATE_SIZE**-2))


def growth_curve(expiries: Floats, forwards: Floats, spot: float | None) -> tuple[float, Curve]:
    """Spot, and the growth that takes it through the forwards. Beyond them it grows as over their later half.

    With no spot, the forwards are run back to today.
    """
    logs = np.log(forwards)

    def growth(first: int, last: int) -> float:
        rate = (logs[last] - logs[first]) / (expiries[last] - expiries[first]) if first != last else 0.0
        return float(np.clip(rate, -_LARGEST_LATER_GROWTH, _LARGEST_LATER_GROWTH))

    if spot is None:
        later = min(int(np.searchsorted(expiries, 2 * expiries[0])), len(expiries) - 1)
        spot = float(forwards[0] * np.exp(-expiries[0] * growth(0, later)))
    expiries, logs = np.append(0.0, expiries), np.append(0.0, logs - np.log(spot))
    halfway = max(int(np.searchsorted(expiries, expiries[-1] / 2, side="right")) - 1, min(len(forwards) - 1, 1))
    times = np.append(expiries[1:], expiries[-1] + 1)
    rates = np.append(logs[1:], logs[-1] + growth(halfway, len(forwards))) / times
    for i in np.flatnonzero(np.abs(rates) > 99)[:1]:
        raise ValueError(
            f"a spot of {spot:g} is too far from the quotes' forward of {forwards[i]:g} at {times[i]:.3g} years"
        )
    return spot, Curve(times=times, rates=rates)


def repo_through(
    expiries: Floats, forwards: Floats, spot: float, dividend: float | Curve, dividends: Dividends | None
) -> Curve:
    """The repo that gives these forwards, net of the yield and the cash."""
    growth = net_of_cash(lambda gross: growth_curve(expiries, gross, spot)[1], forwards, expiries, dividends)
    return combined(growth, dividend, 1)
