"""Reads a book of trades. Each input comes from a column, and an option fills the cells that are empty."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bench.files import curves, headers
from bench.files.book_columns import NAMES, checked
from bench.files.numbers import blank
from bench.files.source import Column, Reading
from bench.files.tables import Table, read_table
from bench.files.times import with_valuation_date
from pricing import Curve
from pricing.kernels.rows import Floats
from pricing.market.market import RATES


class BookCells:
    """Inputs are taken one by one, and `finish` then reports every fault at once."""

    def __init__(self, path: Path, reading: Reading, options: Mapping[str, Any]) -> None:
        self.table: Table = read_table(path, lambda row: headers.fit(row, NAMES, ["strike"], reading), reading)
        self.table.source.reading = with_valuation_date(self.table, NAMES)
        self.options = {field: value for field, value in options.items() if value is not None}
        self.rows = len(self.table.cells)
        self.origins: dict[str, str] = {}  # where each input came from, in words
        self.parsed: dict[int, Floats] = {}  # the columns that were used, by position
        self.checked: set[int] = set()  # the columns that bear on the trades, and were found to add nothing
        self.values: dict[str, Any] = {}  # what each field came to
        self.left_to_market: set[str] = set()  # the fields that a Market will give, when the book is valued
        self._missing: list[str] = []
        for position in self.table.positions("date", NAMES)[:1]:
            self.note_used("date", position)

    def has(self, field: str) -> bool:
        return field in self.options or self.table.find(field, NAMES) is not None

    def take(self, field: str, default: float | None = None, empty: float | None = None) -> Any:
        """A number, an entry for each row, or a Curve. `default` serves if nothing gives the field at all."""
        self.values[field] = self._read(field, default, empty)
        return self.values[field]

    def _read(self, field: str, default: float | None, empty: float | None) -> Any:
        column, option = self.table.find(field, NAMES), self.option(field)
        if column is None:
            if option is None and default is None:
                self._missing.append(field)
            return default if option is None else option
        values = checked(column, field)
        self.note_used(field, self.table.positions(field, NAMES)[0], values)
        gaps = np.isnan(values)
        gaps[gaps] = blank(column.where(gaps))
        if gaps.any() and (option is not None or empty is not None):
            column.where(gaps).reject(column.where(gaps).text.str.startswith("#"), "is a spreadsheet's error")
        if option is not None and (isinstance(option, Curve) or not gaps.any()):
            raise ValueError(f"both {self.origins[field]} and --{field.replace('_', '-')} give {field}; leave one out")
        if option is not None:
            self.origins[field] += f", and {self.options[field]} where it is empty"
        elif empty is None:
            column.reject(gaps, "gives no value")
        return np.where(gaps, next((x for x in (option, empty) if x is not None), np.nan), values)

    def spot_or(self, otherwise: Any) -> Any:
        """A column of spots comes before any other."""
        return self.values["spot"] if np.ndim(self.values.get("spot", 0)) else otherwise

    def labels(self, field: str) -> NDArray[np.int64] | None:
        """A number for each distinct name, however it is spelt, and -1 for an empty cell."""
        column = self.table.find(field, NAMES)
        if column is None:
            return None
        self.note_used(field, self.table.positions(field, NAMES)[0])
        return pd.factorize(column.names.mask(blank(column)))[0]

    def in_cells(self, field: str) -> Any:
        """What the rows themselves say, apart from any option."""
        return self.parsed[found[0]] if (found := self.table.positions(field, NAMES)) else np.nan

    def reject_empty(self, field: str, needed: Any) -> None:
        """For a field that only some rows need."""
        if (column := self.table.find(field, NAMES)) and field not in self.options:
            gaps = np.isnan(self.in_cells(field)) & needed
            unread = column.where(gaps)
            unread.reject(blank(unread) | (unread.text.str.lower() == "threshold"), "gives no value")
        elif column is None and field not in self.options and np.any(needed):
            self._missing.append(field)

    def reject(self, field: str, bad: Any, reason: str) -> None:
        if column := self.table.find(field, NAMES):
            column.reject(np.broadcast_to(bad, self.rows), reason)
        elif np.any(bad):
            line = self.table.cells.index[np.argmax(bad)]
            raise ValueError(f"--{field.replace('_', '-')}, for line {line} of {self.table.source.name}, {reason}")

    def finish(self) -> None:
        if self._missing:
            first = self._missing[0]
            raise ValueError(
                f"nothing gives {', '.join(self._missing)}. {self.table.source.name} has {self.table.listed()}: "
                f"name a column, as in --column {first}=NAME"
                + ("" if first == "premium" else f", or give one value for all rows, as in --{first}")
            )
        self.table.source.raise_faults()

    def unused(self) -> list[int]:
        return sorted(set(range(len(self.table.headers))) - self.parsed.keys() - self.checked)

    def unread(self) -> list[int]:
        """The unused columns that the user has not vouched for."""
        return sorted(set(self.table.heeded()).intersection(self.unused()))

    def note_used(self, field: str, position: int, values: Floats | None = None) -> None:
        self.parsed[position] = np.empty(0) if values is None else values
        self.origins[field] = f"column {self.table.column(position).name}"

    def option(self, field: str) -> float | Curve | None:
        if field not in self.options:
            return None
        self.origins[field] = f"--{field.replace('_', '-')} {self.options[field]}"
        if field in RATES:
            return curves.read_rate(field, self.options[field], self.table.source.reading)
        column = Column.of_option(f"--{field.replace('_', '-')}", self.options[field], self.table.source.reading)
        value = checked(column, field)
        column.reject(np.isnan(value) & blank(column), "gives no value")
        column.source.raise_faults()
        return value.item()
