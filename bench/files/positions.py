"""From a book's cells to positions, each of which holds the rows of one kind."""

import enum
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bench.files import directions, premiums, quoted_vols
from bench.files.book_cells import BookCells
from bench.files.book_columns import NAMES
from bench.files.descriptions import check_products, descriptions, options_on_futures
from bench.files.numbers import numbers
from bench.files.screening import screen
from bench.files.source import Mask
from bench.files.times import has_time_of_day
from bench.files.underlyings import are_one, underlyings
from models.domain import Fields
from pricing import Asian, Barrier, Csa, European, Position, VolSurface
from pricing.kernels.rows import Floats
from pricing.market.market import RATES
from pricing.products.asian import AVERAGES
from pricing.products.barrier import STYLES

_THRESHOLDS = ("threshold", "own_threshold")
_RARE_TERMS = ("fixings", "average", "barrier", "style", "rebate", "observations", "hit", "forward", *_THRESHOLDS)
_LARGEST_GROWTH = 0.5  # a year; with the next, how far a forward can lie from spot
_LARGEST_BASIS = 0.2
_PAST_ANY_SPOT = 1e30


class Growth(enum.IntEnum):
    """What gives a row its forward."""

    RATES = 0
    FORWARD_COLUMN = 1
    FUTURE = 2  # which costs nothing to hold, so it is its own forward


def read_positions(
    book: BookCells, quotes: Any, implied: bool, needs_market: bool
) -> tuple[list[Position], NDArray[np.int64] | None, Fields]:
    """The positions, with any market columns; each of their rows' place in the file; and the market of the options."""
    if quotes is None and isinstance(book.options.get("vol"), VolSurface):
        quotes = book.options.pop("vol")
    needs_market |= implied or not isinstance(quotes, VolSurface | None)
    terms = {field: np.broadcast_to(book.take(field, default=np.nan, empty=np.nan), book.rows) for field in _RARE_TERMS}
    has = {field: ~np.isnan(values) for field, values in terms.items()}
    fields = {field: book.take(field) for field in ("strike", "expiry")}
    from_quotes = quoted_vols.implied_fields(book, quotes)
    wanted = [f for f in ("spot", "repo", "collateral", "funding") if f not in from_quotes]
    fields |= {f: book.take(f) for f in wanted if needs_market or book.has(f)}
    fields["csa"] = book.take("csa", default=np.nan, empty=np.nan)
    fields["dividend"] = book.take("dividend", default=0.0)
    book.origins.setdefault("dividend", "none given, so 0")
    if quotes and book.has("vol"):
        raise ValueError("both --quotes and a vol column or --vol give vol; leave one out")
    if book.has("vol") or (needs_market and not (quotes or implied)):
        fields["vol"] = book.take("vol")
    if not needs_market:
        book.left_to_market = {"spot", *RATES, *([] if quotes else ["vol"])} - fields.keys() - from_quotes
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
    _check_terms(book, has, terms)
    _check_one_spot_serves(book)
    book.finish()
    if quotes:
        fields |= quoted_vols.market_from(book, quotes, fields)

    terms["own_threshold"] = np.where(has["own_threshold"], terms["own_threshold"], terms["threshold"])
    nonlinear = has["threshold"] & (terms["threshold"] + terms["own_threshold"] > 0)
    book.reject("threshold", nonlinear & (has["fixings"] | has["barrier"]), "applies to European options only")
    fields["csa"] = np.where(has["threshold"], 1.0, fields["csa"])
    growth = np.select([has["forward"], on_future], [Growth.FORWARD_COLUMN, Growth.FUTURE], Growth.RATES)
    carry = check_forwards(book, fields.get("spot", np.nan))
    sets = _netting_sets(book, nonlinear, fields | {name: terms[name] for name in _THRESHOLDS}, growth, carry)
    book.finish()
    screen(book)
    fields |= {name: np.broadcast_to(fields[name], book.rows) for name in ("strike", "expiry")}
    fields["kind"] = np.where(book.values["kind"] > 0, "call", "put")
    if premium is not None:
        premium = premiums.in_currency(book, premium, fields)
    market = {name: fields.pop(name) for name in ("spot", "vol", *RATES) if name in fields}
    columns = {name: market.pop(name) for name in list(market) if np.ndim(market[name])}

    positions, places, lines = [], [], book.table.cells.index
    for source, (chosen, make, its_terms) in itertools.product(Growth, _products(terms, has, nonlinear)):
        if (rows := np.flatnonzero(chosen & (growth == source))).size:
            by_row = {"quantity": quantity, "netting_set": sets if make is _under_thresholds else None}
            by_row["forward"] = terms["forward"] if source == Growth.FORWARD_COLUMN else None
            by_row["premium"] = premium if make is European else None
            position = Position(
                trade=make(**_picked(fields | its_terms(), rows)),
                market=_picked(columns, rows),
                on_future=source == Growth.FUTURE,
                name=f"the {rows.size:,} rows of the same kind as line {lines[rows[0]]}, counted from 0",
                **_picked(by_row, rows),
            )
            positions.append(position)
            places.append(rows)
    return positions, np.concatenate(places) if len(places) > 1 else None, market


