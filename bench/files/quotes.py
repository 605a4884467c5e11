"""From a sheet of quotes to a surface: what is kept, what is dropped and why, and the forwards."""

import datetime
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.files import curves, dividends, quote_layouts
from bench.files.curves import IMPLIED
from bench.files.quote_exercise import exercise_taken
from bench.files.sheets import SMALLEST_VOL, Sheet, sheet_in
from bench.files.source import Reading
from pricing import Curve, FittedSurface, Market, VolSurface, imply_market
from pricing.chains import choosing
from pricing.chains.choosing import FEWEST_QUOTES, SERIES, drop
from pricing.market.fitted import FITTED_VOLS

FIELDS = (*quote_layouts.NAMES, *curves.NAMES, *dividends.NAMES)  # what --column may name, beside quotes

Rate = float | Curve


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Quotes(FittedSurface):
    """The fit to the quotes that were kept, with what else their file said.

    `rows` has every quote's `line`, `expiry`, `strike`, `root` and the `reason` that it was dropped, or "". `series`
    has each expiry and root, as `ImpliedMarket.expiries` does. `carry` is "implied", "given", or "assumed" to be 0.
    `exercise` is "american" or "european", or empty if nothing says; prices are then taken as European.
    """

    name: str
    layout: str
    date: datetime.date | None
    underlyings: set[str]  # the ticker, if the file gives it
    exercise: str
    has_spot: bool  # or else it is only the forwards, run back to today
    carry: str
    cash: str  # where the cash dividends came from, in words
    rows: pd.DataFrame
    series: pd.DataFrame

    @property
    def surface(self) -> VolSurface:
        """The quotes as they stand, under the paper's interpolation."""
        return VolSurface(expiries=self.expiries, strikes=self.strikes, vols=self.vols)

    @property
    def dropped(self) -> dict[str, list[int]]:
        """For each reason, the line of each quote."""
        return _dropped(self.rows)

    @property
    def dropped_count(self) -> int:
        return len(self.rows) - len(self.vols)

    def to_frame(self) -> pd.DataFrame:
        """A row for each quote: `expiry` in years; `strike` and `forward` in currency; `vol` and `fitted_vol`."""
        return super().to_frame()[["expiry", "strike", "vol", "forward", "fitted_vol"]]

    def __repr__(self) -> str:
        return f"Quotes({self.name}: {len(self.vols):,} kept and {self.dropped_count:,} dropped, spot={self.spot:g})"


def quotes_in(
    path: Path,
    spot: float | None,
    reading: Reading,
    repo: Rate | str | None = None,
    dividend: Rate = 0.0,
    collateral: Rate | None = None,
    assumed_repo: Rate = 0.0,
    cash: Any = None,
    exercise: Any = None,
    is_for_americans: bool = False,
) -> Quotes:
    """Spot and date may come from the file. With no repo, forwards are implied where they can be, and else assumed.

    `cash` is what --dividends gives. Quotes whose `exercise` nothing gives are taken to be like the trades.
    """
    sheet = sheet_in(path, spot, reading)
    option = "--exercise" if reading.is_main_file else "--quote-exercise"
    sheet = replace(sheet, exercise=exercise_taken(sheet, option, exercise, is_for_americans))
    schedule = (
        None if cash is None else dividends.schedule_of(cash, replace(reading, date=sheet.date), sheet.underlyings)
    )
    rows = sheet.rows.astype({"reason": object})
    drop(rows, rows["strike"] <= 0, "its strike is 0")
    live = rows[rows["reason"] == ""]
    if live.empty:
        raise _nothing_usable(sheet.name, rows)
    priced = live[(live["sign"] != 0) & (live["bid"] > 0) & (live["ask"] >= live["bid"])]
    pairs = priced.drop_duplicates([*SERIES, "strike", "sign"]).duplicated([*SERIES, "strike"])
    if repo == IMPLIED and not pairs.any():
        crossed = (live["bid"] > live["ask"]).sum()
        raise ValueError(
            f"{sheet.name} has no call and put with bids and asks at one strike, so no forward can be implied. "
            + f"In {crossed:,} of its {len(live):,} quotes the bid is above the ask. " * bool(crossed)
            + "Give --repo a rate"
            + "; or, to use any single prices, --ignore its column of vols" * bool(live["bid"].isna().all())
        )
    by_prices = repo == IMPLIED or _prices_come_first(priced, live)
    carry = IMPLIED if repo == IMPLIED or (repo is None and by_prices and pairs.any()) else "given"
    if repo is None and carry != IMPLIED:
        carry, repo = "assumed", assumed_repo
    if sheet.spot is None and carry != IMPLIED:
        raise ValueError(
            f"{sheet.name} holds no spot, so --spot must give it" + "; or say --repo implied" * bool(pairs.any())
        )
    if sheet.spot is None and (schedule or sheet.exercise == "american"):
        needs = "cash dividends" if schedule else "American quotes"
        raise ValueError(f"{sheet.name} holds no spot, which {needs} need, so --spot must give it")
    market: dict[str, Any] = {"spot": sheet.spot, "repo": None if carry == IMPLIED else repo, "dividend": dividend}
    if schedule:
        dividends.check_size(schedule, sheet.spot)
        market["dividends"] = schedule.dividends
    terms = {"collateral": collateral, "exercise": sheet.exercise or "european"}
    try:
        surface, series = _from_prices(rows, market | terms) if by_prices else _from_vols(rows, market)
    except ValueError as error:
        raise ValueError(f"{sheet.name}: {error}") from None
    if surface is None:
        raise _nothing_usable(sheet.name, rows)
    fields = surface.given() | ({"repo": None} if carry == "assumed" and not by_prices else {})  # a Market may give it
    return Quotes(
        **fields, **_about(sheet), carry=carry, cash=schedule.origin if schedule else "", rows=rows, series=series
    )


