"""The market that a chain of bids and asks implies."""

from dataclasses import dataclass

import numpy as np

from pricing.chains import choosing
from pricing.chains.choosing import FEWEST_QUOTES, SERIES, SOONEST, Frame, drop
from pricing.chains.parity import NEAR_FOR_FORWARD, Pairs, growth_curve, joining_forward, pooled_rates
from pricing.engines.implied import implied_vol
from pricing.inputs.fields import Field, as_numbers, check_limits
from pricing.kernels.rows import LIMITS
from pricing.market.fitted import FITTED_VOLS, FittedSurface, one_value
from pricing.market.market import Market
from pricing.market.rates import average_rate, combined
from pricing.market.term_structures import Curve
from pricing.products.european import European

_NARROWEST = 1e-6  # of strike, for a pair's half spread


@dataclass(frozen=True, kw_only=True, eq=False)
class ImpliedMarket:
    """What `imply_market` finds. The surface holds the spot, repo and dividend that give the forwards.

    `quotes` has a row for each quote, in the order given, with its `forward`, its own `vol`, `bid_vol` and `ask_vol`,
    and the `reason` that it was left out, or "". `expiries` has a row for each expiry and root, with the `forward` and
    `discount` that were used, the `parity_forward` and its `leeway` in currency, the count of `pairs`, and a `reason`.
    """

    surface: FittedSurface
    collateral: float | Curve
    quotes: Frame
    expiries: Frame

    def market(self, *, funding: float | Curve) -> Market:
        """In which a fully collateralised option has the quotes' price."""
        carry = {name: getattr(self.surface, name) for name in ("spot", "repo", "dividend")}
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
) -> ImpliedMarket:
    """Forwards, discounts and a FittedSurface from the bids and asks of European options, in currency.

    Without `repo`, each expiry's forward comes from put-call parity; without `collateral`, its discount does too.
    A bid or an ask may be NaN. `roots` tells apart series that share an expiry, such as SPX and SPXW.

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
    rows = _rows(expiries, strikes, kinds, bids, asks, roots)
    series, collateral = _parity(rows, collateral)
    series["forward"] = series["parity_forward"]
    if repo is not None:
        carry = Market(spot=spot, repo=repo, dividend=dividend, collateral=0.0, funding=0.0)
        series["forward"] = carry.forward(series["expiry"].to_numpy())
    rows = rows.merge(series[[*SERIES, "forward"]], how="left", on=SERIES)
    drop(rows, ~(rows["forward"] > 0), "its expiry has no call and put at one strike to give the forward")
    choosing.drop_in_the_money(rows)
    _own_vols(rows, collateral)
    is_all_thin = not rows[rows["reason"] == ""].groupby(SERIES).size().max() >= FEWEST_QUOTES
    choosing.one_series_each(rows, series, 1 if is_all_thin and repo is not None else FEWEST_QUOTES)
    kept = rows[rows["reason"] == ""]
    if kept.empty:
        raise choosing.NoUsableQuotes(rows["reason"])
    if repo is None:
        used = series[series["reason"] == ""]
        spot, growth = growth_curve(used["expiry"].to_numpy(), used["forward"].to_numpy(), spot)
        repo = combined(growth, dividend, 1)
    names = {"expiries": "expiry", "strikes": "strike", "vols": "vol", "bid_vols": "bid_vol", "ask_vols": "ask_vol"}
    nodes = {field: kept[name].to_numpy() for field, name in names.items()}
    surface = FittedSurface(**nodes, spot=spot or 0.0, repo=repo, dividend=dividend)
    return ImpliedMarket(surface=surface, collateral=collateral, quotes=rows, expiries=series)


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


def _parity(rows: Frame, collateral: float | Curve | None) -> tuple[Frame, float | Curve]:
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


def _own_vols(rows: Frame, collateral: float | Curve) -> None:
    live = rows[rows["reason"] == ""]
    expiry, strike, sign, bid, ask, forward = live[["expiry", "strike", "sign", "bid", "ask", "forward"]].to_numpy().T
    trade = European(strike=strike, expiry=expiry, kind=np.where(sign > 0, "call", "put"), csa="full")
    market = Market(spot=forward, repo=0.0, collateral=collateral, funding=0.0)
    mid, low, high = implied_vol(np.array([(bid + ask) / 2, bid, ask]), trade, market).vol
    for name, vols in {"vol": mid, "bid_vol": np.fmax(low, 0.0), "ask_vol": np.where(high >= 0, high, 2 * mid)}.items():
        rows[name] = np.nan
        rows.loc[live.index, name] = vols
    drop(rows, ~rows["vol"].between(*FITTED_VOLS), "no vol gives its mid price")
