"""Parity for American quotes, which holds only once the premium for early exercise is out of them.

That premium depends on the rates, and the rates on parity, so the two are found together.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pricing.chains import parity
from pricing.chains.choosing import FEWEST_QUOTES, SERIES, Frame, options_of
from pricing.engines.auto import Auto
from pricing.engines.implied import implied_vol
from pricing.kernels.rows import Floats
from pricing.market.market import Market
from pricing.market.term_structures import Curve
from pricing.products.american import American
from pricing.products.european import European

TOLERANCE = 1e-5  # of strike; far inside any spread

_ENGINE = Auto(tolerance=TOLERANCE)
_MOST_ROUNDS, _REMEMBERED = 16, 3
_SETTLED, _GOOD_ENOUGH = 0.02, 0.5  # of a forward's leeway: what a round aims to move it by, and the most that it may
_OPTION = [*SERIES, "strike"]

# From the expiries, their forwards and the discount rate.
MarketOf = Callable[[Floats, Floats, float | Curve], Market]


def american_parity(
    rows: Frame, spot: float, collateral: float | Curve | None, market_of: MarketOf
) -> tuple[Frame, float | Curve]:
    """As `parity.by_series`, from the quotes near the money."""
    series, rate = parity.by_series(rows, collateral)
    if collateral is None and series["pairs"].max() < 2:
        raise ValueError(
            "no expiry has calls and puts at two strikes to imply the collateral rate, on which early exercise "
            "depends; give it"
        )
    near = _near_the_money(rows, series, spot, parity.NEAR_FOR_SLOPE if collateral is None else parity.NEAR_FOR_FORWARD)
    used = _one_for_each_expiry(rows, series)
    if not len(used):
        return series, rate
    times, pairs = series["expiry"].to_numpy()[used], series["pairs"]
    forward, leeway = series[["parity_forward", "leeway"]].to_numpy()[used].T
    allowed = np.tile(np.fmax(_SETTLED * leeway / forward, TOLERANCE), 2) * np.repeat([1, 5], len(used))

    def state(found: Frame) -> Floats:
        logs = np.log(found[["parity_forward", "discount"]].to_numpy()[used].T.ravel())
        return logs / allowed

    tried, moves, best, least = [state(series)], [], (series, rate), np.inf
    for _ in range(_MOST_ROUNDS):
        forward, discount = np.exp(tried[-1] * allowed).reshape(2, -1)
        rate = Curve.from_discounts(times=times, discounts=discount) if collateral is None else collateral
        premium = _near_premiums(near, market_of(times, forward, rate))
        european = near.assign(bid=near["bid"] - premium, ask=near["ask"] - premium)
        european["reason"] = np.where(np.isnan(premium), "no vol gives it", "")
        found, rate = parity.by_series(european, collateral)
        found = series[SERIES].merge(found, how="left").fillna({"discount": series["discount"]}).assign(pairs=pairs)
        moves.append(np.nan_to_num(state(found) - tried[-1]))
        if (size := np.abs(moves[-1]).max()) < least:
            best, least = (found, rate), size
        if least <= 1:
            break
        tried.append(_next_try(tried, moves))
    if least <= _GOOD_ENOUGH / _SETTLED:  # stale pairs may come and go from round to round
        return best
    raise ValueError(
        "the quotes settle on no forwards as Americans. Check the spot and the dividends"
        + ", or give the collateral rate" * (collateral is None)
    )


def premiums(rows: Frame, vols: Floats, market: Market) -> Floats:
    """What early exercise adds to each row's price at these vols; NaN where there is no vol."""
    at_vols = replace(market, vol=np.nan_to_num(vols))
    early, late = (_ENGINE.price(options_of(rows, product), at_vols).price for product in (American, European))
    return np.where(np.isnan(vols), np.nan, np.maximum(early - late, 0.0))


def _near_premiums(near: Frame, market: Market) -> Floats:
    """A pair takes the vol of its side that is out of the money, since the other's may barely depend on vol."""
    leads = near[near["leads"]]
    mids = ((leads["bid"] + leads["ask"]) / 2).to_numpy()
    vols = leads[_OPTION].assign(vol=implied_vol(mids, options_of(leads, American), market, TOLERANCE).vol)
    return premiums(near, near[_OPTION].merge(vols, how="left")["vol"].to_numpy(), market)


def _near_the_money(rows: Frame, series: Frame, spot: float, strikes: int) -> Frame:
    """So many pairs of each series, and the quotes that check a forward from few."""
    live = rows[rows["reason"] == ""].merge(series.loc[series["parity_forward"] > 0, [*SERIES, "parity_forward"]])
    live["money"] = live["parity_forward"].clip(lower=spot)  # a call below spot may go before the dividend
    live = live.assign(apart=(live["strike"] - live["money"]).abs()).sort_values(["apart", "strike"])
    # What may be worth exercising now says nothing of the rates, and would only hold each round back.
    has_time_value = live["bid"] > live["sign"] * (spot - live["strike"])
    live = live[has_time_value | (live.groupby([*SERIES, "sign"]).cumcount() < parity.JOINED)].copy()
    live["is_paired"] = live.duplicated(_OPTION, keep=False)
    is_in_the_money = (live["sign"] > 0) == (live["strike"] < live["money"])
    live["leads"] = ~(live["is_paired"] & is_in_the_money)
    is_near_pair = live["is_paired"] & (live.groupby([*SERIES, "sign", "is_paired"]).cumcount() < strikes)
    return live[is_near_pair | (live.groupby([*SERIES, "sign"]).cumcount() < parity.JOINED)].reset_index(drop=True)


def _one_for_each_expiry(rows: Frame, series: Frame) -> Any:
    """The places of the series that are likely to make the surface."""
    strikes = rows[rows["reason"] == ""].groupby(SERIES, as_index=False)["strike"].nunique()
    sized = series.merge(strikes, how="left")[series["parity_forward"] > 0]
    sized = sized[sized["strike"] >= min(FEWEST_QUOTES, sized["strike"].max())]
    return sized.groupby("expiry")["strike"].idxmax().to_numpy(int)


def _next_try(tried: list[Floats], moves: list[Floats]) -> Floats:
    """Anderson's mixing of the last few rounds. Alone they would close only half the gap each, or less."""
    last_moves, ends = np.array(moves[-_REMEMBERED - 1 :]), np.add(tried, moves)[-_REMEMBERED - 1 :]
    weights = np.linalg.lstsq(np.diff(last_moves, axis=0).T, last_moves[-1], rcond=1e-6)[0]
    return ends[-1] - weights @ np.diff(ends, axis=0)
