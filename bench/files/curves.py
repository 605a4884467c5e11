"""A rate from an option: a number, or a file of zero rates, discount factors or par yields."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.files import conventions, headers
from bench.files.dividends import EX_DATE
from bench.files.numbers import LARGEST_BARE_RATE, blank, fractions, looks_numeric, numbers
from bench.files.par_yields import discounts_of
from bench.files.selection import some_of
from bench.files.source import Column, Reading
from bench.files.tables import Table, read_shared_table
from bench.files.times import is_tenor, on_one_day, years
from bench.files.underlyings import of_one_underlying
from pricing import Curve
from pricing.kernels.rows import Floats

NAMES = {
    "time": (*headers.EXPIRY[:2], headers.EXPIRY[2] + " time times pillar", headers.EXPIRY[3], "date"),
    "rate": ("zerorate zero zerorates spotrate", "rate rates yield", "paryield parrate"),
    "discount": ("discountfactor discountfactors discount df", "price"),
    "date": headers.VALUATION_DATE,
}
IMPLIED: Any = "implied"  # in place of a repo rate, until the quotes have given one
_LARGEST_DISCOUNT = 2.0
_LARGEST_BARE_ZERO_RATE = 0.2
_WIDEST_BARE_RANGE = 0.1
_NAMES_A_CURVE = r"(^| )(curve|currency|ccy|underlying|scenario|country|issuer)( ?(name|id|code|type))?$"
_NAMES_A_POINT = r"instrument|source|ticker|symbol|\bric\b|comment|note|contributor|status|segment|^(type|kind)$"
_TREASURY = r"[0-9.]+ (Mo|Month|Yr)"  # the labels of its daily par yield curve, which is in percent
_FRED = r"DGS([0-9]+)(MO)?"  # the same yields
_CODE = r"(?:usd|eur|gbp|jpy|chf|zar|aud|cad|nzd|sek|nok|cny|hkd|inr|brl|mxn)(?:$|[^a-z])"


def read_rates(reading: Reading, **options: object) -> dict[str, float | Curve]:
    """The rates that were given."""
    return {field: read_rate(field, value, reading) for field, value in options.items() if value is not None}


def read_rate(field: str, given: object, reading: Reading) -> float | Curve:
    if isinstance(given, Curve):
        return given
    if not looks_numeric(value := str(given)):
        if not Path(value).is_file():
            if field == "repo" and value.lower() == IMPLIED:
                return IMPLIED
            implied = "; only --repo is implied from quotes" * (value.lower() == IMPLIED)
            raise ValueError(f"--{field}: {value!r} is neither a number nor a file{implied}")
        return curve_in(Path(value), field, reading.for_side_file("curve_time"))
    column = Column.of_option(f"--{field}", value, reading)
    rate = fractions(column, field, LARGEST_BARE_RATE)
    column.source.raise_faults()
    return rate.item()


def curve_in(path: Path, field: str, reading: Reading) -> Curve:
    """A column named after the field comes first, so that one file can hold several curves."""
    names = NAMES | {"rate": (f"{field} {field}rate", *NAMES["rate"])}
    table = of_one_underlying(read_shared_table(path, field, lambda row: _judge(row, names, reading), reading))
    if field == "dividend":
        _refuse_cash(table)
    if len(across := _tenors_across(table.headers, reading)) > 1:
        return _from_history(table, across, field)
    if table.positions("time", {"time": NAMES["time"][:-1]}):  # then a plain "date" may be the day of the curve
        names["date"] = (*names["date"], *(["date"] if _is_one_day_each(table) else []))
    table = on_one_day(table, names)
    time, discount = table.need("time", names), table.find("discount", names)
    rate = table.find("rate", names)
    # Discount factors leave no doubt about compounding, so they win unless the rates were asked for by name.
    if rate and (headers.key(rate.header).startswith(field) or "rate" in reading.columns):
        discount = None
    if rate and discount and headers.key(discount.header) == "price" and "discount" not in reading.columns:
        discount = None  # beside a yield, it is a bond's
    column = discount or table.need("rate", names)
    quoted = ~blank(column)
    if headers.key(column.header).startswith(field) and quoted.any():  # curves that share a file differ in their times
        time, column = time.where(quoted), column.where(quoted)
    column.reject(blank(column), "gives no value")
    times = years(time)
    time.reject(blank(time), "gives no value")
    time.reject(times < 0, "is before the valuation date")
    table.source.raise_faults()
    said = reading.units.get("curve")
    is_plain = not (said or re.search("zero|spot|cont", column.header.lower()))
    terms = (conventions.COUPONS,) if discount else conventions.OF_CURVES + conventions.OF_PLAIN_RATES * is_plain
    is_par = not discount and is_plain and _titles_say(table) == "par"
    is_par |= not discount and (
        headers.key(column.header).startswith("par") or (said == "par" and not re.search("zero", column.header.lower()))
    )
    for position in table.heeded():
        if table.headers[position] not in (time.header, column.header):
            other = table.column(position).where(table.cells.index.isin(time.cells.index))
            _refuse_several_curves(other, times)
            _refuse_other_conventions(other, () if is_par else terms)
    values = numbers(column) if discount else fractions(column, field, _largest_bare(column))
    if discount:
        column.reject((values <= 0) | (values > _LARGEST_DISCOUNT), "is not a discount factor")
    return _curve(table, times, values, "discount" if discount else "par" if is_par else "zero")


def _refuse_cash(table: Table) -> None:
    """A dividend of 0.15 on an ex-date is no yield of 15%."""
    keys = {headers.key(table.headers[i]) for i in table.heeded()}
    is_dated_cash = keys & set(EX_DATE.split()) and not re.search("yield|yld|rate|discount", " ".join(keys))
    if is_dated_cash or (keys & {"dividends", "amount", "cashamount"} and "rate" not in table.source.reading.columns):
        raise ValueError(
            f"{table.source.name} seems to list cash dividends, and --dividend is a yield. Give it as --dividends; "
            "or if it holds yields, head them 'yield'"
        )


def _curve(table: Table, times: Floats, values: Floats, kind: str) -> Curve:
    source = table.source
    source.raise_faults()
    if kind == "par":
        times, values = discounts_of(times, values)
        source.reading.notes.append(
            f"{source.name} holds par yields, paid twice a year; they are turned into zero rates."
        )
    try:
        return (
            Curve(times=times, rates=values) if kind == "zero" else Curve.from_discounts(times=times, discounts=values)
        )
    except ValueError as error:
        raise ValueError(f"{source.name}: {error}") from None


def _judge(row: Sequence[str], names: headers.Names, reading: Reading) -> headers.Fit:
    across = _tenors_across(row, reading)
    is_header = len(across) > 1 and not any(map(looks_numeric, row))
    return headers.Fit(len(across), True) if is_header else headers.fit(row, names, ["time"], reading)


def _tenors_across(row: Sequence[str], reading: Reading) -> dict[int, str]:
    labels = (re.sub(_FRED, lambda found: found[1] + ("M" if found[2] else "Y"), cell) for cell in row)
    ignored = headers.ignored(row, reading)
    return {i: label for i, label in enumerate(labels) if i not in ignored and is_tenor(label)}


def _titles_say(table: Table) -> str | None:
    words = set(headers.words(" ".join(cell for row in [*table.titles, table.headers[:1]] for cell in row)).split())
    said = [kind for kind, marks in (("par", {"par", "cmt"}), ("zero", {"zero"})) if words & marks]
    return said[0] if len(said) == 1 else None


def _from_history(table: Table, across: dict[int, str], field: str) -> Curve:
    """A row for each day, and tenors across. Such a file seldom says what its rates are, and they are seldom zero."""
    source = table.source
    is_treasury = all(re.fullmatch(f"{_TREASURY}|{_FRED}", table.headers[i]) for i in across)
    table = on_one_day(table, {"date": (*NAMES["date"], "date observationdate")})
    for column in (table.column(i) for i in table.heeded() if i not in across):
        _refuse_several_curves(column, np.zeros(len(table.cells)))
    if len(table.cells) > 1:
        raise ValueError(f"{source.name} has {len(table.cells):,} rows of rates for one day. Pick one with --where")
    rates = table.column_of("rates", [table.cells[i].iloc[0] for i in across], table.cells.index[0])
    quoted = ~(blank(rates) | rates.text.isin([".", "ND"]).to_numpy())
    kind = source.reading.units.get("curve") or _titles_say(table) or ("par" if is_treasury else None)
    if kind is None:
        source.fault(
            "it does not say whether these are par yields or zero rates; say --unit curve=par or --unit curve=zero"
        )
    if not quoted.any():
        raise ValueError(f"{source.name}: line {table.cells.index[0]} has no rates")
    if is_treasury:
        source.reading = dataclasses.replace(source.reading, units={field: "percent"} | source.reading.units)
    rates, times = rates.where(quoted), years(table.column_of("header", list(across.values())))[quoted]
    return _curve(table, times, fractions(rates, field, _largest_bare(rates)), kind or "")


def _largest_bare(column: Column) -> float:
    """Low rates in percent, such as 0.08 and 0.45, would pass for decimals but for their height or their slope."""
    if re.search("pct|percent", headers.words(column.header)):
        return LARGEST_BARE_RATE
    return float(np.fmin(_LARGEST_BARE_ZERO_RATE, np.fmin.reduce(numbers(column.on_trial())) + _WIDEST_BARE_RANGE))


def _is_one_day_each(table: Table) -> bool:
    """The dates of a curve's points all differ, and the day on which it was drawn repeats."""
    return any(table.column(i).text.duplicated().any() for i in headers.named(table.headers, "date"))


