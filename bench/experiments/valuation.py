"""Values a book: prices, position values, the funding adjustment, and totals by CSA."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from bench.experiments.records import Record
from bench.files.positions import Positions
from bench.pricers import Answer, Candidate, ModelFault
from pricing import European, Market, Status, implied_vol
from pricing.kernels.rows import Floats

# Each Greek's column says what it is per.
GREEK_COLUMNS = {
    "delta": "delta_per_unit_spot",
    "gamma": "gamma_per_unit_spot2",
    "vega": "vega_per_unit_vol",
    "theta": "theta_per_year",
    "vanna": "vanna_per_unit_spot_vol",
    "volga": "volga_per_unit_vol2",
    **{f"rho_{rate}": f"rho_{rate}_per_unit_rate" for rate in ("repo", "collateral", "funding", "dividend")},
}
_MOST_CSAS_LISTED = 12


def value_book(positions: Positions, pricer: Candidate, greeks: bool) -> tuple[dict[str, Any], Record]:
    """The columns to add, and the totals."""
    trade, market, implied = positions.trade, positions.market, None
    no_vol = np.zeros(len(positions.quantity), bool)
    if positions.premium is not None:
        implied = implied_vol(positions.premium, trade, market)
        if market.vol is None:
            no_vol = np.isnan(implied.vol)
            market = dataclasses.replace(market, vol=np.nan_to_num(implied.vol))
    market = market.at(trade)
    answer = pricer.ask(trade, market)
    _refuse_unexplained(answer, pricer)
    added: dict[str, Any] = {"price": answer.price, "status": answer.status}
    if answer.std_error is not None:
        added["std_error"] = answer.std_error
    added["value"] = positions.quantity * answer.price
    added["funding_adjustment"] = added["value"] * _unfunded_share(trade, market) + 0.0
    if greeks:
        added |= _greek_columns(pricer, trade, market)
    if implied:
        added = {name: np.where(no_vol, implied.status if name == "status" else np.nan, v) for name, v in added.items()}
        added |= {"implied_vol": implied.vol, "implied_vol_status": implied.status, "price_bound": implied.bound}
    statuses = {name: _status_names(added[name]) for name in added if name.endswith("status")}
    record = {
        "totals": _totals(positions, added),
        "statuses": {name: column.value_counts()[lambda n: n > 0].to_dict() for name, column in statuses.items()},
        "rates_in_usual_order": market.rates_in_usual_order(trade),
    }
    return added | statuses, record


def _refuse_unexplained(answer: Answer, pricer: Candidate) -> None:
    if count := np.sum(~np.isfinite(answer.price) & (answer.status <= Status.FALLBACK)):
        raise ModelFault(f"{pricer.name} returned {count:,} prices that are not finite")
    if not np.isin(answer.status, list(Status)).all():
        raise ModelFault(f"{pricer.name} returned a .status that is not a pricing.Status")


def _status_names(codes: Any) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, [status.name for status in Status])


def _unfunded_share(trade: European, market: Market) -> Any:
    """(V - V under full collateral) / V. Only the discount differs, so nothing need be priced twice."""
    return 1 - market.discount(1.0, trade.expiry) / market.discount(trade.share, trade.expiry)


def _greek_columns(pricer: Candidate, trade: European, market: Market) -> dict[str, Floats]:
    found, shape = pricer.call("greeks", trade, market), np.shape(trade.strike)
    columns = {}
    for name, column in GREEK_COLUMNS.items():
        columns[column] = pricer.checked(name, getattr(found, name, None), shape)
        if getattr(found, "std_error", None) is not None:
            columns[f"{column}_std_error"] = pricer.checked(name, getattr(found.std_error, name, None), shape)
    return columns


def _totals(positions: Positions, added: dict[str, Any]) -> list[Record]:
    """Rows are simulated independently, so their variances add."""
    rows = pd.DataFrame({name: added[name] for name in ("value", "funding_adjustment")})
    rows = rows.assign(rows=1, unpriced=np.isnan(added["price"]))
    if "std_error" in added:
        rows["variance"] = (positions.quantity * added["std_error"]) ** 2
    share = np.broadcast_to(positions.trade.share, len(rows))
    if len(pd.unique(share)) > _MOST_CSAS_LISTED:
        share = np.where((share > 0) & (share < 1), 0.5, share)
        names = {0.5: "partial"}
    else:
        names = {value: f"{100 * value:g}% collateral" for value in pd.unique(share)}
    names |= {0.0: "zero", 1.0: "full"}
    sums = {names[value]: total for value, total in rows.groupby(share).sum().iterrows()} | {"All": rows.sum()}
    return [{"csa": name, **total.to_dict()} for name, total in sums.items()]
