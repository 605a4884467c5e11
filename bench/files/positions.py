"""From a book's cells to groups of trades that one pricer can take."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bench.files.book import Book
from bench.files.book_columns import NAMES
from bench.files.quotes import read_quotes
from models.features.threshold import under_threshold
from models.sampling import Fields, trade_and_market
from pricing import Asian, Barrier, European, Market, VolSurface
from pricing.kernels.rows import Floats
from pricing.market.market import RATES
from pricing.products.asian import AVERAGES
from pricing.products.barrier import STYLES

_OWN_TERMS = ("fixings", "average", "barrier", "style", "rebate", "observations", "threshold", "own_threshold")
_OTHER_PRODUCTS = r"american|bermudan|digital|binary|lookback|quanto|cliquet|^(?:forward|future|swap|stock|bond)s?$"


@dataclass(frozen=True)
class Group:
    rows: NDArray[np.int64]
    trade: Any
    market: Market
    quantity: Floats
    sets: NDArray[np.int64]  # under thresholds, rows with one number are netted


@dataclass(frozen=True)
class Positions:
    lines: NDArray[np.int64]  # of each row, in the file
    groups: list[Group]
    premium: Floats | None  # quoted prices, for implied vols


def read_positions(book: Book, quotes: Path | None, implied: bool) -> Positions:
    own = {field: np.broadcast_to(book.take(field, default=np.nan, empty=np.nan), book.rows) for field in _OWN_TERMS}
    has = {field: ~np.isnan(values) for field, values in own.items()}
    fields = {
        field: book.take(field) for field in ("strike", "expiry", "kind", "spot", "repo", "collateral", "funding")
    }
    fields["csa"] = book.take("csa", default=np.nan, empty=np.nan)
    fields["dividend"] = book.take("dividend", default=0.0)
    book.origins.setdefault("dividend", "none given, so 0")
    if quotes and book.has("vol"):
        raise ValueError("both --quotes and a vol column or --vol give vol; leave one out")
    fields["vol"] = None if quotes or (implied and not book.has("vol")) else book.take("vol")
    quantity = book.quantities()
    premium = book.take("premium", empty=np.nan) if implied else None
    if implied:
        exotic = has["threshold"] | has["fixings"] | has["barrier"]
        book.reject(
            "premium", exotic & ~np.isnan(book.in_cells("premium")), "is not for a plain European, so implies no vol"
        )
    _check_terms(book, has, own["rebate"] > 0)
    book.finish()

    own["own_threshold"] = np.where(has["own_threshold"], own["own_threshold"], own["threshold"])
    nonlinear = has["threshold"] & (own["threshold"] + own["own_threshold"] > 0)
    book.reject("threshold", nonlinear & (has["fixings"] | has["barrier"]), "applies to European options only")
    fields["csa"] = np.where(has["threshold"], 1.0, fields["csa"])
    sets = _netting_sets(book, nonlinear, fields | {name: own[name] for name in _OWN_TERMS[-2:]})
    book.finish()
    fields |= {
        "strike": np.broadcast_to(fields["strike"], book.rows),
        "kind": np.where(fields["kind"] > 0, "call", "put"),
    }
    if quotes:
        fields["vol"] = _surface(book, quotes, fields)
    groups = []
    for chosen, make, terms in _products(own, has, nonlinear):
        if (rows := np.flatnonzero(chosen)).size:
            picked = {
                name: v[rows] if np.ndim(v) and rows.size < book.rows else v for name, v in (fields | terms()).items()
            }
            groups.append(
                Group(rows, *trade_and_market(picked, make), np.broadcast_to(quantity, book.rows)[rows], sets[rows])
            )
    return Positions(book.table.cells.index.to_numpy(), groups, premium)


def _check_terms(book: Book, has: Mapping[str, NDArray[np.bool_]], pays_rebate: NDArray[np.bool_]) -> None:
    book.reject_empty("csa", ~has["threshold"])
    book.reject(
        "csa",
        has["threshold"] & (book.in_cells("csa") < 1),
        "contradicts the row's threshold; leave it empty, or say full",
    )
    book.reject("barrier", has["barrier"] & has["fixings"], "is on a row with fixings; a row is an Asian or a barrier")
    book.reject("barrier", has["barrier"] & ~has["style"], "needs a style, such as down-out")
    for field, needed in (
        ("average", "fixings"),
        ("style", "barrier"),
        ("observations", "barrier"),
        ("own_threshold", "threshold"),
    ):
        book.reject(field, has[field] & ~has[needed], f"is on a row that gives no {needed}")
    book.reject("rebate", pays_rebate & ~has["barrier"], "is on a row that gives no barrier")
    underlyings = book.labels("underlying")
    if (
        underlyings is not None
        and len(set(pd.unique(underlyings)) - {-1}) > 1
        and book.table.find("spot", NAMES) is None
    ):
        raise ValueError("the book has several underlyings, so it needs a column for spot, not one --spot")
    for column in book.descriptions():
        says = column.text.str.lower().str.contains
        is_american = says("^a$") & ("exercise" in column.header.lower())
        column.reject(says(_OTHER_PRODUCTS) | is_american, "is a product that is not priced here")
        for word, field in (("asian", "fixings"), ("barrier|knock", "barrier")):
            column.reject(says(word) & ~has[field], f"is on a row that gives no {field}")


def _netting_sets(book: Book, nonlinear: NDArray[np.bool_], fields: Fields) -> NDArray[np.int64]:
    """A row in no set is a set of its own. Without thresholds prices add, and sets do not matter."""
    names = book.labels("netting_set") if nonlinear.any() else None
    if names is None:
        return np.arange(book.rows)
    sets = np.where(names < 0, names.max() + 1 + np.arange(book.rows), names)
    first, position = np.unique(sets, return_index=True, return_inverse=True)[1:]
    netted = np.isin(sets, sets[nonlinear])
    common: Fields = {name: fields[name] for name in ("spot", "vol", *RATES, "threshold", "own_threshold")}
    common["underlying"] = book.labels("underlying")
    for name, values in common.items():
        if np.ndim(values):
            codes = pd.factorize(values)[0]
            book.reject(
                name,
                netted & (codes != codes[first][position]),
                "differs within its netting set, which cannot then be solved jointly",
            )
    return sets


def _products(
    own: Fields, has: Mapping[str, NDArray[np.bool_]], nonlinear: NDArray[np.bool_]
) -> Iterator[tuple[Any, ...]]:
    """The rows of each group, its kind of trade, and its own terms. Rows with a closed form are kept apart."""

    def words(field: str, meanings: Mapping[str, float]) -> NDArray[np.str_]:
        return np.array(list(meanings))[np.nan_to_num(own[field]).astype(int)]

    def asian() -> Fields:
        return {"fixings": own["fixings"], "average": words("average", AVERAGES)}

    def barrier() -> Fields:
        watched = np.where(has["observations"], own["observations"], np.inf)
        return {
            "barrier": own["barrier"],
            "style": words("style", STYLES),
            "rebate": np.nan_to_num(own["rebate"]),
            "observations": watched,
        }

    yield ~(nonlinear | has["fixings"] | has["barrier"]), European, dict
    yield nonlinear, under_threshold, lambda: {name: own[name] for name in _OWN_TERMS[-2:]}
    for side in (True, False):
        yield has["fixings"] & ((own["average"] == AVERAGES["geometric"]) == side), Asian, asian
        yield has["barrier"] & (np.isfinite(own["observations"]) == side), Barrier, barrier


def _surface(book: Book, path: Path, quoted: Fields) -> VolSurface:
    if np.ptp(quoted["spot"]):
        raise ValueError("--quotes is the surface of one underlying, but the book has more than one spot")
    carry = (float(np.median(rate)) if np.ndim(rate) else rate for rate in (quoted["repo"], quoted["dividend"]))
    reading = book.table.source.reading.for_side_file("quote_expiry")
    quotes = read_quotes(path, float(np.max(quoted["spot"])), reading, *carry)
    dropped = sum(map(len, quotes.dropped.values()))
    book.origins["vol"] = f"{path.name}: {len(quotes.surface.vols):,} quotes kept and {dropped:,} dropped"
    return quotes.surface
