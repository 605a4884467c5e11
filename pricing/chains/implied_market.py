"""The market that a chain of bids and asks implies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pricing.chains import choosing, parity
from pricing.chains.choosing import FEWEST_QUOTES, SERIES, SOONEST, Frame, drop, options_of
from pricing.chains.early_exercise import TOLERANCE, american_parity, premiums
from pricing.engines.implied import implied_vol
from pricing.inputs.fields import Field, as_numbers, check_limits
from pricing.kernels.rows import LIMITS, Floats
from pricing.market.dividends import Dividends
from pricing.market.fitted import FITTED_VOLS, FittedSurface, one_value
from pricing.market.market import Market
from pricing.market.rates import average_rate
from pricing.market.term_structures import Curve
from pricing.products.american import American
from pricing.products.european import European
from pricing.results import Status

_NO_DISCOUNT: Any = {"collateral": 0.0, "funding": 0.0}
_PRODUCTS = {"european": European, "american": American}


@dataclass(frozen=True, kw_only=True, eq=False)
class ImpliedMarket:
    """What `imply_market` finds. The surface holds the spot, repo and dividends that give the forwards.

    `quotes` has a row for each quote, in the order given, with its `forward`, its own `vol`, `bid_vol` and `ask_vol`,
    and the `reason` that it was left out, or "". `expiries` has a row for each expiry and root, with the `forward` and
    `discount` that were used, the `parity_forward` and its `leeway` in currency, the count of `pairs`, and a `reason`;
    and the `repo` to that expiry, which is the rate for borrowing the share. Americans that were kept have a `premium`
    for early exercise, in currency, and their expiries a `mean_premium` and a `largest_premium`.
    """

    surface: FittedSurface
    collateral: float | Curve
    quotes: Frame
    expiries: Frame

    def market(self, *, funding: float | Curve) -> Market:
        """In which a fully collateralised option has the quotes' price."""
        carry = {name: getattr(self.surface, name) for name in ("spot", "repo", "dividend", "dividends")}
        return Market(vol=self.surface, collateral=self.collateral, funding=funding, **carry)


def imply_market(
    *,
    expiries: Field,
    strikes: Field,
    kinds: Field,
    bids: Field,
    asks: Field,
    roots: Field = "",
    spot: float | None = None,
    repo: float | Curve | None = None,
    dividend: float | Curve = 0.0,
    collateral: float | Curve | None = None,
    dividends: Dividends | None = None,
    exercise: str = "european",
) -> ImpliedMarket:
    """Forwards, discounts and a FittedSurface from the bids and asks of options, in currency.

    Without `repo`, each expiry's forward comes from put-call parity; without `collateral`, its discount does too.
    A bid or an ask may be NaN. `roots` tells apart series that share an expiry, such as SPX and SPXW.

    With `exercise="american"`, parity is applied once the premium for early exercise is out of the quotes, and vols
    are those of the Americans. With cash `dividends`, the repo is net of them. Both need `spot`.

    >>> bids, asks = [[13.65, 6.61, 2.25], [2.58, 5.33, 10.76]], [[13.75, 6.71, 2.35], [2.68, 5.43, 10.86]]
    >>> chain = {"expiries": 0.53, "strikes": [90, 100, 110], "kinds": [["call"], ["put"]]}
    >>> found = imply_market(**chain, bids=bids, asks=asks, spot=100)
    >>> print(f"{found.surface.forward(0.53):.1f} {found.surface.vol(expiry=0.53, strike=100):.2f}")
    101.3 0.21
    """
    given = {"spot": spot, "repo": repo, "collateral": collateral}
    spot, repo, collateral = (value if value is None else one_value(name, value) for name, value in given.items())
    dividend = one_value("dividend", dividend)
    if spot is None and repo is not None:
        raise ValueError("a repo gives forwards only with a spot")
    product = _PRODUCTS.get(str(exercise).lower())
    if product is None:
        raise ValueError(f'exercise must be "european" or "american", but it is {exercise!r}')
    if spot is None and (product is American or dividends is not None):
        raise ValueError("American quotes, and cash dividends, need a spot")

    def market_of(times: Floats, forwards: Floats, rate: float | Curve) -> Market:
        start = spot or parity.growth_curve(times, forwards, None)[0]
        carry = parity.repo_through(times, forwards, start, dividend, dividends) if repo is None else repo
        return Market(spot=start, repo=carry, dividend=dividend, dividends=dividends, collateral=rate, funding=0.0)

    given_carry = Market(spot=spot or 1.0, repo=repo or 0.0, dividend=dividend, dividends=dividends, **_NO_DISCOUNT)
    rows = _rows(expiries, strikes, kinds, bids, asks, roots)
    if product is American:
        series, collateral = american_parity(rows, given_carry.spot, collateral, market_of)
    else:
        series, collateral = parity.by_series(rows, collateral)
    series["forward"] = series["parity_forward"] if repo is None else given_carry.forward(series["expiry"].to_numpy())
    rows = rows.merge(series[[*SERIES, "forward"]], how="left", on=SERIES)
    drop(rows, ~(rows["forward"] > 0), "its expiry has no call and put at one strike to give the forward")
    choosing.drop_in_the_money(rows)
    on_forwards = Market(spot=_kept(rows)["forward"].to_numpy(), repo=0.0, collateral=collateral, funding=0.0)
    _own_vols(rows, European, on_forwards)
    is_all_thin = not _kept(rows).groupby(SERIES).size().max() >= FEWEST_QUOTES
    fewest = 1 if is_all_thin and repo is not None else FEWEST_QUOTES
    used = _chosen(rows, series, fewest)
    market = market_of(used["expiry"].to_numpy(), used["forward"].to_numpy(), collateral)
    if product is American or dividends is not None:  # Black's vols have served only to choose the series
        _own_vols(rows, product, market)
        _chosen(rows, series, fewest)
    kept = _kept(rows)
    series["repo"] = average_rate(market.repo, series["expiry"].to_numpy())
    if product is American:
        rows.loc[kept.index, "premium"] = premiums(kept, kept["vol"].to_numpy(), market)
        sizes = rows.groupby(SERIES, as_index=False)["premium"].agg(mean_premium="mean", largest_premium="max")
        series = series.merge(sizes, how="left")
    names = {"expiries": "expiry", "strikes": "strike", "vols": "vol", "bid_vols": "bid_vol", "ask_vols": "ask_vol"}
    nodes = {field: kept[name].to_numpy() for field, name in names.items()}
    surface = FittedSurface(**nodes, spot=market.spot, repo=market.repo, dividend=dividend, dividends=dividends)
    return ImpliedMarket(surface=surface, collateral=collateral, quotes=rows, expiries=series)