def _refuse_several_curves(column: Column, times: Floats) -> None:
    """By a header such as "currency", or by labels that each cover a stretch of the same times."""
    words, filled = headers.words(column.header), ~blank(column)
    spans = pd.Series(times[filled]).groupby(column.names[filled].to_numpy()).agg(["min", "max", "size"])
    spans = spans.sort_values("min")
    overlap = (spans["min"].iloc[1:].to_numpy() <= spans["max"].iloc[:-1].to_numpy()).any()
    is_label = not any(map(looks_numeric, spans.index)) and not re.search(_NAMES_A_POINT, words)
    has_codes = len({name[:3] for name in spans.index}) > 1 and spans.index.astype("str").str.match(_CODE).all()
    if len(spans) > 1 and (re.search(_NAMES_A_CURVE, words) or has_codes or (is_label and overlap)):
        raise ValueError(
            f"{column.source.name}: column {column.name} names several curves ({some_of(column.text.unique())}). "
            f"Pick one with --where {column.name}=NAME; {column.if_harmless}"
        )


def _refuse_other_conventions(column: Column, terms: tuple[conventions.Convention, ...]) -> None:
    for words, usual, what in terms:
        cells = column.text[~blank(column)].unique() if re.search(words, headers.words(column.header)) else []
        if other := [cell for cell in cells if not re.fullmatch(usual, cell.lower())]:
            raise ValueError(
                f"{column.source.name}: column {column.name} ({some_of(other)}) gives {what}. Give continuous zero "
                f"rates or discount factors; {column.if_harmless}"
            )


def describe(rate: float | Curve) -> str:
    if isinstance(rate, Curve):
        return f"a curve of {len(rate.times)} points, from {np.min(rate.rates):.2%} to {np.max(rate.rates):.2%}"
    return f"{100 * rate:g}%"
