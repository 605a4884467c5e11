"""What the words in a book's cells say of a trade, whatever their column is called."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from bench.files import headers
from bench.files.book_cells import BookCells
from bench.files.numbers import blank
from bench.files.source import Column, Mask
from pricing.kernels.rows import Floats
from pricing.products.asian import AVERAGES
from pricing.products.barrier import STYLES

# Cells that name the contract among other things, and cells that name nothing but its type.
_NAMING = r"descr|\bdesc\b|instrument|security|contract|symbol|ticker|name|label|structure|details?|type|style|model"
_TYPING = (
    r"(.* )?(pay ?off|pay ?out|product)( ?(type|class|kind|style))?"
    r"|(.* )?(option|opt|instrument|inst|security|sec|contract|derivative) ?(type|style|kind)"
)
_OPTION = r"(?:options?|opt|calls?|puts?)"
AMERICAN = "american|amer"
_PLAIN = (
    rf"{_OPTION}|{AMERICAN}|vanilla|plain|standard|regular|european|euro|equity|equities|index|indices|stock|single|share|listed"
    r"|otc|flex|exchange|traded|derivatives?|warrants?|commodity|crypto|style|exercise|cash|physical|settled|weekly"
    r"|monthly|quarterly|leaps|long|short|buy|sell|price|rate|fixed|strike|and|or|on|of|opt(?:idx|stk|fut)|\d+[dwmy]?"
)
_ON_A_FUTURE = rf"\b(?:fut(?:ures?)? ?{_OPTION}|{_OPTION} ?(?:on )?(?:a )?fut(?:ures?)?|fop|oof|black ?(?:19)?76)\b"
_ASIAN = r"asian|average|averaging|arithmetic|geometric|apo"
_BARRIER = r"barrier|knock ?(?:in|out)?|ko|ki|rko|rki|(?:up|down) ?(?:and |n )?(?:in|out)"
_NOT_PRICED = (
    r"bermudan?|digital|digi|binary|look ?back|quanto|compo(?:site)?|cliquet|ratchet|auto ?call\w*"
    r"|basket|rainbow|(?:worst|best) of|chooser|compound|shout|parisian|accumulator|decumulator|tarf|tarn|swaption"
    r"|(?:one|no|double) ?touch|dnt|kiko|double (?:barrier|knock ?\w*|ko|ki)|(?:cash|asset) or nothing|capped"
    r"|(?:forward|fwd) start\w*|(?:floating|average) strike|range accrual|(?:variance|var|vol|volatility) swap"
    r"|futures? style|inverse|bachelier|deferred"
)
_KNOWN = f"{_PLAIN}|{_ASIAN}|{_BARRIER}|{_NOT_PRICED}|futures?"
_NO_OPTION = r"^(?:(?:equity|index|fx|total return) )?(?:forward|fwd|future|fut|swap|stock|stk|bond|cfd|trs|irs)s?$"
BARRIER_CODES = r"[ud][ a]?[oi][cp]?|[cp][ud][oi]|[ade]k[oi]|dnt"  # which are also tickers and words
ENDED = r"cancell?ed|terminated|exercised|assigned|unwound|novated|void(?:ed)?|deleted"
LAPSED = (
    r"expired|matured|lapsed|closed(?: out)?|dead|inactive|rejected|reversed|busted|cxld?|torn up"  # said of much else
)
_STATUS = r"^(?:(?:trade|deal|position|option|contract|barrier|last|life ?cycle) )?(?:status|state|event|life ?cycle)"
_VANILLA_CFI = r"^(?:o[cp][aex]...|h[etf].[abde]v.)$"  # ISO 10962: listed, and over the counter
_A_FUTURE = r"\w futures?\b|\bfut\b|^futures?(?:$| on| contract)|^\w{1,3} ?[fghjkmnquvxz]\d\d? (?:comdty|index)$"
_KNOCKED = r"\b(?:knocked|(?:barrier|ko|ki) (?:hit|breached|touched|triggered))\b"
_OPPOSITES = {"up": "down", "down": "up", "in": "out", "out": "in"}
_COMPANIES = r"\b(?:(?:anglo|british|latin|north|south|pan|first) american|western digital)\b"


class Description:
    """A column's cells as lower-case words. Each distinct cell is looked at once."""

    def __init__(self, column: Column) -> None:
        self.column, self.header = column, headers.words(column.header)
        self.gives_type = bool(re.fullmatch(_TYPING, self.header))
        self.names_contract = self.gives_type or bool(re.search(_NAMING, self.header))
        self._codes, spellings = pd.factorize(column.text)
        spaced = pd.Series(spellings, dtype="str").str.replace(r"([a-z])([A-Z])", r"\1 \2", regex=True).str.lower()
        self._words = spaced.str.replace(f"{_COMPANIES}|[^a-z0-9]+", " ", regex=True).str.strip()

    def has(self, pattern: str) -> Mask:
        return self._words.str.contains(pattern).to_numpy(bool)[self._codes]

    def looked_up(self, meanings: Mapping[str, float]) -> Floats:
        return self._words.str.replace(" ", "").map(meanings).to_numpy(float)[self._codes]

    def says(self, terms: str) -> Mask:
        """Whether a cell uses a term of the trade: "American put" does, and "American Airlines" does not."""
        mentions = self.has(rf"\b(?:{terms})\b")
        if self.gives_type or not mentions.any():  # the patterns below are slow to compile
            return mentions
        if self.names_contract:
            return self.has(rf"\b(?:{terms})(?:$| (?:{_KNOWN})\b)")
        return self.says_only(terms)

    def says_only(self, terms: str) -> Mask:
        """Whether a cell uses the term, and no words but other terms of a trade."""
        mentions = self.has(rf"\b(?:{terms})\b")
        return self.has(rf"^(?:(?:{_KNOWN}) )*(?:{terms})(?: (?:{_KNOWN}))*$") if mentions.any() else mentions

    def kinds(self) -> Floats:
        """1 for a call, -1 for a put, and NaN where a cell says neither or both."""
        calls, puts = (
            (self.has(rf"\b{word}s?\b") if self.names_contract else self.says(f"{word}s?"))
            | self.has(rf"\d{{6}} ?{word[0]}\d{{8}}\b")  # an OCC symbol, among other words
            | self.has(f"^o{word[0]}[eabx][a-z]{{3}}$") & ("cfi" in self.header)
            for word in ("call", "put")
        )
        return np.where(calls == puts, np.nan, np.where(calls, 1.0, -1.0))