def _picked(fields: Fields, rows: NDArray[np.int64]) -> Fields:
    return {name: v[rows] if np.ndim(v) and rows.size < len(v) else v for name, v in fields.items()}


def _under_thresholds(threshold: Floats, own_threshold: Floats, **terms: Any) -> European:
    return European(**terms | {"csa": Csa(threshold=threshold, own_threshold=own_threshold)})


def check_forwards(book: BookCells, spot: Any) -> Floats:
    """Gives the rate that takes spot to each row's own forward, and 0 where it has none."""
    expiry, change = book.values["expiry"], np.nan_to_num(np.log(book.values["forward"]) - np.log(spot))
    book.reject(
        "forward", np.abs(change) > _LARGEST_BASIS + _LARGEST_GROWTH * expiry, "is too far from spot to be its forward"
    )
    return np.divide(change, expiry, out=np.zeros(book.rows), where=expiry > 0)


def _check_terms(book: BookCells, has: Mapping[str, Mask], terms: Fields) -> None:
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
        book.reject(field, (terms[field] > 0) & ~has["barrier"], "is on a row that gives no barrier")
    if (expiry := book.table.find("expiry", NAMES)) and book.table.source.reading.time is None:
        today = expiry.where(book.values["expiry"] == 0)
        today.reject(has_time_of_day(today), "is an hour of the valuation date, so --date must give the time too")


def _check_one_spot_serves(book: BookCells) -> None:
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
    if named and not tickers and (spot := book.values.get("spot")):
        move = np.abs(numbers(named.on_trial()) / spot - 1)
        named.reject((move > 1e-3) & (move < 0.5), f"looks like a spot, and is not that of --spot; {named.if_harmless}")


def _netting_sets(book: BookCells, nonlinear: Mask, fields: Fields, growth: Floats, carry: Floats) -> Any:
    """A named set, or else a counterparty's rows under thresholds. Without thresholds prices add, so need no sets."""
    if not nonlinear.any():
        return None
    sets, titles = np.arange(book.rows), np.full(book.rows, None)
    parties, names = book.labels("counterparty"), book.labels("netting_set")
    if parties is not None:
        sets = np.where(nonlinear & (parties >= 0), book.rows + parties, sets)
        titles = np.where(parties >= 0, "counterparty " + book.table.need("counterparty", NAMES).text, titles)
    if names is not None:
        sets = np.where(names >= 0, 2 * book.rows + names, sets)
        titles = np.where(names >= 0, book.table.need("netting_set", NAMES).text, titles)
    first, position = np.unique(sets, return_index=True, return_inverse=True)[1:]
    netted, leader = np.isin(sets, sets[nonlinear]), first[position]
    reason = "differs within its netting set, which cannot then be solved jointly"
    if names is None:
        reason += "; a counterparty's rows are one set unless a column 'netting set' divides them"
    common: Fields = {name: fields.get(name) for name in ("spot", "vol", *RATES, *_THRESHOLDS)}
    common |= {"underlying": book.labels("underlying"), "counterparty": parties}
    for name, values in common.items():
        if np.ndim(values):
            codes = pd.factorize(values)[0]
            book.reject(name, netted & (codes != codes[leader]), reason)
    for row in np.flatnonzero(netted & ((growth != growth[leader]) | (carry != carry[leader])))[:1]:
        raise ValueError(f"{book.table.source.name}: line {book.table.cells.index[row]}: the forward's growth {reason}")
    return titles[leader]


def _products(terms: Fields, has: Mapping[str, Mask], nonlinear: Mask) -> Iterator[tuple[Any, ...]]:
    """The rows of each group, its kind of trade, and its terms. Rows with a closed form are kept apart."""
    hit = terms["hit"] > 0
    # A knock-in that was hit is a European. A knock-out's barrier goes past any spot, and its rebate has been paid.
    is_barrier = has["barrier"] & ~(hit & np.isin(terms["style"], [STYLES["down-in"], STYLES["up-in"]]))
    is_discrete = np.isfinite(terms["observations"]) & ~hit

    def words(field: str, meanings: Mapping[str, float]) -> NDArray[np.str_]:
        return np.array(list(meanings))[np.nan_to_num(terms[field]).astype(int)]

    def asian() -> Fields:
        return {"fixings": terms["fixings"], "average": words("average", AVERAGES)}

    def barrier() -> Fields:
        past_spot = np.where(terms["style"] == STYLES["up-out"], 1 / _PAST_ANY_SPOT, _PAST_ANY_SPOT)
        return {
            "barrier": np.where(hit, past_spot, terms["barrier"]),
            "style": words("style", STYLES),
            "rebate": np.where(hit, 0.0, np.nan_to_num(terms["rebate"])),
            "observations": np.where(is_discrete, terms["observations"], np.inf),
        }

    yield ~(nonlinear | has["fixings"] | is_barrier), European, dict
    yield nonlinear, _under_thresholds, lambda: {name: terms[name] for name in _THRESHOLDS}
    for side in (True, False):
        yield has["fixings"] & ((terms["average"] == AVERAGES["geometric"]) == side), Asian, asian
        yield is_barrier & (is_discrete == side), Barrier, barrier
