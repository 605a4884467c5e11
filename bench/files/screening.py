"""No column whose header says that it changes the trade is passed over: it adds nothing, or the book is refused."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.files import column_checks as checks
from bench.files import headers
from bench.files.book_cells import BookCells
from bench.files.column_checks import Check, both, either
from bench.files.descriptions import is_free_text
from bench.files.numbers import blank
from bench.files.selection import some_of
from bench.files.source import Column

# Results, costs and market colour: these follow from a trade, and do not define it.
_DERIVED = (
    r"\b(delta|gamma|vega|theta|rho|vanna|volga|pnl|p l|pl|mtm|pv|npv|commission|bid|ask|tick|hedge|error"
    r"|distance|probability|prob|moneyness|bucket|open interest|market cap|margin (req\w*|amount)|implied vol status"
    r"|(position|size|notional) limit|(market|position|book|fair) value|(daily|market|option) volume|outstanding shares"
    r"|shares outstanding|(buy|sell) (date|price|time))\b"
    r"|(name|description|desc|label|symbol|ticker|exposure|curve)$"
)
_EARLIER = (
    r"\b(entry|traded?|exec\w*|initial|inception|orig\w*|prev\w*|prior|hist\w*|hv|reali[sz]ed|open\w*|ref\w*|cost|chg"
    r"|change|high|low|rank)\b"
)
_CURRENCY = r"currency|\b(ccy|curr?|crncy)\b"
_PICK = "Pick the rows that can be priced with --where"
_NOTHING = r"0*[.,]?0* ?%?|no?|false|off"
_SUFFIX = r"(level|price|flag|type|date|amount|amt|s)?\b"


@dataclass(frozen=True)
class Topic:
    about: str
    words: str  # a pattern for the header's words
    adds_nothing: Check
    field: str | None = None  # that the column might serve as


_NONE, _ONE = checks.reads(_NOTHING), checks.reads(r"1([.,]0*)?|100([.,]0*)? ?%")
_PAST = r"\b(past|fixed|reali[sz]ed|accrued|running|elapsed|observed|done|so far|to date|current|known|hist\w*)"
_MONEY = checks.header_has(r"premium|cash|cost|fee|price|paid|net|gross|pct|usd|eur|gbp")
_OUT_OF_DATE = checks.header_has(_EARLIER)
# A column belongs to the first topic that its header fits.
TOPICS = (
    Topic(
        "fixings already made, and seasoned Asians are not priced", rf"(?=.*(fix(ing|es)|av(era)?g)).*{_PAST}", _NONE
    ),
    Topic(
        "a barrier's state",
        r"\b(hit|knocked|breach\w*|touched|triggered)\b",
        either(_NONE, checks.repeats("hit")),
        "hit",
    ),
    Topic("a barrier's rebate", "rebate", either(_NONE, checks.repeats("rebate")), "rebate"),
    Topic(
        "how a barrier is watched",
        rf"monitor|observ|\bobs{_SUFFIX}",
        either(checks.reads(f"cont(inuous(ly)?)?|{_NOTHING}"), checks.repeats("observations")),
        "observations",
    ),
    Topic("a threshold", rf"thresh|\b(thr|thld){_SUFFIX}", checks.repeats("threshold"), "threshold"),
    Topic(
        "a barrier",
        rf"barrier|knock|trigger|touch|\b(r?k[oi]|kiko|barr?|upper|lower){_SUFFIX}",
        either(_NONE, checks.repeats("barrier", "style")),
        "barrier",
    ),
    Topic("a price paid", r"^(avg|average) ?(\w+ )?(price|px|cost|premium|volume)", checks.has_no("fixings")),
    Topic(
        "an average",
        rf"fixing|averag|asian|look ?back|reset|\b(avg|fix|fixes){_SUFFIX}",
        either(_NONE, checks.repeats("fixings", "average")),
        "fixings",
    ),
    Topic("terms of a CSA that are not priced", r"\b(mta|ia)\b|min\w* transfer|independent amount|haircut", _NONE),
    Topic("a quanto, which is not priced", "quanto", _NONE),
    Topic("a currency", _CURRENCY, checks.holds_words),  # these are compared with one another
    Topic(
        "a CSA",
        r"\bcsa|collaterali[sz]|secured|margined",
        either(checks.repeats("csa"), checks.has_column("csa")),
        "csa",
    ),
    Topic(
        "a netting set",
        r"netting|\bisda\b|agreement",
        either(checks.has_no("threshold"), checks.has_column("netting_set")),
        "netting_set",
    ),
    Topic(
        "cash dividends, which are not priced, or a yield",
        r"divid|\b(divs?|dps|dvd|ex ?div\w*)\b|^yield$",
        either(_NONE, checks.repeats("dividend")),
        "dividend",
    ),
    Topic(
        "a start that is not today",
        r"start|effective( ?(date|dt|from))?$|\b(strike|striking|strike set\w*) ?date",
        either(_NONE, checks.has_begun),
    ),
    Topic(
        "a late payment", r"(settle|pay|deliver)\w* ?(lag|delay|days|offset)", checks.reads(r"(t ?\+ ?)?[0-5]( ?b?d)?")
    ),
    Topic("a payment after expiry", r"(settle|pay|deliver|value)\w* ?(date|dt|day)", checks.is_paid_by_expiry),
    Topic("the hour of expiry", r"(exp|matur)\w* (time|hour|cut)|\bcut( ?off)?( time)?$", checks.needs_no_hour),
    Topic(
        "early exercise, which is not priced",
        r"exercis(?!e ?price)|american|bermud|callable|\b(early|amer|e a|a e|(option|opt|ex|exer|contract) ?style)\b",
        either(
            checks.reads(f"e|eur?|euro(pean)?|(plain )?vanilla|auto(matic)?|manual|cash|physical|open|live|{_NOTHING}"),
            both(checks.header_has("date|day"), checks.is_the_expiry),
        ),
    ),
    Topic(
        "another expiry",
        r"expir|matur|\b(exp|dte|ttm|days|(end|termination|final) ?date)\b",
        either(
            checks.is_the_expiry,
            checks.holds_words,
            checks.header_has(rf"\b(month|year|week|code|cycle|held|since)\b|{_EARLIER}"),
        ),
        "expiry",
    ),
    Topic(
        "another valuation date",
        r"^(date|dt|day|snapshot|valuation)$|\bas ?(of|at)\b|valuation (date|day)",
        checks.is_no_other_valuation_date,
        "date",
    ),
    Topic(
        "a forward",
        rf"forward|futur|carry|borrow|stock loan|\b(fwd|fut){_SUFFIX}|^f$",
        either(_NONE, checks.repeats("forward")),
        "forward",
    ),
    Topic(
        "another strike",
        r"strike|exercise ?price|^k ?\d$",
        either(checks.repeats("strike"), checks.reads("fixed|abs(olute)?"), checks.header_has(r"\b(pct|percent)\b")),
        "strike",
    ),
    Topic(
        "a contract's multiplier",
        r"multipl|leverage|gearing|deliverable|participation|per (contract|lot)"
        r"|(contract|lot|point) (size|value|unit)|\b(mult|scale|scaling|(conversion|cover) (ratio|factor))\b"
        r"|^(ratio|factor)$",
        either(_ONE, checks.repeats("multiplier")),
        "multiplier",
    ),
    Topic(
        "a size",
        r"quantit|notional|nominal|principal amount"
        r"|\b(qty|size|lots|contracts|units|shares|options|face|ntl)\b",
        either(checks.follows_from_quantity, checks.holds_words),
        "quantity",
    ),
    Topic(
        "a payoff that is not priced",
        rf"digital|binary|exponent|basket|correl|coupon"
        rf"|\b(compo|cap|capped|floor|power|fixed fx|cash (settlement )?(amount|pay\w*)){_SUFFIX}",
        _NONE,
    ),
    Topic("a payoff that is not priced", r"pay ?(off|out)", either(_NONE, checks.holds_words)),
    Topic(
        "a size",
        r"\b(amount|amt|volume|position|pos|holdings?|weight|number of|balance)\b",
        either(
            checks.has_column("quantity"), checks.follows_from_quantity, checks.holds_words, _MONEY, checks.is_a_chains
        ),
        "quantity",
    ),
    Topic(
        "the side",
        r"\b(side|buy|sell|bought|sold|written|b s|l s|sign|direction)\b"
        r"|^(is )?(long|short)( short| flag| ind\w*)?$",
        checks.flags_the_same("side", "buy|bought|long", "sell|sold|short|writ"),
        "side",
    ),
    Topic(
        "call or put", r"\b(call|put|c p|p c|cp|iscall|isput)\b", checks.flags_the_same("kind", "call", "put"), "kind"
    ),
    Topic(
        "another spot",
        r"\bspot\b|(underl\w+|und|stock|share|index) (price|px|level|last|close)",
        either(checks.has_no_option("spot"), _OUT_OF_DATE, checks.repeats("spot"), checks.holds_words),
        "spot",
    ),
    Topic("a shift in the market", r"(vol\w*|spot|rate) (shift|bump|spread|override)", _NONE),
    Topic(
        "another vol",
        r"volatil|\b(vol|iv|ivol|sigma)\b",
        either(checks.has_no_option("vol"), _OUT_OF_DATE, checks.repeats("vol"), checks.holds_words),
        "vol",
    ),
    Topic(
        "another rate",
        r"^(r|rate|(interest|discount|risk ?free|zero|repo|funding|collateral)( rate| pct)*)$",
        either(checks.has_no_option("repo", "collateral", "funding"), checks.repeats("repo", "collateral", "funding")),
        "repo",
    ),
)


def screen(book: BookCells) -> None:
    """Refuses the book if a column that nothing has read may change its trades."""
    doubts = [doubt for position in book.unread() if (doubt := _doubt(book, position))]
    if doubts := doubts + _mixed_currencies(book):
        raise ValueError("\n  ".join([f"{book.table.source.name} cannot be priced as it stands:", *doubts]))


def _doubt(book: BookCells, position: int) -> str | None:
    column = book.table.column(position)
    words = headers.words(column.header)
    if is_free_text(column.header) or re.search(_DERIVED, words):
        return None
    topic = next((topic for topic in TOPICS if re.search(topic.words, words)), None)
    if topic is None or (filled := column.where(~blank(column))).cells.empty:
        return None
    if np.all(topic.adds_nothing(book, filled.on_trial())):
        book.checked.add(position)
        return None
    use = f"If it gives {topic.field}, say --column {topic.field}={column.name}" if topic.field else _PICK
    return (
        f"column {column.name} ({some_of(filled.text.head(100).unique()[:3])}) seems to give {topic.about}. "
        f"{use}; {column.if_harmless}"
    )


def _mixed_currencies(book: BookCells) -> list[str]:
    """Two in one row make a quanto, and two in one column make totals that mean nothing."""
    found: dict[str, Column] = {}
    for position in book.table.heeded():
        column, words = book.table.column(position), headers.words(book.table.headers[position])
        if "premium" in words and "premium" not in book.values:
            continue
        if re.search(_CURRENCY, words):
            if not re.search(rf"report|base|account|book|csa|collateral|margin|{_DERIVED}", words):
                found |= dict.fromkeys(pd.unique(column.where(~blank(column)).names.str.upper()), column)
        elif re.match("spot|strike|barrier|premium", words):
            found |= dict.fromkeys(re.findall(r"[(\[]((?!MID|PTS)[A-Z]{3})[)\]]", column.header), column)
    if "premium" in book.values:  # the reader of premiums knows what to do with coins
        found = {code: column for code, column in found.items() if not re.fullmatch(headers.COINS, code.lower())}
    if len(found) < 2:
        return []
    columns = list({column.name: column for column in found.values()}.values())
    return [
        f"column {' and '.join(column.name for column in columns)} gives several currencies ({some_of(list(found))}), "
        f"but a book is priced in one, and quantos not at all. {_PICK}; {columns[-1].if_harmless}"
    ]
