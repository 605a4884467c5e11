"""The one reader of vol quotes: what it keeps, and what it drops and why."""

import datetime
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bench.files import curves, quote_layouts
from bench.files.numbers import LARGEST_BARE_VOL, blank, fractions, looks_numeric, numbers
from bench.files.source import Reading, one_line
from bench.files.tables import Table, read_table
from bench.files.times import with_valuation_date
from pricing import Curve, Market, VolSurface

FIELDS = (*quote_layouts.NAMES, *curves.NAMES)  # what --column may name, where quotes and curves are read
SMALLEST_VOL = 0.001  # feeds write 0, -1 or 0.00001 where they found no vol

Rate = float | Curve


@dataclass(frozen=True)
class Quotes:
    name: str
    layout: str
    spot: float
    date: datetime.date | None
    surface: VolSurface
    dropped: dict[str, list[int]]  # for each reason, the line of each quote


def read_quotes(path: Path, spot: float | None, reading: Reading, repo: Rate = 0.0, dividend: Rate = 0.0) -> Quotes:
    """Spot and date may come from the file. The rates give the forward, which decides the out-of-the-money side."""
    table = read_table(path, lambda row: quote_layouts.judge(row, reading), reading)
    table.source.reading = with_valuation_date(table, quote_layouts.NAMES)
    spot, date = _spot(table, spot), table.source.reading.date
    layout, strips = quote_layouts.strips(table, spot)
    table.source.raise_faults()
    carry = Market(spot=spot, repo=repo, collateral=0.0, funding=0.0, dividend=dividend)
    rows = pd.concat([_rows(strip, number) for number, strip in enumerate(strips)], ignore_index=True)
    _drop(rows, rows["expiry"] <= 0, "it has expired")
    _drop_in_the_money(rows, carry)
    for number, strip in enumerate(strips):
        in_strip = (rows["strip"] == number).to_numpy()
        wanted = (rows["reason"] == "").to_numpy() & in_strip
        rows.loc[wanted, "vol"] = fractions(strip.vols.where(wanted[in_strip]), "vol", LARGEST_BARE_VOL)
    table.source.raise_faults()
    _drop(rows, ~(rows["vol"] >= SMALLEST_VOL), f"its vol is below {SMALLEST_VOL:.1%}, a feed's sign for none")
    _drop_repeats(rows, path.name)
    kept = rows[rows["reason"] == ""]
    dropped = {reason: sorted(group["line"]) for reason, group in rows.groupby("reason") if reason}
    if kept.empty:
        reasons = "; ".join(f"{len(lines):,} because {reason}" for reason, lines in dropped.items())
        raise ValueError(f"{path.name} has no usable quotes. Dropped: {reasons or 'none'}")
    surface = VolSurface(expiries=kept["expiry"], strikes=kept["strike"], vols=kept["vol"])
    return Quotes(path.name, layout, spot, date, surface, dropped)


def _spot(table: Table, given: float | None) -> float:
    names = table.find("underlying", quote_layouts.NAMES)
    if (
        names
        and not any(map(looks_numeric, names.text.head(1)))
        and names.where(~blank(names)).text.str.casefold().nunique() > 1
    ):
        raise ValueError(
            f"{table.source.name}: column {one_line(names.header)!r} names several underlyings; a surface is for one"
        )
    if given is not None:
        return given
    column = table.find("spot", quote_layouts.NAMES)
    spots = np.unique(numbers(column.where(~blank(column)))) if column else np.empty(0)
    table.source.raise_faults()
    if len(spots) != 1 or spots[0] <= 0:
        raise ValueError(f"{table.source.name} has no column that holds one spot, so --spot must give it")
    return spots.item()


def _rows(strip: quote_layouts.Strip, number: int) -> pd.DataFrame:
    known = {
        "expiry": strip.expiry,
        "strike": strip.strike,
        "sign": strip.sign,
        "line": strip.vols.cells.index,
    }
    return pd.DataFrame(
        known | {"strip": number, "vol": np.nan, "reason": np.where(blank(strip.vols), "it has no vol", "")}
    )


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
            "name the column that says so with --column kind=NAME"
        )
