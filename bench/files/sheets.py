"""Every quote in a file, as it stands. A sheet knows no forward, and drops no side."""

import datetime
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.files import grids, headers, quote_layouts
from bench.files.chains import Chain
from bench.files.contracts import settle_date_order, symbol_columns
from bench.files.conventions import OF_VOLS
from bench.files.numbers import LARGEST_BARE_VOL, fractions, numbers
from bench.files.quote_layouts import NAMES, Strip
from bench.files.source import Reading
from bench.files.tables import Table, read_shared_table
from bench.files.times import dates, on_one_day, share_date_order
from bench.files.titles import Titles, blocks_of, days_in, titles_of
from bench.files.underlyings import VARIANT, are_one, of_one_underlying, underlyings
from pricing.kernels.rows import Floats

SMALLEST_VOL = 0.001  # feeds write 0, -1 or 0.00001 where they found no vol
_FARTHEST_STRIKE = 1.5  # some strike lies within this factor of spot
_LARGEST_SPOT_MOVE = 0.05  # between the file's spot and the user's
_WIDEST_SPOTS = 1.25  # a chain's rows may be snapped at different times, or give their own futures
_LONGEST_WEEKEND = 4  # days from the close to a download
_IGNORE_TITLE = "if the title does not matter, say --ignore title"


@dataclass(frozen=True, kw_only=True, eq=False)
class Sheet:
    """`rows` has `line`; `expiry`, in years; `strike`; `sign`, 0 if unsaid; `root`; `bid` and `ask`, as prices; the
    vendor's decimal `vol`, NaN if junk; and `reason`, which is empty unless no market could use the row."""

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
    table = _on_its_day(of_one_underlying(table), titles, symbols)
    tickers = _one_underlying(table) or set(filter(None, [titles.ticker]))
    _refuse_other_vols(table)
    spot = _spot(table, spot, titles.spot, is_grid=bool(across))
    if across:
        if spot is None:
            _ask_for_spot(table)
        layout, strips = grids.strips(table, across, spot or np.nan)
    else:
        layout, strips = Chain(table, blocks.of(table), symbols, titles.left_side, spot or np.nan).strips()
    rows = pd.concat([_rows(strip) for strip in strips], ignore_index=True)
    rows["vol"] = _vols(table, strips, rows, spot, is_bloombergs=bool(across and stated))
    known = rows[rows["vol"] > 0]
    if any((scale * known["vol"]).between(known["bid"], known["ask"]).mean() > 0.5 for scale in (1, 100)):
        rows[["bid", "ask"]] = np.nan  # some files bid and ask in vol
    in_coins = _is_in_coins(rows, tickers, source.reading)
    has_parity = (
        rows["sign"][rows["ask"] > 0].nunique() > 1
        and not in_coins
        and not (rows["ask"].gt(0) & rows["strike"].isna()).any()
    )
    if spot is None and not across and (source.has_missing_options or not has_parity):
        _ask_for_spot(table, ", unless --repo is implied" * has_parity)
    if source.has_faults:
        source.raise_faults(_likely(table, rows))
    if in_coins:
        rows[["bid", "ask"]] *= spot
        layout += ", with prices in coins multiplied by spot"
    rows["reason"] = _reasons(rows, any(strip.vols for strip in strips))
    rows["vol"] = rows["vol"].where(rows["vol"] >= SMALLEST_VOL)
    if spot and reading.across in (None, "years"):
        _check_near(path.name, rows["strike"][rows["reason"] == ""], spot)
    return Sheet(
        name=path.name,
        layout=layout,
        spot=spot,
        date=source.reading.date,
        underlyings=tickers,
        exercise=_exercise(table),
        rows=rows.drop(columns="is_other"),
    )


def _on_its_day(table: Table, titles: Titles, symbols: list[int]) -> Table:
    """A column's date comes before a title's, which may be that of the download."""
    if table.cells.empty:
        raise ValueError(f"{table.source.name} has no rows under its header")
    names = quote_layouts.dated_names(table)
    share_date_order(table, [*table.positions("expiry", names), *table.positions("date", names)])
    for expiry in table.positions("expiry", names)[:1] if symbols and not table.source.date_order else ():
        settle_date_order(table, symbols[0], expiry)
    table = on_one_day(table, names)
    source, today = table.source, table.source.reading.date
    if today is None and len(titles.days) == 1:
        source.reading = replace(source.reading, date=titles.days[0])
    is_stale = today and titles.days and all(abs((day - today).days) > _LONGEST_WEEKEND for day in titles.days)
    if is_stale and not table.positions("date", names):
        source.fault(f"it is dated {titles.days[0]}, and not {today}. Change --date; or {_IGNORE_TITLE}")
    return table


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
        f"its vol is below {SMALLEST_VOL:.1%}, a feed's sign for none": (rows["vol"] < SMALLEST_VOL) & ~has_price,
        "its bid and ask are 0, so its vol rests on no price": (rows["bid"] == 0) & (rows["ask"] == 0),
    }
    return np.select(list(reasons.values()), list(reasons), "")


