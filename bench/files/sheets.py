"""Every quote in a file, as it stands. A sheet knows no forward, and drops no side."""

import datetime
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.files import grids, headers, quote_layouts
from bench.files import quote_facts as facts
from bench.files.chains import Chain
from bench.files.contracts import symbol_columns
from bench.files.conventions import OF_VOLS
from bench.files.numbers import LARGEST_BARE_VOL, fractions, numbers
from bench.files.quote_layouts import Strip
from bench.files.source import Reading
from bench.files.tables import Table, read_shared_table
from bench.files.titles import blocks_of, titles_of
from bench.files.underlyings import VARIANT, of_one_underlying
from pricing.kernels.rows import Floats

SMALLEST_VOL = 0.001  # feeds write 0, -1 or 0.00001 where they found no vol


@dataclass(frozen=True, kw_only=True, eq=False)
class Sheet:
    """`rows` has `line`; `expiry`, in years; `strike`; `sign`, 0 if unsaid; `root`; `bid` and `ask`, as prices; the
    vendor's decimal `vol`, NaN if junk; and `reason`, which is empty unless no market could use the row. A file
    that `bench surface` wrote gives `saved_forward` too."""

    name: str
    layout: str
    spot: float | None  # None only for a chain of prices
    date: datetime.date | None
    underlyings: set[str]  # the ticker, if the file gives it
    exercise: str  # "american", "european", or empty if the file does not say
    rows: pd.DataFrame


def sheet_in(path: Path, spot: float | None, reading: Reading) -> Sheet:
    """Spot and date may come from the file. One message lists all that it lacks."""
    table = read_shared_table(path, "quotes", lambda row: quote_layouts.judge(row, reading), reading)
    titles, across, source = titles_of(table), quote_layouts.across(table.headers, reading), table.source
    if across:
        table, stated = grids.without_strike_row(table, across)
        titles = titles._replace(spot=titles.spot or stated)
    else:
        table, blocks = blocks_of(table)
        titles = titles._replace(days=(blocks.today,)) if blocks.today and len(titles.days) != 1 else titles
    symbols = [] if across else symbol_columns(table)
    table = facts.on_its_day(of_one_underlying(table), titles, symbols)
    tickers = facts.one_underlying(table) or set(filter(None, [titles.ticker]))
    _refuse_other_vols(table)
    spot = facts.spot_of(table, spot, titles.spot, is_grid=bool(across))
    if across:
        if spot is None:
            facts.ask_for_spot(table)
        layout, strips = grids.strips(table, across, spot or np.nan)
    else:
        layout, strips = Chain(table, blocks.of(table), symbols, titles.left_side, spot or np.nan).strips()
    rows = pd.concat([_rows(strip) for strip in strips], ignore_index=True)
    rows["vol"] = _vols(table, strips, rows, spot, is_bloombergs=bool(across and stated))
    heeded = {table.headers[position]: position for position in table.heeded()}
    if heeded.keys() >= {"forward", "fitted_vol"} and len(strips) == 1:
        rows["saved_forward"] = numbers(table.column(heeded["forward"]).on_trial())
    known = rows[rows["vol"] > 0]
    if any((scale * known["vol"]).between(known["bid"], known["ask"]).mean() > 0.5 for scale in (1, 100)):
        rows[["bid", "ask"]] = np.nan  # some files bid and ask in vol
    in_coins = _is_in_coins(rows, tickers, source.reading)
    priced = rows[rows["ask"] > 0]  # by moneyness, its strikes wait for the spot
    has_parity = priced["sign"].nunique() > 1 and priced["strike"].notna().all() and not in_coins
    rows["reason"] = _reasons(rows, any(strip.vols for strip in strips))
    needs_spot = in_coins or (not has_parity and (rows["reason"] == "").any())
    if spot is None and not across and (source.has_missing_options or needs_spot):
        facts.ask_for_spot(table, ", unless --repo is implied" * bool(has_parity))
    if source.has_faults:
        source.raise_faults(facts.likely_options(table))
    if in_coins:
        rows[["bid", "ask"]] *= spot
        layout += ", with prices in coins multiplied by spot"
    rows["vol"] = rows["vol"].where(rows["vol"] >= SMALLEST_VOL)
    if spot and reading.across in (None, "years"):
        facts.check_near(path.name, rows["strike"][rows["reason"] == ""], spot)
    return Sheet(
        name=path.name,
        layout=layout,
        spot=spot,
        date=source.reading.date,
        underlyings=tickers,
        exercise=facts.exercise_of(table),
        rows=rows.drop(columns="is_other"),
    )


