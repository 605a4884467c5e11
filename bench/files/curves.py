"""A rate from an option: a number, or a file of zero rates or discount factors."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from bench.files import conventions, headers
from bench.files.numbers import LARGEST_BARE_RATE, blank, fractions, looks_numeric, numbers
from bench.files.selection import some_of
from bench.files.source import Column, Reading
from bench.files.tables import Table, read_table
from bench.files.times import with_valuation_date, years
from pricing import Curve
from pricing.kernels.rows import Floats

NAMES = {
    "time": (*headers.EXPIRY[:2], headers.EXPIRY[2] + " time times pillar", headers.EXPIRY[3], "date"),
    "rate": ("zerorate zero zerorates spotrate", "rate rates yield"),
    "discount": ("discountfactor discountfactors discount df", "price"),
    "date": headers.VALUATION_DATE,
}
_LARGEST_DISCOUNT = 2.0
_LARGEST_BARE_ZERO_RATE = 0.2
_WIDEST_BARE_RANGE = 0.1
_NAMES_A_CURVE = r"(^| )(curve|currency|ccy|underlying|scenario|country|issuer)( ?(name|id|code|type))?$"
_NAMES_A_POINT = r"instrument|source|ticker|symbol|\bric\b|comment|note|contributor|status|segment|^(type|kind)$"
_CODE = r"(?:usd|eur|gbp|jpy|chf|zar|aud|cad|nzd|sek|nok|cny|hkd|inr|brl|mxn)(?:$|[^a-z])"


def read_rates(reading: Reading, **options: object) -> dict[str, float | Curve]:
    """The rates that were given."""
    return {field: read_rate(field, value, reading) for field, value in options.items() if value is not None}


def read_rate(field: str, given: object, reading: Reading) -> float | Curve:
    if isinstance(given, Curve):
        return given
    if not looks_numeric(value := str(given)):
        if not Path(value).is_file():
            implied = "; rates are not implied from quotes" * (value.lower() == "implied")
            raise ValueError(f"--{field}: {value!r} is neither a number nor a file{implied}")
        return curve_in(Path(value), field, reading.for_side_file("curve_time"))
    column = Column.of_option(f"--{field}", value, reading)
    rate = fractions(column, field, LARGEST_BARE_RATE)
    column.source.raise_faults()
    return rate.item()


def curve_in(path: Path, field: str, reading: Reading) -> Curve:
    """A column named after the field comes first, so that one file can hold several curves."""
    names = NAMES | {"rate": (f"{field} {field}rate", *NAMES["rate"])}
    table = read_table(path, lambda row: headers.fit(row, names, ["time"], reading), reading)
    if table.positions("time", {"time": NAMES["time"][:-1]}):  # then a plain "date" may be the day of the curve
        names["date"] = (*names["date"], *(["date"] if _is_one_day_each(table) else []))
    table.source.reading = with_valuation_date(table, names)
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
    is_plain = not re.search("zero|spot|cont", column.header.lower())
    terms = (conventions.COUPONS,) if discount else conventions.OF_CURVES + conventions.OF_PLAIN_RATES * is_plain
    for position in table.heeded():
        if table.headers[position] not in (time.header, column.header):
            other = table.column(position).where(table.cells.index.isin(time.cells.index))
            _refuse_several_curves(other, times)
            _refuse_other_conventions(other, terms)
    values = numbers(column) if discount else fractions(column, field, _largest_bare(column))
    if discount:
        column.reject((values <= 0) | (values > _LARGEST_DISCOUNT), "is not a discount factor")
    table.source.raise_faults()
    try:
        return Curve.from_discounts(times=times, discounts=values) if discount else Curve(times=times, rates=values)
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None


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