def descriptions(book: BookCells) -> Iterator[tuple[int, Description]]:
    """The unused columns that hold words which may be about the trade."""
    for position in book.unread():
        column = book.table.column(position)
        if column.cells.dtype.kind in "fiubM" or headers.is_free_text(column.header):
            continue
        if column.text.str.contains("[A-Za-z]{2}|^[A-Za-z]$|[0-9][CP][0-9]").any():
            yield position, Description(column)


def options_on_futures(book: BookCells, described: dict[int, Description]) -> Mask:
    found = np.zeros(book.rows, bool)
    for position in book.unread():
        column, says = book.table.column(position), np.zeros(book.rows, bool)
        header = headers.words(column.header)
        if re.search(r"\b(underl\w+|und|asset) ?(\w+ )?(type|class|kind)$", header):
            says = Description(column).has(r"\bfut(?:ures?)?\b")
            described.pop(position, None)  # it is about the underlying, which may well be a stock or a future
        elif re.fullmatch(r"(underl\w+|und)( (name|desc\w*|ticker|symbol|asset|instrument|contract))?", header):
            says = Description(column).has(_A_FUTURE)
        elif position in described:
            says = described[position].has(_ON_A_FUTURE + "|^o[cp].f..$" * ("cfi" in header))
        if says.any():
            book.note_used("options on futures", position)
            found |= says
    return found


def check_products(book: BookCells, description: Description) -> None:
    """Rejects the cells that describe another product than their row's terms make."""
    column, says = description.column, description.says
    terms = {
        name: np.broadcast_to(book.values[name], book.rows)
        for name in ("fixings", "average", "barrier", "style", "hit")
    }
    way_out = f"; pick other rows with --where, or {column.if_harmless}"
    is_status = bool(re.search(_STATUS, description.header))
    ended = description.has(rf"^(?:(?:early|fully|partially|partly) )?(?:{ENDED}{f'|{LAPSED}' * is_status})$")
    column.reject(ended, f"says that the trade has ended{way_out}")
    other = says(_NOT_PRICED)
    if "cfi" in description.header:
        other |= ~(description.has(_VANILLA_CFI) | blank(column))
    if re.search("type|product|instrument|payoff", description.header):
        other |= description.has(_NO_OPTION)
    if description.gives_type:  # short words are codes, such as EQD
        known = rf"{_PLAIN}|{_ASIAN}|{_BARRIER}|futures?|\w{{1,4}}|\w+\d\w*"
        other |= ~(description.has(rf"^(?:(?:{known})(?: |$))*$") | blank(column))
    column.reject(other, f"is a product that is not priced here{way_out}")
    takes_codes = bool(re.search("type|kind|style|class|product|payoff|feature|structure", description.header))
    for words, field in ((_ASIAN, "fixings"), (_BARRIER + f"|{BARRIER_CODES}" * takes_codes, "barrier")):
        column.reject(says(words) & ~other & np.isnan(terms[field]), f"is on a row that gives no {field}{way_out}")
    touched = description.has(r"\b(?:hit|breached|touched|triggered|crossed)\b" + r"|^k[oi](?: ?e?d)?$" * is_status)
    knocked = description.has(_KNOCKED) | (touched & ~np.isnan(terms["barrier"]))
    column.reject(
        knocked & ~description.has(r"\b(?:not?|un|never)\b") & ~(terms["hit"] > 0),
        f"says that a barrier was hit, so a column 'barrier hit' must say yes{way_out}",
    )
    is_geometric = terms["average"] == AVERAGES["geometric"]
    clash = (says("geometric") & ~is_geometric) | (says("arithmetic") & is_geometric)
    for style, code in STYLES.items():
        if (rows := terms["style"] == code).any():
            side, knock = (_OPPOSITES[word] for word in style.split("-"))
            clash |= rows & says(rf"(?:knock|up|down) ?(?:and )?{knock}|r?k{knock[0]}|{side} ?(?:and )?(?:in|out)")
            clash |= rows & takes_codes & says(f"[cp]?(?:{side[0]}[oi]|[ud]{knock[0]})[cp]?")
    column.reject(clash, f"contradicts the row's average or barrier style{way_out}")
