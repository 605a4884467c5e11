"""A column of a user's file, what the user has said about it, and the faults found in it."""

import datetime
import functools
import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

_FAULTS_SHOWN = 20
_LONGEST_VALUE_SHOWN = 40


@dataclass(frozen=True)
class Reading:
    """The user's word on whatever a file leaves ambiguous."""

    date: datetime.date | None = None
    time: datetime.time | None = None  # of the valuation; without it, expiries are whole days away
    where: dict[str, tuple[str, ...]] = field(default_factory=dict)  # header -> the values of the rows to read
    ignore: tuple[str, ...] = ()  # headers of the columns not to read
    columns: dict[str, str] = field(default_factory=dict)  # field -> header
    units: dict[str, str] = field(default_factory=dict)  # field -> unit of its bare numbers
    decimal: str | None = None
    date_order: str | None = None
    across: str | None = None
    sheets: tuple[str, ...] = ()
    encoding: str | None = None
    # A side file, such as a curve, takes only those columns and sheets that it has.
    is_main_file: bool = True
    expiry_field: str = "expiry"  # as --unit knows it; a side file's expiries have a name of their own
    matched: set[str] = field(default_factory=set, compare=False)  # of `where` and `ignore`; copies share it

    def for_side_file(self, expiry_field: str) -> "Reading":
        return replace(self, is_main_file=False, expiry_field=expiry_field)

    def check_matched(self) -> None:
        """For when every file has been read: a misspelt column must not pass for one that was heeded."""
        for option, names in (("--where", self.where), ("--ignore", self.ignore)):
            for name in names:
                if name not in self.matched:
                    raise ValueError(f"{option}: no file that was read has a column {name!r}")


class Percentage(float):
    """A workbook's number that is shown with a percent sign. 25% is stored as 0.25."""


@dataclass
class Source:
    """One file or option. Faults are gathered, so that a user can mend them all at once."""

    name: str
    reading: Reading
    sample: pd.Series  # some of its text, which shows the decimal mark
    usual_decimal: str | None = None
    _shown: list[tuple[int, str]] = field(default_factory=list)
    _count: int = 0

    def add_faults(self, count: int, first: list[tuple[int, str]]) -> None:
        self._count += count
        self._shown += first

    def raise_faults(self) -> None:
        if not self._count:
            return
        lines = [message for _, message in sorted(self._shown, key=lambda fault: fault[0])[:_FAULTS_SHOWN]]
        count, self._count, self._shown = self._count, 0, []  # a book may be tried again, in another market
        if count == 1:
            raise ValueError(f"{self.name}: {lines[0]}")
        if count > len(lines):
            lines.append(f"and {count - len(lines):,} more")
        raise ValueError("\n  ".join([f"{self.name} has {count:,} bad cells:", *lines]))


@dataclass(frozen=True)
class Column:
    header: str
    cells: pd.Series  # as read, indexed by line number; an option is on line 0
    source: Source

    @classmethod
    def of_option(cls, option: str, value: object, reading: Reading) -> "Column":
        cells = pd.Series([str(value)], dtype="str")
        # --decimal and --unit describe files. An option is read as it is typed.
        return cls("", cells, Source(option, replace(reading, decimal=None, units={}), cells, usual_decimal="."))

    @functools.cached_property
    def text(self) -> pd.Series:
        return as_text(self.cells)

    @property
    def names(self) -> pd.Series:
        return as_names(self.text)

    @property
    def is_option(self) -> bool:
        return self.source.name.startswith("--")

    def where(self, chosen: Mask | slice) -> "Column":
        return Column(self.header, self.cells.iloc[chosen], self.source)

    def on_trial(self) -> "Column":
        """The same cells, to be read without their faults counting against the file."""
        return Column(self.header, self.cells, replace(self.source, _shown=[], _count=0))

    @property
    def name(self) -> str:
        return repr(one_line(self.header))

    @property
    def if_harmless(self) -> str:
        """The way out of every doubt about a column."""
        return f"if it does not matter, say --ignore {self.name}" if self.header else "give the column a name"

    def reject(self, bad: Any, reason: str) -> None:
        positions = np.flatnonzero(bad)
        first = self.cells.iloc[positions[:_FAULTS_SHOWN]]
        self.source.add_faults(
            len(positions), [(line, self._fault(line, cell, reason)) for line, cell in first.items()]
        )

    def _fault(self, line: int, cell: object, reason: str) -> str:
        text = "" if pd.isna(cell) else str(cell).strip()
        value = repr(text[:_LONGEST_VALUE_SHOWN] + "..." * (len(text) > _LONGEST_VALUE_SHOWN))
        place = f"line {line}, column {self.name}: " if line else ""
        if text.startswith("="):
            reason = "is a formula that was never calculated; open the file in a spreadsheet, recalculate and save it"
        return f"{place}{value if text else 'the cell' if line else 'the value'} {reason}"


def showable(cells: pd.Series) -> pd.Series:
    """With Parquet's lists and bytes spelt out, since neither casts to text."""
    held = getattr(cells.dtype, "pyarrow_dtype", pa.null())
    if not (pa.types.is_nested(held) or "binary" in str(held)):
        return cells
    return pd.Series([None if cell is None else str(cell) for cell in pa.array(cells).to_pylist()], cells.index, "str")


def as_text(cells: pd.Series) -> pd.Series:
    return showable(cells).astype("str").fillna("").str.strip()


def as_names(text: pd.Series) -> pd.Series:
    """One spelling for a name, whatever its case, spacing, last full stop or Unicode form."""
    codes, spellings = pd.factorize(text)
    tidy = pd.Series(spellings, dtype="str").str.normalize("NFKC").str.casefold().str.replace(r"\s+", " ", regex=True)
    return tidy.str.strip().str.removesuffix(".").take(codes).set_axis(text.index)


def one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text).strip()