def _kept(rows: Frame) -> Frame:
    return rows[rows["reason"] == ""]


def _chosen(rows: Frame, series: Frame, fewest: int) -> Frame:
    choosing.one_series_each(rows, series, fewest)
    if _kept(rows).empty:
        raise choosing.NoUsableQuotes(rows["reason"])
    return _kept(series)


def _rows(expiries: Field, strikes: Field, kinds: Field, bids: Field, asks: Field, roots: Field) -> Frame:
    import pandas as pd

    trade = European(strike=1.0, expiry=1.0, kind=kinds, csa="full")
    numbers = {"expiry": expiries, "strike": strikes, "bid": bids, "ask": asks}
    given = {name: as_numbers(name, value) for name, value in numbers.items()}
    check_limits("expiry", given["expiry"], (-np.inf, LIMITS["expiry"][1]))
    check_limits("strike", given["strike"], LIMITS["spot"])
    fields = given | {"sign": trade.sign, "root": np.asarray(roots).astype(str)}
    try:
        lines = np.broadcast_arrays(*fields.values())
    except ValueError:
        shapes = ", ".join(f"{name} {np.shape(line)}" for name, line in fields.items() if np.ndim(line))
        raise ValueError(f"these shapes do not broadcast together: {shapes}") from None
    rows = pd.DataFrame(dict(zip(fields, map(np.ravel, lines), strict=True))).assign(reason="")
    drop(rows, rows["expiry"] < SOONEST, "it has expired")
    drop(rows, ~(rows["bid"] > 0), "it has no bid")
    drop(rows, ~rows["ask"].between(0, np.inf, inclusive="neither"), "it has no ask")
    drop(rows, rows["bid"] > rows["ask"], "its bid is above its ask")
    by_spread = rows.loc[(rows["ask"] - rows["bid"]).sort_values(kind="stable").index]
    repeats = by_spread.duplicated([*SERIES, "strike", "sign", "reason"]).sort_index()
    drop(rows, repeats, "it repeats another quote")
    return rows


def _own_vols(rows: Frame, product: Any, market: Market) -> None:
    live = _kept(rows)
    bid, ask = live[["bid", "ask"]].to_numpy().T
    found = implied_vol(np.array([(bid + ask) / 2, bid, ask]), options_of(live, product), market, TOLERANCE)
    mid, low, high = found.vol
    drop(rows, rows.index.isin(live.index[found.status[0] == Status.MANY_VOLS]), "it is worth exercising now")
    for name, vols in {"vol": mid, "bid_vol": np.fmax(low, 0.0), "ask_vol": np.where(high >= 0, high, 2 * mid)}.items():
        rows[name] = np.nan
        rows.loc[live.index, name] = vols
    drop(rows, ~rows["vol"].between(*FITTED_VOLS), "no vol gives its mid price")
