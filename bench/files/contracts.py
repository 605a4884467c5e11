"""Symbols that spell out a listed option: its root, expiry, strike and side."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bench.files.source import Column
from bench.files.tables import Table
from bench.files.times import DAYS_PER_YEAR, date_of, years
from pricing.kernels.rows import Floats

_ROOT = r"[$^]?(?P<root>[A-Z][A-Z0-9._/]{0,11}?)"
_STRIKE = r"(?P<strike>[0-9]+(?:\.[0-9]+)?)"
_YMD = r"(?P<y>[0-9]{2})(?P<m>[0-9]{2})(?P<d>[0-9]{2})"
_SPELT = r"(?P<day>[0-9]{1,2}[ -]?[A-Z]{3}[ -]?'?(?:20)?[0-9]{2}|[A-Z]{3} ?[0-9]{1,2}(?:,? | ?')(?:20)?[0-9]{2})"
_SIDE = r"(?P<side>C(?:ALL|E)?|P(?:UT|E)?)"
_FORMS = (
    rf"(?:O:|[.-])?{_ROOT} *{_YMD}{_SIDE}(?P<thousandths>[0-9]{{8}})",  # OCC: XYZ270716C00105000
    rf"[.-]?{_ROOT}{_YMD}{_SIDE}(?P<strike>[0-9]{{1,5}}(?:\.[0-9]+)?)",  # brokers: .XYZ270716C105
    rf"{_ROOT} {_YMD}{_SIDE}[0-9]+",  # OptionMetrics, whose strike may or may not be in thousandths
    rf"{_ROOT}_(?P<m>[0-9]{{2}})(?P<d>[0-9]{{2}})(?P<y>[0-9]{{2}}){_SIDE}{_STRIKE}",  # XYZ_071627C105
    # Cboe: 27 Jul 105.00 (XYZ2716G105-E), where the letter gives both month and side
    rf"(?P<y>[0-9]{{2}}) (?P<m>[A-Z]{{3}}) {_STRIKE} \({_ROOT}[0-9]{{2}}(?P<d>[0-9]{{2}})(?P<letter>[A-X])[0-9.]+"
    r"(?P<venue>-\w+)?\)",
    # Bloomberg: XYZ US 07/16/27 C105 Equity
    rf"{_ROOT}(?: [A-Z]{{2}})? (?P<day>[0-9]+/[0-9]+/[0-9]+) {_SIDE}{_STRIKE}(?P<key> [A-Z]+)?",
    rf"{_ROOT} (?P<day>[0-9]{{2}}/[0-9]{{2}}/20[0-9]{{2}}) (?P<strike>[0-9]+\.[0-9]{{2}}) {_SIDE}",  # Schwab
    rf"{_ROOT}[ -]+{_SPELT}[ -]+\$?{_STRIKE}[ -]*{_SIDE}",  # XYZ 16JUL27 105 C, and BTC-16JUL27-90000-C
    rf"{_ROOT}(?:-USD)?-{_YMD}-{_STRIKE}-{_SIDE}",
)
_PARTS = ["root", "venue", "y", "m", "d", "day", "strike", "thousandths", "side", "letter", "key", "cut"]
_ANY_FORM = re.compile("|".join(re.sub(r"\(\?P<\w+>", "(?:", form) for form in _FORMS))
_ROWS_TRIED = 50
_LONGEST = 60


class Contracts(NamedTuple):
    """A column of symbols. A cell in no form that we know has no root, day, strike or sign."""

    column: Column
    terms: pd.DataFrame

    def where(self, chosen: np.typing.NDArray[np.bool_]) -> "Contracts":
        return Contracts(self.column.where(chosen), self.terms[chosen])

    def gives(self, field: str) -> np.typing.NDArray[np.bool_]:
        return (self.terms["day"] != "" if field == "expiry" else self.terms[field].notna()).to_numpy(bool)

    def values(self, field: str) -> Floats:
        """Of "strike", "kind" or "expiry"."""
        if field != "expiry":
            return self.terms[field].to_numpy(float)
        days = np.full(len(self.terms), np.nan)
        dated = self.gives(field)
        days[dated] = years(Column(self.column.header, self.terms["day"][dated], self.column.source))
        return days

    def merged(self, field: str, stated: Floats, origin: str) -> Floats:
        """What `origin` states, with its gaps filled from the symbols. The two must agree."""
        gaps = np.isnan(stated)
        if field == "expiry" and self.column.source.reading.date is None and not gaps.any():
            return stated
        ours = self.values(field)
        # Until 2015 a symbol gave the Saturday after the last day of trading, and years may be rounded.
        allowed = 1.5 / DAYS_PER_YEAR + 0.006 * (stated * DAYS_PER_YEAR % 1 > 1e-6) if field == "expiry" else 1e-3
        differs = np.abs(ours - stated) > allowed
        if field == "strike":  # a narrow cell cuts digits off a Bloomberg ticker
            cut = np.floor(stated[:, None] / 10.0 ** np.arange(5)) == ours[:, None]
            differs &= ~(cut.any(axis=1) & self.terms["may_be_cut"].to_numpy())
        self.column.reject(differs, f"contradicts the {field} that {origin} gives; {self.column.if_harmless}")
        return np.where(gaps, ours, stated)


def symbol_columns(table: Table) -> list[int]:
    """Judged by rows from all down the file, so that a book may begin with other trades."""
    sample = table.where(slice(None, None, max(1, len(table.cells) // _ROWS_TRIED)))
    columns = {i: sample.column(i) for i in table.heeded() if table.cells[i].dtype.kind not in "fiubM"}
    return [i for i, column in columns.items() if any(map(_ANY_FORM.fullmatch, map(_tidy, column.text.tolist())))]


def contracts_in(column: Column) -> Contracts:
    """The terms are kept with the file, since several steps ask for them."""
    known = column.source.contracts.get(column.cells.name)
    if known is None or not column.cells.index.isin(known.index).all():
        known = column.source.contracts[column.cells.name] = _terms(column.text)
    return Contracts(column, known.loc[column.cells.index])


def _tidy(cell: str) -> str:
    return cell[:_LONGEST].upper().replace("\xa0", " ").replace("\u2019", "'")


def _terms(cells: pd.Series) -> pd.DataFrame:
    codes, spellings = pd.factorize(cells)
    left, found = pd.Series(list(map(_tidy, spellings.tolist())), dtype="str"), []
    for form in _FORMS:
        matches = pc.extract_regex(pa.array(left, pa.large_string()), f"^{form}$")  # many times faster than pandas
        is_found = np.asarray(matches.is_valid())
        parts = pa.Table.from_struct_array(matches.filter(is_found)).to_pandas().set_axis(left.index[is_found])
        found.append(parts.assign(cut="yes") if "key" in parts else parts)
        if (left := left[~is_found]).empty:
            break
    text = pd.concat(found).reindex(index=range(len(spellings)), columns=_PARTS).astype("str").fillna("")
    day_codes, days = pd.factorize(
        text["day"].where(text["y"] == "", "20" + text["y"] + "-" + text["m"] + "-" + text["d"])
    )
    spaced = (re.sub(r"(?<=\d)(?=[A-Z])|(?<=[A-Z])(?=\d)|'", " ", day) for day in days)
    is_call = text["side"].str.startswith("C") | text["letter"].between("A", "L")
    strike, thousandths = (
        text[name].replace("", "nan").astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
        for name in ("strike", "thousandths")
    )
    terms = {
        "root": text["root"] + text["venue"],
        "day": pd.array([str(date_of(day, day_first=False) or "") for day in spaced], "str").take(day_codes),
        "strike": np.fmin(strike, thousandths / 1000),
        "kind": np.where(text["root"] == "", np.nan, np.where(is_call, 1.0, -1.0)),
        "may_be_cut": (text["cut"] != "") & (text["key"] == ""),
    }
    return pd.DataFrame(terms).take(codes).set_axis(cells.index)


def settle_date_order(table: Table, symbols: int, expiry: int) -> None:
    """The symbols show whether 04/05/2027, beside them, is day first."""
    first = ~table.column(expiry).text.duplicated().to_numpy()
    days = contracts_in(table.column(symbols).where(first)).terms["day"]
    cells = table.column(expiry).text[first]
    dmy, mdy = (
        sum(str(date_of(c, order)) == day for c, day in zip(cells, days, strict=True)) for order in (True, False)
    )
    if dmy != mdy:
        table.source.date_order = "dmy" if dmy > mdy else "mdy"