def _rows(strip: Strip) -> pd.DataFrame:
    terms = {"line": strip.lines, "expiry": strip.expiry, "strike": strip.strike, "sign": np.nan_to_num(strip.sign)}
    return pd.DataFrame(terms | {"root": strip.root, "bid": strip.bid, "ask": strip.ask, "is_other": strip.is_other})


def _vols(table: Table, strips: list[Strip], rows: pd.DataFrame, spot: float | None, is_bloombergs: bool) -> Floats:
    """A vendor's chain has junk among its vols, but most of them show whether it writes percentages."""
    source, has_prices = table.source, rows["ask"].gt(0).any()
    columns = [column for strip in strips for column in strip.vols]
    is_bloombergs |= "impfwd" in map(headers.key, table.headers)
    if columns and "vol" not in source.reading.units and (is_bloombergs or rows["sign"].any()):
        bare = np.concatenate([numbers(c.on_trial())[~c.text.str.endswith("%").to_numpy()] for c in columns])
        low, middle = np.quantile(bare[bare > SMALLEST_VOL], [0.25, 0.5]) if np.any(bare > SMALLEST_VOL) else (0, 0)
        is_marked = any(re.search("%|percent|pct", column.header.lower()) for column in columns)
        if low > LARGEST_BARE_VOL or (has_prices and middle <= LARGEST_BARE_VOL and not is_marked):
            unit = "percent" if low > LARGEST_BARE_VOL else "decimal"
            source.reading = replace(source.reading, units=source.reading.units | {"vol": unit})
    found = []
    for strip in strips:
        may_be_junk = (strip.sign * ((spot or np.nan) - strip.strike) > 0) | (strip.expiry <= 0) | strip.is_other
        vols = np.full((len(strip.vols) or 1, len(strip.lines)), np.nan)
        for values, column in zip(vols, strip.vols, strict=False):
            values[~may_be_junk] = fractions(column.where(~may_be_junk), "vol", LARGEST_BARE_VOL)
            values[may_be_junk] = fractions(column.where(may_be_junk).on_trial(), "vol", LARGEST_BARE_VOL)
        found.append(np.where(vols.min(axis=0) < SMALLEST_VOL, 0.0, vols.mean(axis=0)))
    return np.concatenate(found)


def _reasons(rows: pd.DataFrame, has_vols: bool) -> np.typing.NDArray[np.str_]:
    has_price, roots = (rows["ask"] > 0) & (rows["sign"] != 0), rows["root"].astype("str")
    plain = roots.str.replace(VARIANT, r"\1", regex=True)
    reasons = {
        "it is not an option": rows["is_other"],
        "it has no vol" if has_vols else "it has no price": rows["vol"].isna() & ~has_price,
        "it has expired": rows["expiry"] <= 0,
        "it is an adjusted contract, or one exchange's quote": (plain != roots) & plain.isin(roots.unique()),
        "its bid and ask are 0, so its vol rests on no price": (rows["bid"] == 0) & (rows["ask"] == 0),
        f"its vol is below {SMALLEST_VOL:.1%}, a feed's sign for none": (rows["vol"] < SMALLEST_VOL) & ~has_price,
    }
    return np.select(list(reasons.values()), list(reasons), "")


def _is_in_coins(rows: pd.DataFrame, tickers: set[str], reading: Reading) -> bool:
    """An option on a coin that is quoted in that coin costs about 1 at most, however deep in the money."""
    if "premium" in reading.units:
        return reading.units["premium"] == "underlying"
    is_coin = any(re.fullmatch(headers.COINS, ticker.lower()) for ticker in tickers)
    return bool(is_coin and rows["ask"].median() < 1 and rows["ask"].max() < rows["strike"].median() / 200)


def _refuse_other_vols(table: Table) -> None:
    for column in map(table.column, table.heeded()):
        words, cells = headers.words(column.header), column.text.str.lower()
        if re.search(f"type|model|convention|unit|basis|{OF_VOLS.words}", words):
            other = cells.str.match("normal|bachelier|shifted|local|variance|bps?$")
            if re.search(OF_VOLS.words, words):
                other |= ~cells.str.fullmatch(f"(?:{OF_VOLS.usual}|bid|ask)?")
            column.reject(other, f"is not a Black-Scholes vol; pick other rows with --where, or {column.if_harmless}")