def _about(sheet: Sheet) -> dict[str, Any]:
    told = {name: getattr(sheet, name) for name in ("name", "layout", "date", "underlyings", "exercise")}
    return told | {"has_spot": sheet.spot is not None}


def _dropped(rows: pd.DataFrame) -> dict[str, list[int]]:
    return {reason: sorted(lines.tolist()) for reason, lines in rows.groupby("reason")["line"] if reason}


def _nothing_usable(name: str, rows: pd.DataFrame) -> ValueError:
    reasons = "; ".join(f"{len(lines):,} because {reason}" for reason, lines in _dropped(rows).items())
    return ValueError(f"{name} has no usable quotes. Dropped: {reasons or 'none'}")


def _prices_come_first(priced: pd.DataFrame, live: pd.DataFrame) -> bool:
    """Before a vendor's vols, unless they are last prices, which are stale, or a stray few."""
    vols, spreads = live["vol"].count(), priced[priced["ask"] > priced["bid"]]
    return not vols or 2 * len(spreads) >= vols or spreads.groupby(SERIES)["strike"].nunique().max() >= FEWEST_QUOTES


def _from_prices(rows: pd.DataFrame, market: dict[str, Any]) -> tuple[Any, Any]:
    drop(rows, rows["sign"] == 0, "it does not say whether it is a call or a put")
    _refuse_clashes(rows[(rows["bid"] > 0) & (rows["ask"] >= rows["bid"])], ["sign"], ["bid", "ask"], "prices")
    live = rows[rows["reason"] == ""]
    names = {"expiries": "expiry", "strikes": "strike", "bids": "bid", "asks": "ask", "roots": "root"}
    chain = {keyword: live[name].to_numpy() for keyword, name in names.items()}
    try:
        found = imply_market(**chain, kinds=np.where(live["sign"] > 0, "call", "put"), **market)
    except choosing.NoUsableQuotes as error:
        rows.loc[live.index, "reason"] = error.reasons.to_numpy()
        return None, None
    rows.loc[live.index, "reason"] = found.quotes["reason"].to_numpy()
    return found.surface, found.expiries


def _from_vols(rows: pd.DataFrame, market: dict[str, Any]) -> tuple[Any, Any]:
    carry = Market(**market, collateral=0.0, funding=0.0)
    series = choosing.series_of(rows)
    series["forward"] = carry.forward(series["expiry"].to_numpy())
    rows["forward"] = carry.forward(rows["expiry"].fillna(0).clip(lower=0).to_numpy())
    choosing.drop_in_the_money(rows)
    drop(rows, rows["vol"].isna(), f"its vol is missing, or below {SMALLEST_VOL:.1%}, a feed's sign for none")
    drop(rows, rows["vol"] > FITTED_VOLS[1], f"its vol is above {FITTED_VOLS[1]:,.0%}")
    drop(rows, rows.duplicated([*SERIES, "strike", "vol", "reason"]), "it repeats an earlier quote")
    _refuse_clashes(rows, [], ["vol"], "vols")
    choosing.one_series_each(rows, series, fewest=1)
    kept = rows[rows["reason"] == ""]
    if kept.empty:
        return None, None
    return FittedSurface(expiries=kept["expiry"], strikes=kept["strike"], vols=kept["vol"], **market), series


def _refuse_clashes(rows: pd.DataFrame, more: list[str], values: list[str], what: str) -> None:
    place = [*SERIES, "strike", *more]
    live = rows[rows["reason"] == ""].drop_duplicates([*place, *values])
    clashes = live[live.duplicated(place, keep=False)].sort_values([*place, "line"]).head(2)
    if not clashes.empty:
        first, second = clashes.itertuples()
        shown = " and ".join("/".join(f"{value:g}" for value in row) for row in clashes[values].to_numpy())
        raise ValueError(
            f"lines {first.line} and {second.line} give different {what}, {shown}, for strike {first.strike:g} at "
            f"{first.expiry:.4g} years. Remove one; if they are a call and a put, name the column that says so with "
            "--column kind=NAME; or pick one set of quotes with --where"
        )
