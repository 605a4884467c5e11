"""From a book's cells to groups of trades that one pricer can take."""

import enum
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bench.files import directions, premiums, quoted_vols
from bench.files.book import Book
from bench.files.book_columns import NAMES
from bench.files.descriptions import check_products, descriptions, options_on_futures
from bench.files.numbers import numbers
from bench.files.screening import screen
from bench.files.source import Mask
from bench.files.times import has_time_of_day
from bench.files.underlyings import are_one, underlyings
from models.domain import Fields
from models.features.threshold import under_threshold
from models.features.trades import trade_and_market
from pricing import Asian, Barrier, European, Market
from pricing.kernels.rows import Floats
from pricing.market.market import RATES
from pricing.products.asian import AVERAGES
from pricing.products.barrier import STYLES

_THRESHOLDS = ("threshold", "own_threshold")
_OWN_TERMS = ("fixings", "average", "barrier", "style", "rebate", "observations", "hit", "forward", *_THRESHOLDS)
_LARGEST_GROWTH = 0.5  # a year; with the next, how far a forward can lie from spot
_LARGEST_BASIS = 0.2


class Growth(enum.IntEnum):
    """What gives a row its forward."""

    RATES = 0
    FORWARD_COLUMN = 1
    FUTURE = 2  # which costs nothing to hold, so it is its own forward


@dataclass(frozen=True)
class Group:
    rows: NDArray[np.int64]
    trade: Any
    market: Market
    quantity: Floats
    sets: NDArray[np.int64]  # under thresholds, rows with one number are netted
    growth: Growth


@dataclass(frozen=True)
class Positions:
    lines: NDArray[np.int64]  # of each row, in the file
    groups: list[Group]
    premium: Floats | None  # quoted prices, for implied vols
    extrapolated: Mask  # the rows whose vol comes from well beyond the quotes


def read_positions(book: Book, quotes: Path | None, implied: bool) -> Positions:
    own = {field: np.broadcast_to(book.take(field, default=np.nan, empty=np.nan), book.rows) for field in _OWN_TERMS}
    has = {field: ~np.isnan(values) for field, values in own.items()}
    fields = {field: book.take(field) for field in ("strike", "expiry", "spot", "repo", "collateral", "funding")}
    fields["csa"] = book.take("csa", default=np.nan, empty=np.nan)
    fields["dividend"] = book.take("dividend", default=0.0)
    book.origins.setdefault("dividend", "none given, so 0")
    if quotes and book.has("vol"):
        raise ValueError("both --quotes and a vol column or --vol give vol; leave one out")
    fields["vol"] = None if quotes or (implied and not book.has("vol")) else book.take("vol")
    premium = book.take("premium", empty=np.nan) if implied else None
    if implied:
        exotic = has["threshold"] | has["fixings"] | has["barrier"]
        book.reject(
            "premium", exotic & ~np.isnan(book.in_cells("premium")), "is not for a plain European, so implies no vol"
        )
    described = dict(descriptions(book))
    on_future = options_on_futures(book, described)
    book.values["kind"] = directions.kinds(book, described)
    quantity = np.broadcast_to(directions.quantities(book, described), book.rows)
    for description in described.values():
        check_products(book, description)
    _check_terms(book, has, own)
    _check_one_spot_serves(book)
    book.finish()

    own["own_threshold"] = np.where(has["own_threshold"], own["own_threshold"], own["threshold"])
    nonlinear = has["threshold"] & (own["threshold"] + own["own_threshold"] > 0)
    book.reject("threshold", nonlinear & (has["fixings"] | has["barrier"]), "applies to European options only")
    fields["csa"] = np.where(has["threshold"], 1.0, fields["csa"])
    growth = np.select([has["forward"], on_future], [Growth.FORWARD_COLUMN, Growth.FUTURE], Growth.RATES)
    carry = _carry(book, own["forward"], fields)
    sets = _netting_sets(book, nonlinear, fields | {name: own[name] for name in _THRESHOLDS}, growth, carry)
    book.finish()
    screen(book)
    fields |= {name: np.broadcast_to(fields[name], book.rows) for name in ("strike", "expiry")}
    fields["kind"] = np.where(book.values["kind"] > 0, "call", "put")
    if premium is not None:
        premium = premiums.in_currency(book, premium, fields)
    quoted = quoted_vols.quotes_for(book, quotes, fields) if quotes else None
    fields["vol"] = quoted.surface if quoted else fields["vol"]

    groups, lines = [], book.table.cells.index.to_numpy()
    for source, (chosen, make, terms) in itertools.product(Growth, _products(own, has, nonlinear, fields["spot"])):
        if (rows := np.flatnonzero(chosen & (growth == source))).size:
            given = fields | terms() | ({} if source == Growth.RATES else {"repo": carry, "dividend": 0.0})
            picked = {name: v[rows] if np.ndim(v) and rows.size < book.rows else v for name, v in given.items()}
            trade, market = trade_and_market(picked, make)
            groups.append(Group(rows, trade, market, quantity[rows], sets[rows], source))
            if quoted:
                quoted_vols.check_marks(quoted, trade, market, lines[rows])
    beyond = quoted_vols.extrapolated(quoted.surface, fields["expiry"], fields["strike"]) if quoted else False
    return Positions(lines, groups, premium, np.broadcast_to(beyond, book.rows))


