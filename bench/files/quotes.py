"""The one reader of vol quotes: what it keeps, and what it drops and why."""

import datetime
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.files import curves, quote_layouts
from bench.files.sheets import SMALLEST_VOL, sheet_in
from bench.files.source import Reading
from pricing import Curve, Market, VolSurface

FIELDS = (*quote_layouts.NAMES, *curves.NAMES)  # what --column may name, where quotes and curves are read

Rate = float | Curve


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Quotes(VolSurface):
    """The surface of the quotes that were kept, with what else their file said."""

    name: str
    layout: str
    spot: float
    date: datetime.date | None
    repo: Rate
    dividend: Rate
    dropped: dict[str, list[int]]  # for each reason, the line of each quote
    underlyings: set[str]  # the ticker, if the file gives it
    listed: pd.DataFrame  # the calls and puts that have a bid and an ask, by expiry and strike

    @property
    def surface(self) -> VolSurface:
        return VolSurface(expiries=self.expiries, strikes=self.strikes, vols=self.vols)

    @property
    def dropped_count(self) -> int:
        return sum(map(len, self.dropped.values()))

    def to_frame(self) -> pd.DataFrame:
        """A row for each quote: `expiry` in years, `strike` in currency, and a decimal `vol`."""
        return pd.DataFrame({"expiry": self.expiries, "strike": self.strikes, "vol": self.vols})

    def __repr__(self) -> str:
        return f"Quotes({self.name}: {len(self.vols):,} kept and {self.dropped_count:,} dropped, spot={self.spot:g})"


def quotes_in(path: Path, spot: float | None, reading: Reading, repo: Rate = 0.0, dividend: Rate = 0.0) -> Quotes:
    """Spot and date may come from the file. The rates give the forward, which decides the out-of-the-money side."""
    sheet = sheet_in(path, spot, reading)
    if sheet.spot is None:
        raise ValueError(f"{sheet.name} has no column that holds one spot, so --spot must give it")
    rows = sheet.rows.copy()
    _drop_in_the_money(rows, Market(spot=sheet.spot, repo=repo, collateral=0.0, funding=0.0, dividend=dividend))
    _drop(rows, rows["vol"].isna(), f"its vol is missing, or below {SMALLEST_VOL:.1%}, a feed's sign for none")
    _drop_repeats(rows, path.name)
    kept = rows[rows["reason"] == ""]
    dropped = {reason: sorted(group["line"]) for reason, group in rows.groupby("reason") if reason}
    if kept.empty:
        reasons = "; ".join(f"{len(lines):,} because {reason}" for reason, lines in dropped.items())
        raise ValueError(f"{path.name} has no usable quotes. Dropped: {reasons or 'none'}")
    nodes = {"expiries": kept["expiry"], "strikes": kept["strike"], "vols": kept["vol"]}
    market: dict[str, Any] = {"spot": sheet.spot, "date": sheet.date, "repo": repo, "dividend": dividend}
    return Quotes(
        name=path.name,
        layout=sheet.layout,
        dropped=dropped,
        underlyings=sheet.underlyings,
        listed=_listed(rows),
        **nodes,
        **market,
    )


def _listed(rows: pd.DataFrame) -> pd.DataFrame:
    listed = rows[(rows["sign"].abs() == 1) & (rows["expiry"] > 0) & (rows["bid"] > 0) & (rows["ask"] >= rows["bid"])]
    return listed.sort_values(["expiry", "strike"])


def _drop(rows: pd.DataFrame, chosen: pd.Series, reason: str) -> None:
    rows.loc[chosen & (rows["reason"] == ""), "reason"] = reason


def _drop_in_the_money(rows: pd.DataFrame, carry: Market) -> None:
    """Only where an expiry lists both sides: a file of calls alone keeps them all."""
    live = rows[rows["reason"] == ""]
    forward = carry.forward(live["expiry"].to_numpy())
    in_the_money = np.where(live["sign"] > 0, live["strike"] < forward, live["strike"] >= forward)
    both_sides = live.groupby("expiry")["sign"].transform("nunique") > 1
    _drop(rows, (both_sides & in_the_money).reindex(rows.index, fill_value=False), "it is the in-the-money side")


def _drop_repeats(rows: pd.DataFrame, name: str) -> None:
    place = ["expiry", "strike"]
    _drop(rows, rows.duplicated([*place, "vol", "reason"]), "it repeats an earlier quote")
    live = rows[rows["reason"] == ""]
    clashes = live[live.duplicated(place, keep=False)].sort_values([*place, "line"]).head(2)
    if not clashes.empty:
        first, second = clashes.itertuples()
        raise ValueError(
            f"{name}: lines {first.line} and {second.line} give different vols, {first.vol:g} and {second.vol:g}, "
            f"for strike {first.strike:g} at {first.expiry:.4g} years. Remove one; if they are a call and a put, "
            "name the column that says so with --column kind=NAME; or pick one set of quotes with --where"
        )
