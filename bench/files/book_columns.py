"""The columns of a book: their usual names, how their cells are read, and their limits."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.files import headers
from bench.files.numbers import LARGEST_BARE_RATE, LARGEST_BARE_VOL, blank, fractions, numbers
from bench.files.source import Column
from bench.files.times import years
from pricing.inputs.payoffs import MAX_DATES
from pricing.kernels.rows import LIMITS, Floats
from pricing.products.asian import AVERAGES
from pricing.products.barrier import STYLES
from pricing.products.csa import SHARES
from pricing.products.option import SIGNS

_ANY = (-1e300, 1e300)
_CSA_WORDS = SHARES | {
    **dict.fromkeys(
        ["none", "no", "nocsa", "zerocollateral", "uncollateralised", "uncollateralized", "unsecured"], 0.0
    ),
    **dict.fromkeys(["fullcollateral", "collateralised", "collateralized", "fullycollateralised"], 1.0),
}
_CSA_WORDS["threshold"] = 2.0  # read as empty
_SIDES = dict.fromkeys(["buy", "b", "bought", "long", "l"], 1.0) | dict.fromkeys(["sell", "s", "sold", "short"], -1.0)
SIDE_WORDS = "(?i)buy|sell|bought|sold|long|short"


@dataclass(frozen=True)
class Input:
    names: tuple[str, ...]
    parse: Callable[[Column], Floats]  # NaN where a cell is empty
    limits: tuple[float, float] = _ANY


def looked_up(column: Column, meanings: Mapping[str, float]) -> Floats:
    codes, spellings = pd.factorize(column.text)
    # Only words are tidied: 0.5 must not become 05.
    return np.array([meanings.get(headers.key(word) if word[:1].isalpha() else word, np.nan) for word in spellings])[
        codes
    ]


def words(column: Column, meanings: Mapping[str, float], rule: str) -> Floats:
    values = looked_up(column, meanings)
    unknown = column.where(np.isnan(values))
    unknown.reject(~blank(unknown), f"is not {rule}")
    return values


def _shares(column: Column) -> Floats:
    values = looked_up(column, _CSA_WORDS)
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
    values = looked_up(column, also)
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
    "vol": Input(
        (" ".join(headers.VOL[:2]), *headers.VOL[2:]),
        functools.partial(fractions, field="vol", largest_bare=LARGEST_BARE_VOL),
        LIMITS["vol"],
    ),
    "kind": Input(headers.KIND, functools.partial(words, meanings=SIGNS, rule="call or put")),
    "csa": Input(("csa csatype collateralshare collateralisation collateralization",), _shares, LIMITS["share"]),
    "repo": _rate("repo", "repo reporate", "rr"),
    "collateral": _rate("collateral", "collateralrate", "collateral rc"),
    "funding": _rate("funding", "funding fundingrate", "rf"),
    "dividend": _rate("dividend", "dividend dividendyield divyield dividendrate", "div dividends q"),
    "quantity": Input(("quantity qty", "position units contracts lots size"), numbers),
    "side": Input(
        ("side buysell bs longshort ls direction",), functools.partial(words, meanings=_SIDES, rule="buy or sell")
    ),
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
    "underlying": headers.UNDERLYING,
    "date": headers.VALUATION_DATE,
}
FIELDS = tuple(NAMES)


def checked(column: Column, field: str) -> Floats:
    values, (lowest, highest) = INPUTS[field].parse(column), INPUTS[field].limits
    below = {"expiry": "is before the valuation date", "spot": "is not above 0", "barrier": "is not above 0"}.get(
        field, f"is below {lowest:g}"
    )
    column.reject(values < lowest, below)
    column.reject(values > highest, f"is above {highest:g}")
    return values