def _carry(book: Book, forward: Floats, fields: Fields) -> Floats:
    """The rate that takes spot to each row's own forward, and 0 where it has none."""
    expiry, change = fields["expiry"], np.nan_to_num(np.log(forward) - np.log(fields["spot"]))
    book.reject(
        "forward", np.abs(change) > _LARGEST_BASIS + _LARGEST_GROWTH * expiry, "is too far from spot to be its forward"
    )
    return np.divide(change, expiry, out=np.zeros(book.rows), where=expiry > 0)


def _check_terms(book: Book, has: Mapping[str, Mask], own: Fields) -> None:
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
    for field in ("rebate", "hit"):
        book.reject(field, (own[field] > 0) & ~has["barrier"], "is on a row that gives no barrier")
    if (expiry := book.table.find("expiry", NAMES)) and book.table.source.reading.time is None:
        today = expiry.where(book.values["expiry"] == 0)
        today.reject(has_time_of_day(today), "is an hour of the valuation date, so --date must give the time too")


def _check_one_spot_serves(book: Book) -> None:
    labels = book.labels("underlying")
    if book.table.find("spot", NAMES):
        return
    column, tickers = underlyings(book.table)
    named = book.table.find("underlying", NAMES)
    if (column := named or column) and (not are_one(tickers) or (labels is not None and labels.max() > 0)):
        raise ValueError(
            f"{book.table.source.name}: column {column.name} gives several underlyings, so the book needs a column "
            f"for spot, not one --spot. Or pick one with --where; {column.if_harmless}"
        )
    if named and not tickers and (spot := book.values["spot"]):
        move = np.abs(numbers(named.on_trial()) / spot - 1)
        named.reject((move > 1e-3) & (move < 0.5), f"looks like a spot, and is not that of --spot; {named.if_harmless}")


def _netting_sets(book: Book, nonlinear: Mask, fields: Fields, growth: Floats, carry: Floats) -> NDArray[np.int64]:
    """A named set, or else a counterparty's rows under thresholds. Without thresholds prices add, so need no sets."""
    sets = np.arange(book.rows)
    if not nonlinear.any():
        return sets
    parties, names = book.labels("counterparty"), book.labels("netting_set")
    if parties is not None:
        sets = np.where(nonlinear & (parties >= 0), book.rows + parties, sets)
    if names is not None:
        sets = np.where(names >= 0, 2 * book.rows + names, sets)
    first, position = np.unique(sets, return_index=True, return_inverse=True)[1:]
    netted, leader = np.isin(sets, sets[nonlinear]), first[position]
    reason = "differs within its netting set, which cannot then be solved jointly"
    if names is None:
        reason += "; a counterparty's rows are one set unless a column 'netting set' divides them"
    common: Fields = {name: fields[name] for name in ("spot", "vol", *RATES, *_THRESHOLDS)}
    common |= {"underlying": book.labels("underlying"), "counterparty": parties}
    for name, values in common.items():
        if np.ndim(values):
            codes = pd.factorize(values)[0]
            book.reject(name, netted & (codes != codes[leader]), reason)
    for row in np.flatnonzero(netted & ((growth != growth[leader]) | (carry != carry[leader])))[:1]:
        raise ValueError(f"{book.table.source.name}: line {book.table.cells.index[row]}: the forward's growth {reason}")
    return sets


def _products(own: Fields, has: Mapping[str, Mask], nonlinear: Mask, spot: Any) -> Iterator[tuple[Any, ...]]:
    """The rows of each group, its kind of trade, and its own terms. Rows with a closed form are kept apart."""
    hit = own["hit"] > 0
    # A knock-in that was hit is a European. A knock-out stays on its barrier, and any rebate has been paid.
    is_barrier = has["barrier"] & ~(hit & np.isin(own["style"], [STYLES["down-in"], STYLES["up-in"]]))
    is_discrete = np.isfinite(own["observations"]) & ~hit

    def words(field: str, meanings: Mapping[str, float]) -> NDArray[np.str_]:
        return np.array(list(meanings))[np.nan_to_num(own[field]).astype(int)]

    def asian() -> Fields:
        return {"fixings": own["fixings"], "average": words("average", AVERAGES)}

    def barrier() -> Fields:
        return {
            "barrier": np.where(hit, spot, own["barrier"]),
            "style": words("style", STYLES),
            "rebate": np.where(hit, 0.0, np.nan_to_num(own["rebate"])),
            "observations": np.where(is_discrete, own["observations"], np.inf),
        }

    yield ~(nonlinear | has["fixings"] | is_barrier), European, dict
    yield nonlinear, under_threshold, lambda: {name: own[name] for name in _THRESHOLDS}
    for side in (True, False):
        yield has["fixings"] & ((own["average"] == AVERAGES["geometric"]) == side), Asian, asian
        yield is_barrier & (is_discrete == side), Barrier, barrier