def _is_in_coins(rows: pd.DataFrame, tickers: set[str], reading: Reading) -> bool:
    """An option on a coin that is quoted in that coin costs about 1 at most, however deep in the money."""
    if "premium" in reading.units:
        return reading.units["premium"] == "underlying"
    is_coin = any(re.fullmatch(headers.COINS, ticker.lower()) for ticker in tickers)
    return bool(is_coin and rows["ask"].median() < 1 and rows["ask"].max() < rows["strike"].median() / 200)


def _check_near(name: str, strikes: pd.Series, spot: float) -> None:
    if spot <= strikes.min() / _FARTHEST_STRIKE or spot >= strikes.max() * _FARTHEST_STRIKE:
        raise ValueError(
            f"{name}: strikes from {strikes.min():g} to {strikes.max():g} are far from a spot of "
            f"{spot:g}. Check --spot; or say what they are, with --across percent, moneyness or strike"
        )


def _exercise(table: Table) -> str:
    said = [
        cell.lower() for row in table.titles for cell in row if re.search(r"(?i)\b(exercise|style)\b", " ".join(row))
    ]
    for column in map(table.column, table.heeded()):
        if re.search(r"exercise(?! price)|style|^(opt\w* )?typ?e?$", words := headers.words(column.header)):
            codes = {"ca": "american", "pa": "american"} | (
                {} if "typ" in words else {"a": "american", "e": "european"}
            )
            said += [codes.get(cell.lower(), cell.lower()) for cell in column.text.unique()]
    return next((style for style in ("american", "european") if any(style in cell for cell in said)), "")


def _ask_for_spot(table: Table, unless: str = "") -> None:
    table.source.fault(f"it has no column that holds one spot, so --spot must give it{unless}", "--spot")


def _likely(table: Table, rows: pd.DataFrame) -> dict[str, str]:
    """Values to offer for the missing options. They are only likely, so the user has the last word."""
    likely, source = {}, table.source
    for position in table.positions("date", {"date": ("lasttradedate lasttradetime lasttrade",)})[:1]:
        days = dates(trial := table.column(position).on_trial())
        if source.wants("--date") and not (np.isnat(days).all() or trial.source.wants("--date-order")):
            likely["--date"] = str(days[~np.isnat(days)].max())
            source.fault(f"its latest trade was on {likely['--date']}, which may be the day of the quotes")
    if source.wants("--expiry") and len(days_named := days_in(source.name)) == 1 and "chain" in source.name.lower():
        likely["--expiry"] = str(days_named[0])
        source.fault(f"its name has the date {days_named[0]}, which may be the expiry")
    return likely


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


def _spot(table: Table, given: float | None, in_title: float | None, is_grid: bool) -> float | None:
    """The user's, which the file must not contradict; or else a column's, or a title's."""
    positions = table.positions("spot", NAMES)[:1]
    for when in () if positions else ("", "1545", "eod"):
        sides = [table.positions("spot", {"spot": (f"underlying{side}{when}",)}) for side in ("bid", "ask")]
        positions = positions or ([sides[0][0], sides[1][0]] if all(sides) else [])
    columns = [table.column(i) if given is None else table.column(i).on_trial() for i in positions]
    if given is None:
        table.find("spot", NAMES)  # which refuses two that differ
    spots = np.mean([numbers(column) for column in columns], axis=0) if columns else np.empty(0)
    spots = spots[spots > 0]
    stated = np.median(spots).item() if spots.size else in_title
    if given is None:
        is_chain = not is_grid and any(table.positions(field, NAMES) for field in ("bid", "call_bid", "premium"))
        return None if spots.size and spots.max() > spots.min() * (_WIDEST_SPOTS if is_chain else 1) else stated
    if stated and abs(stated / given - 1) > _LARGEST_SPOT_MOVE:
        place, way_out = (
            (f"column {columns[0].name}", columns[0].if_harmless) if spots.size else ("its title", _IGNORE_TITLE)
        )
        raise ValueError(
            f"{table.source.name}: {place} gives a spot of {stated:g}, not {given:g}, so the quotes seem to be "
            f"of another day or underlying. Check the spot; {way_out}"
        )
    return given
