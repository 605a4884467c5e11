"""The one reader of vol quotes: what it keeps, and what it drops and why."""

import datetime
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.files import curves, headers, quote_layouts
from bench.files.conventions import OF_VOLS
from bench.files.numbers import LARGEST_BARE_VOL, blank, fractions, numbers
from bench.files.source import Reading
from bench.files.tables import Table, read_table
from bench.files.times import with_valuation_date
from bench.files.underlyings import are_one, underlyings
from pricing import Curve, Market, VolSurface

FIELDS = (*quote_layouts.NAMES, *curves.NAMES)  # what --column may name, where quotes and curves are read
SMALLEST_VOL = 0.001  # feeds write 0, -1 or 0.00001 where they found no vol
_FARTHEST_STRIKE = 1.5  # some strike lies within this factor of spot
_LARGEST_SPOT_MOVE = 0.05  # between the file's spot and the user's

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
    table = read_table(path, lambda row: quote_layouts.judge(row, reading), reading)
    table.source.reading = with_valuation_date(table, quote_layouts.dated_names(table))
    tickers = _one_underlying(table)
    _refuse_other_vols(table)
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
    if (
        reading.across is None
        and not kept["strike"].min() / _FARTHEST_STRIKE < spot < kept["strike"].max() * _FARTHEST_STRIKE
    ):
        raise ValueError(
            f"{path.name}: strikes from {kept['strike'].min():g} to {kept['strike'].max():g} are far from a spot of "
            f"{spot:g}. Check --spot; or say what they are, with --across percent, moneyness or strike"
        )
    nodes = {"expiries": kept["expiry"], "strikes": kept["strike"], "vols": kept["vol"]}
    market: dict[str, Any] = {"spot": spot, "date": date, "repo": repo, "dividend": dividend}
    return Quotes(
        name=path.name, layout=layout, dropped=dropped, underlyings=tickers, listed=_listed(rows), **nodes, **market
    )


def _one_underlying(table: Table) -> set[str]:
    column, tickers = underlyings(table)
    if column and not are_one(tickers):
        raise ValueError(
            f"{table.source.name}: column {column.name} names several underlyings, and a surface is for one. "
            f"Pick it with --where {column.name}=NAME; {column.if_harmless}"
        )
    return tickers


def _refuse_other_vols(table: Table) -> None:
    for column in map(table.column, table.heeded()):
        words, cells = headers.words(column.header), column.text.str.lower()
        if re.search(f"type|model|convention|unit|basis|{OF_VOLS.words}", words):
            other = cells.str.match("normal|bachelier|shifted|local|variance|bps?$")
            if re.search(OF_VOLS.words, words):
                other |= ~cells.str.fullmatch(f"(?:{OF_VOLS.usual}|bid|ask)?")
            column.reject(other, f"is not a Black-Scholes vol; pick other rows with --where, or {column.if_harmless}")


def _spot(table: Table, given: float | None) -> float:
    name, names = table.source.name, quote_layouts.NAMES
    if given is not None:
        for column in map(table.column, table.positions("spot", names)):
            stated = numbers(column.on_trial())
            if (stated > 0).any() and abs((median := np.median(stated[stated > 0])) / given - 1) > _LARGEST_SPOT_MOVE:
                raise ValueError(
                    f"{name}: column {column.name} gives a spot of {median:g}, not {given:g}, so the quotes seem to be "
                    f"of another day or underlying. Check the spot; {column.if_harmless}"
                )
        return given
    found = table.find("spot", names)
    spots = np.unique(numbers(found.where(~blank(found)))) if found else np.empty(0)
    table.source.raise_faults()
    if len(spots) != 1 or spots[0] <= 0:
        raise ValueError(f"{name} has no column that holds one spot, so --spot must give it")
    return spots.item()


def _listed(rows: pd.DataFrame) -> pd.DataFrame:
    """Some files bid and ask in vol, and those are no prices."""
    listed = rows[(rows["sign"].abs() == 1) & (rows["expiry"] > 0) & (rows["bid"] > 0) & (rows["ask"] >= rows["bid"])]
    known = listed[listed["vol"] > 0]
    if any((scale * known["vol"]).between(known["bid"], known["ask"]).mean() > 0.5 for scale in (1, 100)):
        listed = listed.head(0)
    return listed.sort_values(["expiry", "strike"])


def _rows(strip: quote_layouts.Strip, number: int) -> pd.DataFrame:
    known = {
        "expiry": strip.expiry,
        "strike": strip.strike,
        "sign": strip.sign,
        "bid": strip.bid,
        "ask": strip.ask,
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
            "name the column that says so with --column kind=NAME; or pick one set of quotes with --where"
        )
