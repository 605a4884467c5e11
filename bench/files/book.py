"""Reads a book of trades. Each input comes from a column, and an option fills the cells that are empty."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bench.files import curves, headers
from bench.files.numbers import LARGEST_BARE_RATE, LARGEST_BARE_VOL, blank, fractions, numbers
from bench.files.source import Column, Reading, one_line
from bench.files.tables import Table, read_table
from bench.files.times import years
from pricing import Curve
from pricing.asian import AVERAGES
from pricing.barrier import STYLES
from pricing.kernels.rows import LIMITS, Floats
from pricing.market import RATES
from pricing.paths import MAX_DATES
from pricing.trades import SHARES, SIGNS

_ANY = (-1e300, 1e300)
_CSA_WORDS = SHARES | {
    **dict.fromkeys(
        ["none", "no", "nocsa", "zerocollateral", "uncollateralised", "uncollateralized", "unsecured"], 0.0
    ),
    **dict.fromkeys(["fullcollateral", "collateralised", "collateralized", "fullycollateralised"], 1.0),
}
_CSA_WORDS["threshold"] = 2.0  # read as empty
_SIDES = dict.fromkeys(["buy", "b", "bought", "long", "l"], 1.0) | dict.fromkeys(["sell", "s", "sold", "short"], -1.0)


@dataclass(frozen=True)
class Input:
    names: tuple[str, ...]
    parse: Callable[[Column], Floats]  # NaN where a cell is empty
    limits: tuple[float, float] = _ANY


def _looked_up(column: Column, meanings: Mapping[str, float]) -> Floats:
    codes, spellings = pd.factorize(column.text)
    # Only words are tidied: 0.5 must not become 05.
    return np.array([meanings.get(headers.key(word) if word[:1].isalpha() else word, np.nan) for word in spellings])[
        codes
    ]


def words(column: Column, meanings: Mapping[str, float], rule: str) -> Floats:
    values = _looked_up(column, meanings)
    unknown = column.where(np.isnan(values))
    unknown.reject(~blank(unknown), f"is not {rule}")
    return values


def _shares(column: Column) -> Floats:
    values = _looked_up(column, _CSA_WORDS)
    rest = column.where(np.isnan(values))
    is_word = rest.text.str.match(r"[^\W\d]").to_numpy() & ~blank(rest)
    rest.reject(is_word, "is not zero, full or a share from 0 to 1")
    values[np.flatnonzero(np.isnan(values))[~is_word]] = fractions(rest.where(~is_word), "csa", 1.0)
    return np.where(column.text.str.lower() == "threshold", np.nan, values) if (values > 1).any() else values


def _counts(column: Column, also: Mapping[str, float]) -> Floats:
    values = _numbers_or_words(column, also)
    column.reject(
        np.isfinite(values) & ((values != np.floor(values)) | (values > MAX_DATES)),
        f"is not a whole number up to {MAX_DATES:,}",
    )
    return values


def _numbers_or_words(column: Column, also: Mapping[str, float]) -> Floats:
    values = _looked_up(column, also)
    values[np.isnan(values)] = numbers(column.where(np.isnan(values)))
    return values


def _barrier_styles(column: Column) -> Floats:
    """A column of this name may instead give the exercise style."""
    spellings = {name.replace("-", join): code for name, code in STYLES.items() for join in ("", "and")}
    values, about_exercise = (
        np.full(len(column.cells), np.nan),
        column.text.str.lower().isin(["european", "e"]).to_numpy(),
    )
    values[~about_exercise] = words(
        column.where(~about_exercise), spellings, f"european, or one of {', '.join(STYLES)}"
    )
    return values


def _rate(field: str, *names: str) -> Input:
    return Input(names, functools.partial(fractions, field=field, largest_bare=LARGEST_BARE_RATE), LIMITS[field])


_THRESHOLD = functools.partial(_numbers_or_words, also=dict.fromkeys(["inf", "infinite", "infinity"], np.inf))
INPUTS = {
    "spot": Input((*headers.SPOT, "underlyinglevel"), numbers, LIMITS["spot"]),
    "strike": Input(headers.STRIKE, numbers, LIMITS["strike"]),
    "expiry": Input(headers.EXPIRY, years, LIMITS["expiry"]),
    "vol": Input(headers.VOL, functools.partial(fractions, field="vol", largest_bare=LARGEST_BARE_VOL), LIMITS["vol"]),
    "kind": Input(headers.KIND, functools.partial(words, meanings=SIGNS, rule="call or put")),
    "csa": Input(("csa csatype collateralshare collateralisation collateralization",), _shares, LIMITS["share"]),
    "repo": _rate("repo", "repo reporate", "rr"),
    "collateral": _rate("collateral", "collateralrate", "collateral rc"),
    "funding": _rate("funding", "funding fundingrate", "rf"),
    "dividend": _rate("dividend", "dividend dividendyield divyield dividendrate", "div dividends q"),
    "quantity": Input(("quantity qty", "position units contracts lots size"), numbers),
    "side": Input(("side buysell longshort direction",), functools.partial(words, meanings=_SIDES, rule="buy or sell")),
    "fixings": Input(("fixings numberoffixings nfixings",), functools.partial(_counts, also={}), (1, np.inf)),
    "average": Input(
        ("average averaging averagetype",), functools.partial(words, meanings=AVERAGES, rule="arithmetic or geometric")
    ),
    "barrier": Input(("barrier barrierlevel",), numbers, LIMITS["spot"]),
    "style": Input(("barriertype barrierstyle", "style"), _barrier_styles),
    "rebate": Input(("rebate",), numbers, LIMITS["strike"]),
    "observations": Input(("observations",), functools.partial(_counts, also={"continuous": np.inf}), (1, np.inf)),
    "threshold": Input(("threshold theirthreshold counterpartythreshold",), _THRESHOLD, (0, np.inf)),
    "own_threshold": Input(("ownthreshold ourthreshold",), _THRESHOLD, (0, np.inf)),
    "premium": Input(("premium marketprice quote optionprice", "price mid"), numbers),
}
NAMES = {field: given.names for field, given in INPUTS.items()} | {
    "netting_set": ("nettingset nettingsetid nettinggroup",),
    "underlying": ("underlying underlier ticker",),
}
FIELDS = tuple(NAMES)


class Book:
    """Inputs are taken one by one, and `finish` then reports every fault at once."""

    def __init__(self, path: Path, reading: Reading, options: Mapping[str, str | None]) -> None:
        self.table: Table = read_table(path, lambda row: headers.fit(row, NAMES, ["strike"], reading), reading)
        self.options = {field: value for field, value in options.items() if value is not None}
        self.rows = len(self.table.cells)
        self.origins: dict[str, str] = {}  # where each input came from, in words
        self.parsed: dict[int, Floats] = {}  # the columns that were used, by position
        self._missing: list[str] = []

    def has(self, field: str) -> bool:
        return field in self.options or self.table.find(field, NAMES) is not None

    def take(self, field: str, default: float | None = None, empty: float | None = None) -> Any:
        """A number, an entry for each row, or a Curve. `default` serves if nothing gives the field at all."""
        column, option = self.table.find(field, NAMES), self._option(field)
        if column is None:
            if option is None and default is None:
                self._missing.append(field)
            elif option is not None:
                self.origins[field] = f"--{field.replace('_', '-')} {self.options[field]}"
            return default if option is None else option
        values = self.parsed[self.table.positions(field, NAMES)[0]] = _checked(column, field)
        self.origins[field] = f"column {one_line(column.header)!r}"
        gaps = np.isnan(values)
        gaps[gaps] = blank(column.where(gaps))
        if option is not None and (isinstance(option, Curve) or not gaps.any()):
            raise ValueError(f"both {self.origins[field]} and --{field.replace('_', '-')} give {field}; leave one out")
        if option is not None:
            self.origins[field] += f", and {self.options[field]} where it is empty"
        elif empty is None:
            column.reject(gaps, "gives no value")
        return np.where(gaps, next((x for x in (option, empty) if x is not None), np.nan), values)

    def quantities(self) -> Any:
        """Signed: a column such as buy/sell may give the sign."""
        quantity, side = self.take("quantity", default=1.0), self.table.find("side", NAMES)
        if side is None or not np.isnan(_looked_up(side, SIGNS)).any():
            return quantity
        sign = self.take("side")
        side.reject((sign > 0) & (quantity < 0), "contradicts the negative quantity")
        return sign * np.abs(quantity)

    def labels(self, field: str) -> NDArray[np.int64] | None:
        """A number for each distinct name, whatever its case, and -1 for an empty cell."""
        column = self.table.find(field, NAMES)
        if column is None:
            return None
        self.origins[field] = f"column {one_line(column.header)!r}"
        self.parsed[self.table.positions(field, NAMES)[0]] = np.empty(0)
        return np.where(column.text == "", -1, pd.factorize(column.text.str.casefold())[0])

    def descriptions(self) -> list[Column]:
        """The columns that may say what product a row is."""
        named = (
            "product",
            "producttype",
            "instrument",
            "instrumenttype",
            "exercise",
            "exercisestyle",
            "exercisetype",
            "type",
        )
        return [self.table.column(i) for i in self.unused() if headers.key(self.table.headers[i]) in named]

    def reject_empty(self, field: str, needed: Any) -> None:
        """For a field that only some rows need."""
        if (column := self.table.find(field, NAMES)) and field not in self.options:
            gaps = np.isnan(self.parsed[self.table.positions(field, NAMES)[0]]) & needed
            unread = column.where(gaps)
            unread.reject(blank(unread) | (unread.text.str.lower() == "threshold"), "gives no value")
        elif column is None and field not in self.options and np.any(needed):
            self._missing.append(field)

    def reject(self, field: str, bad: Any, reason: str) -> None:
        column = self.table.find(field, NAMES) or self.table.column(0)
        column.reject(np.broadcast_to(bad, self.rows), reason)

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
        return [position for position in range(len(self.table.headers)) if position not in self.parsed]

    def _option(self, field: str) -> float | Curve | None:
        if field not in self.options:
            return None
        if field in RATES:
            return curves.read_rate(field, self.options[field], self.table.source.reading)
        column = Column.of_option(f"--{field.replace('_', '-')}", self.options[field], self.table.source.reading)
        value = _checked(column, field)
        column.reject(np.isnan(value) & blank(column), "gives no value")
        column.source.raise_faults()
        return value.item()


def _checked(column: Column, field: str) -> Floats:
    values, (lowest, highest) = INPUTS[field].parse(column), INPUTS[field].limits
    below = {"expiry": "is before the valuation date", "spot": "is not above 0", "barrier": "is not above 0"}.get(
        field, f"is below {lowest:g}"
    )
    column.reject(values < lowest, below)
    column.reject(values > highest, f"is above {highest:g}")
    return values
