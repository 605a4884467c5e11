"""Values a book: prices, position values, the funding adjustment, and totals by CSA."""

import contextlib
import dataclasses
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bench.desk.netting import price_under_thresholds
from bench.files.positions import Group, Growth, Positions
from models.records import Record
from models.validation import pricers
from models.validation.pricers import Answer, Candidate, ModelFault
from pricing import (
    Barrier,
    ClosedForm,
    Csa,
    European,
    Market,
    MonteCarlo,
    Pde,
    Runner,
    Status,
    Unsupported,
    implied_vol,
)
from pricing.kernels.rows import Floats
from pricing.market.market import RATES

# Each Greek's column says what it is per.
GREEK_COLUMNS = {
    "delta": "delta_per_unit_spot",
    "gamma": "gamma_per_unit_spot2",
    "vega": "vega_per_unit_vol",
    "theta": "theta_per_year",
    "vanna": "vanna_per_unit_spot_vol",
    "volga": "volga_per_unit_vol2",
    **{f"rho_{rate}": f"rho_{rate}_per_unit_rate" for rate in RATES},
}
_MOST_CSAS_LISTED = 12
_UNDER_THRESHOLDS = 2.0  # in place of a share, for the totals
_PRICED = (Status.OK, Status.FALLBACK, Status.EXTRAPOLATED)

Columns = dict[str, Any]


@dataclass(frozen=True)
class Choice:
    """A reference pricer, any model, or "auto": the closed form where there is one, and else the PDE or Monte Carlo."""

    name: str
    paths: int
    seed: int
    runner: Runner

    def for_group(self, number: int, group: Group, model: Candidate | None) -> list[Candidate]:
        """The pricers to try, in turn. Each group has its own seed, so that all rows' errors are independent."""
        slow = {"monte-carlo": MonteCarlo(paths=self.paths, seed=self.seed + (number << 32)), "pde": Pde()}
        known = {name: Candidate(name, pricer, settings={"runner": self.runner}) for name, pricer in slow.items()}
        known["closed-form"] = Candidate("closed-form", ClosedForm())
        if self.name == "auto":
            return [known["closed-form"], known["pde" if type(group.trade.csa) is Csa else "monte-carlo"]]
        return [model or known[self.name]]


def value_book(positions: Positions, choice: Choice, greeks: bool) -> tuple[Columns, Record]:
    """The columns to add, and the totals."""
    model = None if choice.name in ("auto", "closed-form", "monte-carlo", "pde") else pricers.load(choice.name)
    added: Columns = defaultdict(lambda: np.full(len(positions.lines), np.nan))
    used, shares, variance = [], np.empty(len(positions.lines)), np.zeros(len(positions.lines))
    for number, group in enumerate(positions.groups):
        premium = None if positions.premium is None else positions.premium[group.rows]
        try:
            name, columns = _by_first_able(
                group, choice.for_group(number, group, model), greeks, premium, choice.runner
            )
        except ValueError as error:
            lines = positions.lines[group.rows]
            some = f" (in the {len(lines):,} rows of the same kind as line {lines[0]}, counted from 0)"
            raise ValueError(f"{error}{some * (len(positions.groups) > 1)}") from None
        used.append(name)
        for name, values in columns.items():
            added[name][group.rows] = values
        shares[group.rows] = _UNDER_THRESHOLDS if type(group.trade.csa) is Csa else group.trade.share
        variance[group.rows] = (group.quantity * columns.get("std_error", 0.0)) ** 2
    if greeks and GREEK_COLUMNS["delta"] not in added:
        raise Unsupported("Greeks are given for European options without thresholds only")
    added["status"][positions.extrapolated & (added["status"] <= Status.FALLBACK)] = Status.EXTRAPOLATED
    names = [status.name for status in Status]
    statuses = {
        name: pd.Categorical.from_codes(np.nan_to_num(added[name], nan=Status.MISSING).astype(np.int8), names)
        for name in added
        if name.endswith("status")
    }
    record = {
        "pricer": ", ".join(dict.fromkeys(used)),
        "totals": _totals(added, shares, variance),
        "statuses": {name: column.value_counts()[lambda n: n > 0].to_dict() for name, column in statuses.items()},
        "rates_in_usual_order": all(
            group.market.rates_in_usual_order(group.trade) for group in positions.groups if group.growth == Growth.RATES
        ),
    }
    return dict(added) | statuses, record


