"""Finds a file's columns by their usual names."""

import functools
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from bench.files.numbers import looks_numeric
from bench.files.source import Reading

# For each field, its names from best to worst. Names in one string are equally good.
Names = Mapping[str, Sequence[str]]


def joined(firsts: str, seconds: str) -> str:
    """Every name that is one of the first words and then one of the second."""
    return " ".join(first + second for first in firsts.split() for second in seconds.split())


EXPIRY = (
    "expiry expiration maturity expirydate expirationdate maturitydate expdate expires",
    "exdate",  # beside an expiry, it is a dividend's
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
_VALUED = "valuation val pricing quote asof asat"
_OBSERVED = (
    "price priced px market mkt mark mtm cob eod close business bus report reporting position snapshot snap calc "
    "calculation eval evaluation curve data nav risk"
)
VALUATION_DATE = (
    f"asof asat {joined(_VALUED, 'date dt')}",
    f"cob today valuedon pricedon {joined(_OBSERVED, 'date dt')} {joined('dateof', f'{_VALUED} {_OBSERVED}')}",
    joined("valuation pricing asof snapshot", "day time datetime timestamp"),
)
UNDERLYING = ("underlying underlier ticker", *joined("underlying underlier und", "symbol ticker name id code").split())
CURRENCY = r"currency|\b(ccy|curr?|crncy)\b"
COINS = "btc|xbt|eth|sol|xrp|bnb|ltc|bch|doge|coins?|bitcoin|ether|ethereum"

# The last word of a header whose cells are about people, places and records, and may say anything.
_FREE_TEXT = (
    r"(\b(id|ids|ref|reference|uti|isin|cusip|sedol|figi|lei|by|tags?|book|desk|user|owner|entity|source|venue|city)"
    r"|comments?|notes?|remarks?|memo|reason|rationale|trader|sales|strategy|portfolio|account|counterparty|cpty|client"
    r"|customer|broker|dealer|fund|manager|region|country|sector|industry|exchange|issuer|company|underl(ying|ier)"
    r"|ticket|location|session|theme|rating|view|outlook|\bhedged?\b.*)( name| code| type| text| no| number| \d+)?$"
)
_WORDS = (
    "root",
    "kind",
    "side",
    "style",
    "average",
    "netting_set",
    "counterparty",
    "underlying",
    "date",
    "hit",
    "exercise",
    "ex_date",
    "dividends",
)
_MONEY = r"[A-Z]{3}(?<!BPS)(?<!MIO)|[$€£¥R]"
_HARMLESS = r"(?i:mid|close|decimal|annuali[sz]ed|p\.?a\.?|cont\w*\.?|nacc|signed|net|lots|points|pts)"
_RATES = ("repo", "collateral", "funding", "rate")
_VOLS = joined("call_ put_", "vol bid_vol ask_vol").split()
_FRACTIONS = ("vol", "bid_vol", "ask_vol", *_VOLS, *_RATES, "dividend", "csa", "moneyness")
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
    name = re.sub(r"^\[([^][]*)\]$", r"\1", header.strip().lower())
    without_unit = re.sub(r"\(.*?\)|\[.*?\]|[\s_](?:in )?(?:pct|percent|years|days|months)$", "", name)
    return re.sub(r"[\W_]", "", without_unit)


def words(header: str) -> str:
    """A header as lower-case words with single spaces: KOLevel_2 is "ko level 2"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z]{2}|\d)", " ", header.replace("%", " pct "))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def is_free_text(header: str) -> bool:
    return bool(re.search(_FREE_TEXT, words(header)))


def strange_unit(header: str, field: str, names: Names) -> str | None:
    """Whatever a header says of its numbers that we would otherwise ignore, such as (000s), or % on a strike."""
    for note in re.findall(r"[(\[]\s*(.*?)\s*[)\]]", header) + re.findall(r"(?i)%|\bpct\b|percent", header):
        is_own_name = key(note) in " ".join(names[field]).split()
        # A currency may say which rate is meant, but it makes a dividend cash and a quantity a notional.
        harmless = _HARMLESS if field in ("dividend", "quantity") else f"{_HARMLESS}|{_MONEY}"
        if field not in _RATES:  # of a rate, it may be the compounding
            harmless += "|(?i:annual(ly)?)"
        if not (field in _WORDS or is_own_name or re.fullmatch(f"{harmless}|{_UNITS.get(field, harmless)}", note)):
            return note
    return None


def named(headers: Sequence[str], wanted: str, by_number: bool = True) -> list[int]:
    """The positions of the columns that a user means by a name."""
    exact = [i for i, header in enumerate(headers) if header.casefold().split() == wanted.casefold().split()]
    found = [i for i in exact if headers[i].split() == wanted.split()] or exact
    found = found or [i for i, header in enumerate(headers) if key(header) and key(header) == key(wanted)]
    if by_number and wanted.isdecimal() and not found and 0 < int(wanted) <= len(headers):
        return [int(wanted) - 1]
    return found


def ignored(headers: Sequence[str], reading: Reading) -> set[int]:
    return {position for name in reading.ignore for position in named(headers, name, by_number=False)}


def matches(headers: Sequence[str], field: str, names: Names, reading: Reading) -> list[int]:
    """The positions of the best headers for a field."""
    if field in reading.columns and ((found := named(headers, reading.columns[field])) or reading.is_main_file):
        return found
    taken = ignored(headers, reading)
    taken.update(i for other, header in reading.columns.items() if other in names for i in named(headers, header))
    keys = ["" if i in taken else key(header) for i, header in enumerate(headers)]
    for tier in names[field] if not _every_name((tuple(names[field]),)).isdisjoint(keys) else ():
        if found := [i for i, name in enumerate(keys) if name in tier.split()]:
            return [i for i in found if not strange_unit(headers[i], field, names)] or found
    return []


@functools.lru_cache(maxsize=512)
def _every_name(names: tuple[tuple[str, ...], ...]) -> frozenset[str]:
    return frozenset(name for tiers in names for tier in tiers for name in tier.split())


def fit(row: Sequence[str], names: Names, essential: Collection[str], reading: Reading) -> Fit:
    known = _every_name(tuple(map(tuple, names.values())))
    may_match = reading.columns or not known.isdisjoint(map(key, row))  # most rows are data, and are soon passed over
    found = {field for field in names if may_match and matches(row, field, names, reading)}
    # Numbers give away a title row such as "Spot, 100, Date, 2026-01-30".
    score = len(found) - sum(map(looks_numeric, row)) if found else 0
    return Fit(score, found.issuperset(essential))
