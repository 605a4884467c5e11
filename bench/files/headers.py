"""Finds a file's columns by their usual names."""

import functools
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from bench.files.numbers import looks_numeric
from bench.files.source import Reading

# For each field, its names from best to worst. Names in one string are equally good.
Names = Mapping[str, Sequence[str]]

EXPIRY = (
    "expiry expiration maturity expirydate expirationdate maturitydate expdate exdate expires",
    "tenor term ttm timetomaturity timetoexpiry tau years t",
    "days dte daystoexpiry daystoexpiration daystomaturity months",
)
STRIKE = ("strike strikeprice strikes exerciseprice", "k")
VOL = (
    "impliedvol impliedvolatility iv implvol implvolatility impvol ivol",
    "vol volatility vols midiv midvol",
    "sigma",
)
KIND = ("kind optiontype callput putcall cp pc cpflag callorput opttype", "type right flag")
SPOT = ("spot spotprice underlyingprice underlyinglast", "s s0")
VALUATION_DATE = ("valuationdate valdate quotedate asof asofdate pricingdate",)
UNDERLYING = ("underlying underlier ticker",)

_WORDS = ("kind", "side", "style", "average", "netting_set", "underlying", "date")
_HARMLESS = (
    r"[A-Z]{3}(?<!BPS)(?<!MIO)|[$€£¥R]|(?i:mid|close|decimal|annual\w*|p\.?a\.?|cont\w*\.?|nacc|signed|lots|points|pts)"
)
_FRACTIONS = ("vol", "call_vol", "put_vol", "repo", "collateral", "funding", "dividend", "rate", "csa", "moneyness")
_UNITS = dict.fromkeys(_FRACTIONS, r"(?i:(in )?(%|pct|percent)( p\.?a\.?)?|k/s|0-1|zero/full)") | dict.fromkeys(
    ("expiry", "time"), r"(?i:(in )?(d|w|m|y|(day|week|month|year|wk|mth|yr)s?)|date|[dmy]{1,4}([-/.][dmy]{1,4}){2})"
)


class Fit(NamedTuple):
    """How well a row would serve as the header."""

    score: float
    complete: bool


@functools.lru_cache(maxsize=4096)
def key(header: str) -> str:
    """A header without its case, spacing, punctuation or unit."""
    without_unit = re.sub(
        r"\(.*?\)|\[.*?\]|[\s_](?:in )?(?:pct|percent|years|days|months)$", "", header.strip().lower()
    )
    return re.sub(r"[\W_]", "", without_unit)


def strange_unit(header: str, field: str, names: Names) -> str | None:
    """Whatever a header says of its numbers that we would otherwise ignore, such as (000s), or % on a strike."""
    for note in re.findall(r"[(\[]\s*(.*?)\s*[)\]]", header) + re.findall(r"(?i)%|\bpct\b|percent", header):
        is_own_name = key(note) in " ".join(names[field]).split()
        if not (field in _WORDS or is_own_name or re.fullmatch(f"{_HARMLESS}|{_UNITS.get(field, _HARMLESS)}", note)):
            return note
    return None


def matches(headers: Sequence[str], field: str, names: Names, reading: Reading) -> list[int]:
    """The positions of the best headers for a field."""
    if field in reading.columns:
        wanted = reading.columns[field]
        exact = [i for i, header in enumerate(headers) if header.split() == wanted.split()]
        found = exact or [i for i, header in enumerate(headers) if header and key(header) == key(wanted)]
        if wanted.isdecimal() and not found and 0 < int(wanted) <= len(headers):
            found = [int(wanted) - 1]
        if found or reading.is_main_file:
            return found
    taken = {key(header) for other, header in reading.columns.items() if other in names}
    keys = ["" if key(header) in taken else key(header) for header in headers]
    for tier in names[field]:
        if found := [i for i, name in enumerate(keys) if name in tier.split()]:
            return found
    return []


def fit(row: Sequence[str], names: Names, essential: Collection[str], reading: Reading) -> Fit:
    found = {field for field in names if matches(row, field, names, reading)}
    # Numbers give away a title row such as "Spot, 100, Date, 2026-01-30".
    score = len(found) - sum(map(looks_numeric, row)) if found else 0
    return Fit(score, found.issuperset(essential))