def _by_first_able(group: Group, candidates: list[Candidate], *arguments: Any) -> tuple[str, Columns]:
    *preferred, last = candidates
    for pricer in preferred:
        with contextlib.suppress(Unsupported):
            return pricer.name, _value_group(group, pricer, *arguments)
    return last.name, _value_group(group, last, *arguments)


def _value_group(group: Group, pricer: Candidate, greeks: bool, premium: Floats | None, runner: Runner) -> Columns:
    trade, market, implied = group.trade, group.market, None
    is_plain = type(trade) is European and type(trade.csa) is not Csa
    if premium is not None and is_plain:
        implied = implied_vol(premium, trade, market)
        if market.vol is None:
            market = dataclasses.replace(market, vol=np.nan_to_num(implied.vol))
    if is_plain:
        market = market.at(trade)
    sensitivities = _greek_columns(pricer, trade, market) if greeks and is_plain else {}
    if group.growth == Growth.FUTURE:  # no rate moves its forward
        sensitivities |= {name: 0.0 for name in sensitivities if name.startswith(("rho_repo", "rho_dividend"))}
    answer, funded = _prices(dataclasses.replace(group, market=market), pricer, runner)
    _refuse_unexplained(answer, pricer)
    columns: Columns = {"price": answer.price, "status": answer.status}
    if answer.std_error is not None:
        columns["std_error"] = answer.std_error
    columns |= {
        "value": group.quantity * answer.price,
        "funding_adjustment": group.quantity * (answer.price - funded) + 0.0,
    }
    columns |= sensitivities
    if implied:
        no_vol = np.isnan(implied.vol) & (group.market.vol is None)
        columns = {n: np.where(no_vol, implied.status if n == "status" else np.nan, v) for n, v in columns.items()}
        columns |= {"implied_vol": implied.vol, "implied_vol_status": implied.status, "price_bound": implied.bound}
    return columns


def _prices(group: Group, pricer: Candidate, runner: Runner) -> tuple[Answer, Floats]:
    """The prices, and what they would be under full collateral."""
    trade, market = group.trade, group.market
    if type(trade.csa) is Csa:
        funded = ClosedForm().price(dataclasses.replace(trade, csa="full"), market).price
        return price_under_thresholds(group, pricer, funded, runner), funded
    answer = pricer.ask(trade, market)
    if isinstance(trade, Barrier) and np.any(trade.rebate):  # a rebate may be paid before expiry
        return answer, pricer.ask(dataclasses.replace(trade, csa="full"), market).price
    return answer, answer.price * (market.discount(1.0, trade.expiry) / market.discount(trade.share, trade.expiry))


def _refuse_unexplained(answer: Answer, pricer: Candidate) -> None:
    if count := np.sum(~np.isfinite(answer.price) & np.isin(answer.status, _PRICED)):
        raise ModelFault(f"{pricer.name} returned {count:,} prices that are not finite")
    if not np.isin(answer.status, list(Status)).all():
        raise ModelFault(f"{pricer.name} returned a .status that is not a pricing.Status")


def _greek_columns(pricer: Candidate, trade: European, market: Market) -> Columns:
    found, shape = pricer.call("greeks", trade, market), np.shape(trade.strike)
    columns = {}
    for name, column in GREEK_COLUMNS.items():
        columns[column] = pricer.checked(name, getattr(found, name, None), shape)
        if getattr(found, "std_error", None) is not None:
            columns[f"{column}_std_error"] = pricer.checked(name, getattr(found.std_error, name, None), shape)
    return columns


def _totals(added: Columns, shares: Floats, variance: Floats) -> list[Record]:
    rows = pd.DataFrame({name: added[name] for name in ("value", "funding_adjustment")})
    rows = rows.assign(
        rows=1, unpriced=np.isnan(added["price"]), **({"variance": variance} if "std_error" in added else {})
    )
    names = {value: f"{100 * value:g}% collateral" for value in pd.unique(shares)[: _MOST_CSAS_LISTED + 1]}
    if len(names) > _MOST_CSAS_LISTED:
        shares, names = np.where((shares > 0) & (shares < 1), 0.5, shares), {0.5: "partial"}
    names |= {0.0: "zero", 1.0: "full", _UNDER_THRESHOLDS: "threshold"}
    sums = {names[value]: total for value, total in rows.groupby(shares).sum().iterrows()} | {"All": rows.sum()}
    return [{"csa": name, **total.to_dict()} for name, total in sums.items()]
