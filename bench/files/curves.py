"""A rate from an option: a number, or a file of zero rates or discount factors."""

from pathlib import Path

import numpy as np

from bench.files import headers
from bench.files.numbers import LARGEST_BARE_RATE, blank, fractions, looks_numeric, numbers
from bench.files.source import Column, Reading
from bench.files.tables import read_table
from bench.files.times import years
from pricing import Curve

NAMES = {
    "time": (headers.EXPIRY[0], headers.EXPIRY[1] + " time times pillar", headers.EXPIRY[2], "date"),
    "rate": ("zerorate zero zerorates spotrate", "rate rates yield"),
    "discount": ("discountfactor discountfactors discount df", "price"),
}
_LARGEST_DISCOUNT = 2.0


def read_rates(reading: Reading, **options: str | None) -> dict[str, float | Curve]:
    """The rates that were given."""
    return {field: read_rate(field, value, reading) for field, value in options.items() if value is not None}


def read_rate(field: str, value: str, reading: Reading) -> float | Curve:
    if not looks_numeric(value):
        if not Path(value).is_file():
            raise ValueError(f"--{field}: {value!r} is neither a number nor a file")
        return read_curve(Path(value), field, reading.for_side_file("curve_time"))
    column = Column.of_option(f"--{field}", value, reading)
    rate = fractions(column, field, LARGEST_BARE_RATE)
    column.source.raise_faults()
    return rate.item()


def read_curve(path: Path, field: str, reading: Reading) -> Curve:
    """A column named after the field comes first, so that one file can hold several curves."""
    names = NAMES | {"rate": (f"{field} {field}rate", *NAMES["rate"])}
    table = read_table(path, lambda row: headers.fit(row, names, ["time"], reading), reading)
    time, discount = table.need("time", names), table.find("discount", names)
    rate = table.find("rate", names)
    # Discount factors leave no doubt about compounding, so they win unless the rates were asked for by name.
    if rate and (headers.key(rate.header).startswith(field) or "rate" in reading.columns):
        discount = None
    column = discount or table.need("rate", names)
    quoted = ~blank(column)
    if headers.key(column.header).startswith(field) and quoted.any():  # curves that share a file differ in their times
        time, column = time.where(quoted), column.where(quoted)
    column.reject(blank(column), "gives no value")
    times = years(time)
    time.reject(blank(time), "gives no value")
    time.reject(times < 0, "is before the valuation date")
    values = numbers(column) if discount else fractions(column, field, LARGEST_BARE_RATE)
    if discount:
        column.reject((values <= 0) | (values > _LARGEST_DISCOUNT), "is not a discount factor")
    table.source.raise_faults()
    try:
        return Curve.from_discounts(times=times, discounts=values) if discount else Curve(times=times, rates=values)
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None


def describe(rate: float | Curve) -> str:
    if isinstance(rate, Curve):
        return f"a curve of {len(rate.times)} points, from {np.min(rate.rates):.2%} to {np.max(rate.rates):.2%}"
    return f"{100 * rate:g}%"
