"""No column whose header says that it changes the trade is passed over: it adds nothing, or the book is refused."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bench.files import headers
from bench.files.book import Book
from bench.files.book_columns import INPUTS, NAMES
from bench.files.descriptions import is_free_text
from bench.files.numbers import blank, numbers
from bench.files.selection import some_of
from bench.files.source import Column
from bench.files.times import DAYS_PER_YEAR, dates, years
from pricing import Curve

_SETTLEMENT = 7 / DAYS_PER_YEAR  # the usual lag, over a long weekend
_ROUNDING = 1e-3

# Results, costs and market colour: these follow from a trade, and do not define it.
_DERIVED = (
    r"\b(delta|gamma|vega|theta|rho|vanna|volga|pnl|p l|pl|mtm|pv|npv|fees?|commission|bid|ask|tick|hedge|limit"
    r"|exposure|adjustment|error|distance|probability|prob|moneyness|bucket|open interest|market cap"
    r"|margin (req\w*|amount)|(market|position|book|fair) value|implied vol status)\b"
    r"|(name|description|desc|label|symbol|ticker)$"
)
_EARLIER = (
    r"\b(entry|traded?|exec\w*|initial|inception|orig\w*|prev\w*|prior|hist\w*|hv|reali[sz]ed|open\w*|ref\w*|cost|chg"
    r"|change|high|low|rank)\b"
)
_NOTHING = r"0*[.,]?0* ?%?|no?|false|off"
_SUFFIX = r"(level|price|flag|type|date|amount|amt|s)?\b"

Check = Callable[[Book, Column], Any]  # whether a column's filled cells change nothing, each or all


def _reads(pattern: str) -> Check:
    return lambda _, column: column.text.str.lower().str.fullmatch(pattern).to_numpy()


def _either(*checks: Check) -> Check:
    return lambda book, column: any(np.all(check(book, column)) for check in checks)


def _at(book: Book, field: str, column: Column) -> Any:
    """What the book has for a field, in the rows that the column holds."""
    values = book.values.get(field)
    if np.ndim(values):
        return np.asarray(values)[book.table.cells.index.get_indexer(column.cells.index)]
    return np.nan if values is None or isinstance(values, Curve) else values


def _repeats(*fields: str) -> Check:
    def check(book: Book, column: Column) -> bool:
        read = ((INPUTS[field].parse(column), _at(book, field, column)) for field in fields)
        return any(np.isclose(theirs, ours, rtol=_ROUNDING, atol=0).all() for theirs, ours in read)

    return check


def _has_no_option(*fields: str) -> Check:
    return lambda book, _: not book.options.keys() >= set(fields)


def _header_has(pattern: str) -> Check:
    return lambda _, column: bool(re.search(pattern, headers.words(column.header)))


def _has_no(field: str) -> Check:
    return lambda book, column: np.isnan(_at(book, field, column))


def _has_column(field: str) -> Check:
    return lambda book, _: book.origins.get(field, "").startswith("column")


def _holds_words(_: Book, column: Column) -> bool:
    return bool(column.text.str.fullmatch(r"\D*").all())


def _follows_from_quantity(book: Book, column: Column) -> bool:
    """In contracts, options, or money at the spot or the strike."""
    size, contracts = numbers(column), _at(book, "quantity", column)
    options = np.abs(contracts) * _at(book, "multiplier", column)
    units = [np.abs(contracts), options]
    if "quantity" in book.origins and re.search("notional|nominal|ntl|amount|amt", headers.words(column.header)):
        units += [options * _at(book, field, column) for field in ("spot", "strike")]
    agrees = any(np.isclose(np.abs(size), unit, rtol=10 * _ROUNDING, atol=0).all() for unit in units)
    return agrees and not np.any((size < 0) & (_at(book, "side", column) > 0))


def _is_the_expiry(book: Book, column: Column) -> Any:
    """To a day or so, since systems count the ends differently."""
    given, expiry = years(column), _at(book, "expiry", column)
    near = [np.abs(time - expiry) <= 1.5 / DAYS_PER_YEAR + 0.02 * expiry for time in (given, numbers(column) / 365)]
    return near[0] | near[1] | (book.table.source.reading.date is None and ~np.isnat(dates(column)))


def _is_paid_by_expiry(book: Book, column: Column) -> Any:
    return ~(years(column) > _at(book, "expiry", column) + _SETTLEMENT)


def _has_begun(book: Book, column: Column) -> Any:
    """An Asian that began earlier has fixings behind it, and a tenor may run from the start."""
    start, expiry = years(column), book.table.find("expiry", NAMES)
    is_dated = expiry is not None and not np.isnat(dates(expiry.where(slice(1)).on_trial())).any()
    return (start <= _SETTLEMENT) & ((start >= 0) | (is_dated & np.isnan(_at(book, "fixings", column))))


def _is_no_other_valuation_date(book: Book, column: Column) -> bool:
    """Dates that differ from row to row are trade dates."""
    today = book.table.source.reading.date
    days = np.unique(dates(column))
    return today is None or column.text.nunique() > 1 or "date" in book.origins or days[0] == np.datetime64(today)


def _needs_no_hour(book: Book, column: Column) -> bool:
    return book.table.source.reading.time is None and np.all(_at(book, "expiry", column) > 0).item()


@dataclass(frozen=True)
class Topic:
    about: str
    words: str  # a pattern for the header's words
    adds_nothing: Check
    field: str | None = None  # that the column might serve as


_NONE, _ONE = _reads(_NOTHING), _reads(r"1([.,]0*)?|100([.,]0*)? ?%")
_PAST = r"\b(past|fixed|reali[sz]ed|accrued|running|elapsed|observed|done|so far|to date|current|known|hist\w*)"
_MONEY = _header_has(r"premium|cash|cost|price|paid|usd|eur|gbp")
_OUT_OF_DATE = _header_has(_EARLIER)
# A column belongs to the first topic that its header fits.
TOPICS = (
    Topic(
        "fixings already made, and seasoned Asians are not priced", rf"(?=.*(fix(ing|es)|av(era)?g)).*{_PAST}", _NONE
    ),
    Topic(
        "a barrier's state", r"\b(hit|knocked|breach\w*|touched|triggered)\b", _either(_NONE, _repeats("hit")), "hit"
    ),
    Topic("a barrier's rebate", "rebate", _either(_NONE, _repeats("rebate")), "rebate"),
    Topic(
        "how a barrier is watched",
        rf"monitor|observ|\bobs{_SUFFIX}",
        _either(_reads(f"cont(inuous(ly)?)?|{_NOTHING}"), _repeats("observations")),
        "observations",
    ),
    Topic("a threshold", rf"thresh|\b(thr|thld){_SUFFIX}", _repeats("threshold"), "threshold"),
    Topic(
        "a barrier",
        rf"barrier|knock|trigger|touch|\b(r?k[oi]|kiko|barr?|upper|lower){_SUFFIX}",
        _either(_NONE, _repeats("barrier", "style")),
        "barrier",
    ),
    Topic("a price paid", r"^(avg|average) ?(\w+ )?(price|px|cost|premium|volume)", _has_no("fixings")),
    Topic(
        "an average",
        rf"fixing|averag|asian|look ?back|reset|\b(avg|fix|fixes){_SUFFIX}",
        _either(_NONE, _repeats("fixings", "average")),
        "fixings",
    ),
    Topic("terms of a CSA that are not priced", r"\b(mta|ia)\b|min\w* transfer|independent amount|haircut", _NONE),
    Topic("a currency", r"currency|\b(ccy|curr?|crncy)\b", _holds_words),  # these are compared with one another
    Topic("a CSA", r"\bcsa|collaterali[sz]|secured|margined", _either(_repeats("csa"), _has_column("csa")), "csa"),
    Topic(
        "a netting set",
        r"netting|\bisda\b|agreement",
        _either(_has_no("threshold"), _has_column("netting_set")),
        "netting_set",
    ),
    Topic(
        "cash dividends, which are not priced, or a yield",
        r"divid|\b(divs?|dvd|ex ?div\w*)\b|^yield$",
        _either(_NONE, _repeats("dividend")),
        "dividend",
    ),
    Topic(
        "a start that is not today",
        r"start|effective|\b(strike|striking|strike set\w*) ?date",
        _either(_NONE, _has_begun),
    ),
    Topic("a late payment", r"(settle|pay|deliver)\w* ?(lag|delay|days|offset)", _reads(r"(t ?\+ ?)?[0-5]( ?b?d)?")),
    Topic("a payment after expiry", r"(settle|pay|deliver|value)\w* ?(date|dt|day)", _is_paid_by_expiry),
    Topic("the hour of expiry", r"(exp|matur)\w* (time|hour|cut)|\bcut( ?off)?( time)?$", _needs_no_hour),
    Topic(
        "early exercise, which is not priced",
        r"exercis(?!e ?price)|american|bermud|callable|\b(early|amer|e a|a e|(option|opt|ex|exer|contract) ?style)\b",
        _either(
            _reads(f"e|eur?|euro(pean)?|(plain )?vanilla|auto(matic)?|manual|cash|physical|{_NOTHING}"), _is_the_expiry
        ),
    ),
    Topic(
        "another expiry",
        r"expir|matur|\b(exp|dte|ttm|days|(end|termination|final) ?date)\b",
        _either(_is_the_expiry, _holds_words, _header_has(rf"\b(month|year|week|code|cycle|held|since)\b|{_EARLIER}")),
        "expiry",
    ),
    Topic(
        "another valuation date",
        r"^(date|dt|day)$|\bas ?(of|at)\b|valuation (date|day)",
        _is_no_other_valuation_date,
        "date",
    ),
    Topic(
        "a forward",
        rf"forward|futur|carry|borrow|\b(fwd|fut){_SUFFIX}|^f$",
        _either(_NONE, _repeats("forward")),
        "forward",
    ),
    Topic(
        "another strike",
        r"strike|exercise ?price|^k ?\d$",
        _either(_repeats("strike"), _reads("fixed|abs(olute)?"), _header_has(r"\b(pct|percent)\b")),
        "strike",
    ),
    Topic(
        "a contract's multiplier",
        r"multipl|leverage|gearing|participation|per (contract|lot)"
        r"|(contract|lot|point) (size|value|unit)|\b(mult|scale|scaling|(conversion|cover) (ratio|factor))\b|^(ratio|factor)$",
        _either(_ONE, _repeats("multiplier")),
        "multiplier",
    ),
    Topic(
        "a size",
        r"quantit|notional|nominal|principal amount"
        r"|\b(qty|size|lots|contracts|units|shares|options|face|ntl)\b",
        _either(_follows_from_quantity, _holds_words),
        "quantity",
    ),
    Topic(
        "a payoff that is not priced",
        rf"digital|binary|quanto|basket|correl|coupon"
        rf"|\b(compo|cap|capped|floor|fixed fx|cash (amount|pay\w*)){_SUFFIX}",
        _NONE,
    ),
    Topic("a payoff that is not priced", r"pay ?(off|out)", _either(_NONE, _holds_words)),
    Topic(
        "a size",
        r"\b(amount|amt|volume|position|pos|holdings?|weight|number of|balance)\b",
        _either(_has_column("quantity"), _follows_from_quantity, _holds_words, _MONEY),
        "quantity",
    ),
    Topic(
        "the side",
        r"\b(side|buy|sell|bought|sold|buyer|seller|writer|written|b s|l s|sign|direction)\b"
        r"|^(is )?(long|short)( short| flag| ind\w*)?$",
        _either(_repeats("side"), _has_column("side")),
        "side",
    ),
    Topic(
        "call or put", r"\b(call|put|c p|p c|cp|iscall|isput)\b", _either(_repeats("kind"), _has_column("kind")), "kind"
    ),
    Topic(
        "another spot",
        r"\bspot\b|(underl\w+|und|stock|share|index) (price|px|level|last|close)",
        _either(_has_no_option("spot"), _OUT_OF_DATE, _repeats("spot"), _holds_words),
        "spot",
    ),
    Topic(
        "another vol",
        r"volatil|\b(vol|iv|ivol|sigma)\b",
        _either(_has_no_option("vol"), _OUT_OF_DATE, _repeats("vol"), _holds_words),
        "vol",
    ),
    Topic(
        "another rate",
        r"^(r|rate|(interest|discount|risk ?free|zero|repo|funding|collateral)( rate| pct)*)$",
        _either(_has_no_option("repo", "collateral", "funding"), _repeats("repo", "collateral", "funding")),
        "repo",
    ),
)


def screen(book: Book) -> None:
    """Refuses the book if a column that nothing has read may change its trades."""
    doubts = [doubt for position in book.unread() if (doubt := _doubt(book, book.table.column(position)))]
    if doubts := doubts + _mixed_currencies(book):
        raise ValueError("\n  ".join([f"{book.table.source.name} cannot be priced as it stands:", *doubts]))


def _doubt(book: Book, column: Column) -> str | None:
    words = headers.words(column.header)
    if is_free_text(column.header) or re.search(_DERIVED, words):
        return None
    topic = next((topic for topic in TOPICS if re.search(topic.words, words)), None)
    if topic is None or (filled := column.where(~blank(column))).cells.empty:
        return None
    if np.all(topic.adds_nothing(book, filled.on_trial())):
        return None
    use = f"If it gives {topic.field}, say --column {topic.field}={column.name}" if topic.field else _PICK
    return (
        f"column {column.name} ({some_of(filled.text.head(100).unique()[:3])}) seems to give {topic.about}. "
        f"{use}; {column.if_harmless}"
    )


_PICK = "Pick the rows that can be priced with --where"


def _mixed_currencies(book: Book) -> list[str]:
    """Two in one row make a quanto, and two in one column make totals that mean nothing."""
    found: dict[str, Column] = {}
    for position in book.table.heeded():
        column, words = book.table.column(position), headers.words(book.table.headers[position])
        if re.search(r"currency|\b(ccy|curr?|crncy)\b", words):
            if not re.search(rf"report|base|account|book|csa|collateral|margin|{_DERIVED}", words):
                found |= dict.fromkeys(pd.unique(column.where(~blank(column)).text.str.upper()), column)
        elif re.match("spot|strike|barrier|premium", words):
            found |= dict.fromkeys(re.findall(r"[(\[]((?!MID|PTS)[A-Z]{3})[)\]]", column.header), column)
    if len(found) < 2:
        return []
    columns = list({column.name: column for column in found.values()}.values())
    return [
        f"column {' and '.join(column.name for column in columns)} gives several currencies ({some_of(list(found))}), "
        f"but a book is priced in one, and quantos not at all. {_PICK}; {columns[-1].if_harmless}"
    ]
