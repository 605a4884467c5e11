"""Whether a file of quotes can price a book: the same underlying, within its reach, and on its forwards."""

import datetime
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.files.book_cells import BookCells
from bench.files.curves import IMPLIED
from bench.files.quotes import Quotes, quotes_in
from bench.files.source import Mask
from bench.files.underlyings import are_one, underlyings
from models.domain import Fields
from pricing import American, Auto, Barrier, Curve, Dividends, European, FittedSurface, Market, VolSurface
from pricing.chains.choosing import SERIES, options_of
from pricing.chains.early_exercise import TOLERANCE
from pricing.chains.parity import growth_curve, repo_through
from pricing.kernels.rows import Floats
from pricing.market.rates import log_growth
from pricing.products.option import Option

# Past these, a row's vol counts as extrapolated.
_SHARE_OF_FIRST_EXPIRY = 0.25
_MULTIPLE_OF_LAST_EXPIRY = 1.1
_DEVIATIONS_PAST_THE_WINGS = 0.5
_DEVIATIONS_IN_REACH = 3.5  # of a barrier, from spot
_SHARE_OF_FORWARD = 2e-4  # by which a forward may always differ from that of parity
_FORWARDS = {
    "parity_forward": ("by put-call parity the forward", "Say --repo implied, or check --spot, --repo and --dividend"),
    "forward": ("the forward that its vols were implied on", "Read the quotes and the book with one spot and rates"),
}
_POORLY_MET, _OVERRULED = 0.8, 0.5  # as shares of an expiry's quotes
_NEAR_THE_MONEY = 2.0  # deviations
FAR_OFF = 0.01  # in vol
_ODD_SPOT = 0.01  # as a share of the one that the forwards run back to
_MOST_NAMED = 8
_PAST_THE_SPREAD = 3e-4  # of spot
OFF_SAVED_FORWARD = 0.0025  # as a share of it; the file has no spreads to give a leeway


def market_from(book: BookCells, given: str | Path | VolSurface, fields: Fields) -> Fields:
    """The surface; and under `--repo implied`, the rates that give its forwards."""
    check_one_spot(book)
    spot, rates = _spot_and_rates(fields)
    cash, has_americans = fields.get("dividends"), bool(np.any(book.values["exercise"]))
    if not isinstance(given, VolSurface):
        said, usual = book.exercise_of_quotes()
        terms = {"cash": cash, "exercise": said, "is_for_americans": has_americans or usual == 1}
        given = quotes_in(Path(given), spot, book.table.source.reading.for_side_file("quote_expiry"), **rates, **terms)
        book.origins |= _origins(given)
    is_american = has_americans or (isinstance(given, Quotes) and given.exercise == "american")
    check_spot_serves(book, cash, is_american)
    if rates.get("repo") is not IMPLIED:
        return {"vol": given}
    if not (isinstance(given, Quotes) and given.carry == IMPLIED):
        raise ValueError("--repo implied needs --quotes to be a chain with the bids and asks of calls and puts")
    times = np.unique(given.expiries)
    return {"vol": given} | rates_through(
        book, given.name, times, np.asarray(given.forward(times)), fields, is_american
    )


def check_spot_serves(book: BookCells, cash: Dividends | None, is_american: bool) -> None:
    """A spot that was run back from the forwards serves only prices that depend on the forwards alone."""
    needs_true_spot = is_american or (cash is not None and len(cash.times))
    has_paths = any(np.isfinite(book.values[term]).any() for term in ("barrier", "fixings"))
    if (needs_true_spot or has_paths) and book.table.source.reading.underlying in book.spots_run_back:
        needs = "Americans and cash dividends" if needs_true_spot else "barriers and Asians"
        raise ValueError(f"the quotes hold no spot, which {needs} need, so --spot must give it")


def _spot_and_rates(fields: Fields) -> tuple[float | None, Fields]:
    names = [name for name in ("repo", "dividend", "collateral") if name in fields]
    rates: Fields = {name: float(np.median(fields[name])) if np.ndim(fields[name]) else fields[name] for name in names}
    return float(np.max(fields["spot"])) if "spot" in fields else None, rates


def rates_through(
    book: BookCells, source: str, times: Floats, forwards: Floats, fields: Fields, is_american: bool = False
) -> Fields:
    """For `--repo implied`: the repo and dividend that give a chain's forwards."""
    spot, rates = _spot_and_rates(fields)
    if spot is None:
        raise ValueError("--repo implied needs --spot too")
    repo = repo_through(times, forwards, spot, rates["dividend"], fields.get("dividends"))
    its_spot, _ = growth_curve(times, spot * np.exp(log_growth(repo, rates["dividend"], times)), None)
    if len(times) > 1 and abs(spot / its_spot - 1) > _ODD_SPOT:
        book.origins["forwards"] = f"they run back to {its_spot:.6g}; marks follow them, and not the spot of {spot:g}"
    book.origins["repo"] = f"implied by put-call parity in {source}; " + (
        "early exercise depends on --dividends too" if is_american else "the forwards are the same for any dividend"
    )
    return {"repo": repo, "dividend": rates["dividend"]}


def when(quotes: Quotes, expiry: float) -> str:
    if quotes.date is None:
        return f"{expiry:.4g} years"
    return f"{expiry:.4g} years ({quotes.date + datetime.timedelta(days=min(round(expiry * 365), 36_500))})"


def _origins(quotes: Quotes) -> dict[str, str]:
    """What a user of the marks must know of the fit."""
    quoted = FittedSurface.to_frame(quotes)
    met = quoted.groupby("expiry")["met"].agg(["sum", "mean"])
    counts = f"{len(quotes.vols):,} quotes kept and {quotes.dropped_count:,} dropped"
    left_out = quotes.series[quotes.series["reason"] != ""]
    lists = {
        "expiries left out": [f"{s.root} {when(quotes, s.expiry)}: {s.reason}".strip() for s in left_out.itertuples()],
        "expiries poorly met": [
            f"{when(quotes, t)}: {share:.0%}" for t, share in met["mean"].items() if share < _POORLY_MET
        ],
        "vols overruled": [
            f"{q.vol:.1%} by {q.fitted_vol:.1%}, at strike {q.strike:g} and {when(quotes, q.expiry)}"
            for q in quoted[_is_far_off(quoted)].itertuples()
        ],
    }
    found = {"vol": f"{quotes.name}: {counts}; the fit meets {met['sum'].sum():,}. bench surface shows it"}
    for name, items in lists.items():
        more = f"; and {len(items) - _MOST_NAMED:,} more" * (len(items) > _MOST_NAMED)
        found |= {name: "; ".join(items[:_MOST_NAMED]) + more} if items else {}
    if quotes.exercise == "american" and quotes.bid_vols is not None:
        found["quotes' exercise"] = "American, so the premium for early exercise is taken out"
    elif not quotes.exercise and quotes.bid_vols is not None:
        found["quotes' exercise"] = "none given, so European. For options on shares, add --quote-exercise american"
    return found


def check_one_spot(book: BookCells) -> None:
    if np.ptp(book.spot_or(0.0)):
        raise ValueError("--quotes is the surface of one underlying, but the book has more than one spot")


def check_underlying(book: BookCells, quotes: Quotes) -> None:
    column, tickers = underlyings(book.table)
    if column and not are_one(tickers | quotes.underlyings):
        raise ValueError(
            f"{quotes.name} is the surface of {', '.join(quotes.underlyings) or 'one underlying'}, but column "
            f"{column.name} of {book.table.source.name} names {', '.join(sorted(tickers)[:8])}. Give other quotes, "
            f"or pick rows with --where; {column.if_harmless}"
        )


def extrapolated(surface: VolSurface, expiry: Floats, strike: Floats) -> Mask:
    """A little way past the quotes, the fit's wings are as good as any, and every book goes there."""
    smiles = pd.Series(surface.strikes).groupby(surface.expiries).agg(["min", "max"])
    lowest, highest = (np.interp(expiry, smiles.index, smiles[edge]) for edge in ("min", "max"))
    reach = np.exp(-_DEVIATIONS_PAST_THE_WINGS * surface.vol(expiry=expiry, strike=strike) * np.sqrt(expiry))
    missed = _shares_missed(surface) if isinstance(surface, FittedSurface) else pd.Series(0.0, smiles.index)
    return (expiry > 0) & (
        (np.interp(expiry, missed.index, missed > _OVERRULED) > 0.5)
        | (expiry < _SHARE_OF_FIRST_EXPIRY * smiles.index[0])
        | (expiry > _MULTIPLE_OF_LAST_EXPIRY * smiles.index[-1])
        | (strike < lowest * reach)
        | (strike * reach > highest)
    )


def barrier_is_in_reach(surface: VolSurface, trade: Barrier, spot: Any) -> Mask:
    """One that has been hit, or that no path will reach, needs no vol."""
    level, expiry = trade.column("barrier"), trade.column("expiry")
    distance = trade.column("side") * (np.log(spot) - np.log(level))
    reach = _DEVIATIONS_IN_REACH * surface.vol(expiry=expiry, strike=level) * np.sqrt(expiry)
    return (distance > 0) & (distance < reach)


def _shares_missed(surface: FittedSurface) -> pd.Series:
    """By expiry. One that is stale against the others may be overruled, and one that was left out had no say."""
    quoted = FittedSurface.to_frame(surface)
    is_missed = (~quoted["met"] & (quoted["ask_vol"] > quoted["bid_vol"])) | _is_far_off(quoted)
    shares = is_missed.groupby(quoted["expiry"]).mean()
    if isinstance(surface, Quotes) and "discount" in surface.series:
        return pd.concat([shares, _shares_missed_of_left_out(surface)]).sort_index()
    return shares


def _shares_missed_of_left_out(quotes: Quotes) -> pd.Series:
    """The fit never aimed at these spreads, so only a wide miss near the money counts."""
    rows = quotes.rows.merge(quotes.series[[*SERIES, "discount"]])
    rows = rows[~rows["expiry"].isin(quotes.expiries)].query("sign != 0 and strike > 0 and 0 < bid < ask")
    if rows.empty:
        return pd.Series(dtype=float)
    expiry, strike, bid, ask, discount = rows[["expiry", "strike", "bid", "ask", "discount"]].to_numpy().T
    forward, vol = quotes.forward(expiry), quotes.vol(expiry=expiry, strike=strike)
    trade = options_of(rows, American if quotes.exercise == "american" else European)
    vols = np.array([np.maximum(vol - FAR_OFF, 0), vol + FAR_OFF])
    market = Market(**_carry(quotes), vol=vols, collateral=-np.log(discount) / expiry, funding=0.0)
    low, high = Auto(tolerance=TOLERANCE).price(trade, market).price
    is_near = np.abs(np.log(strike / forward)) < _NEAR_THE_MONEY * vol * np.sqrt(expiry)
    return pd.Series((low > ask) | (high < bid), expiry)[is_near].groupby(level=0).mean()


def _carry(quotes: Quotes) -> Fields:
    return {name: getattr(quotes, name) for name in ("spot", "repo", "dividend", "dividends")}


def misses_in_the_money(surface: VolSurface, trade: Option) -> Any:
    """The Americans next to a quote in the money that the fit misses.

    Such quotes have no say in the vols, and are the ones that show when the share is expected to pay.
    """
    if not (type(trade) is American and isinstance(surface, Quotes) and surface.exercise == "american"):
        return False
    if "discount" not in surface.series:
        return False
    listed = surface.series[surface.series["reason"] == ""]
    rows = surface.rows.merge(listed[[*SERIES, "forward"]].rename(columns={"forward": "money"}))
    rows = rows.query("sign != 0 and strike > 0 and 0 < bid <= ask").sort_values("strike", ignore_index=True)
    expiry, strike, sign = np.broadcast_arrays(*(np.atleast_1d(trade.column(n)) for n in ("expiry", "strike", "kind")))
    times, neighbours = listed["expiry"].to_numpy(), np.full((4, len(expiry)), -1)
    sides = [times[side] for side in around(times, expiry)]
    for (time, kind), smile in rows.groupby(["expiry", "sign"]):
        for place, side in zip((0, 2), sides, strict=True):
            its = (side == time) & (sign == kind) & (expiry > 0)
            neighbours[place : place + 2, its] = smile.index.to_numpy()[around(smile["strike"].to_numpy(), strike[its])]
    is_in_the_money = rows["sign"] * (rows["strike"] - surface.spot) < 0
    is_in_the_money |= rows["sign"] * (rows["strike"] - rows["money"]) < 0
    rows = rows[is_in_the_money & rows.index.isin(neighbours.ravel())]
    if rows.empty:
        return False
    collateral = Curve.from_discounts(times=times, discounts=listed["discount"].to_numpy())
    market = Market(**_carry(surface), vol=surface, collateral=collateral, funding=0.0)
    marks = Auto(tolerance=TOLERANCE).price(options_of(rows, American), market).price
    is_missed = np.maximum(rows["bid"] - marks, marks - rows["ask"]) > _PAST_THE_SPREAD * surface.spot
    return np.isin(neighbours, rows.index[is_missed]).any(axis=0)


def _is_far_off(quoted: pd.DataFrame) -> pd.Series:
    """Of the quotes that have no spread to be judged by."""
    return (quoted["ask_vol"] == quoted["bid_vol"]) & ((quoted["fitted_vol"] - quoted["vol"]).abs() > FAR_OFF)


def is_off_parity(forward: Any, parity_forward: Any, leeway: Any) -> Any:
    return np.abs(forward - parity_forward) > np.fmax(leeway, _SHARE_OF_FORWARD * parity_forward)


def check_parity(quotes: Quotes, trade: Option, market: Market, lines: Floats) -> None:
    """On another forward than the quotes' own, no vol marks both the call and the put inside their spreads."""
    if "saved_forward" in quotes.rows:
        _check_saved_forwards(quotes, trade, market, lines)
    if "parity_forward" not in quotes.series:
        return
    if cash_by(quotes.dividends, last := quotes.expiries[-1]) != cash_by(market.dividends, last):
        raise ValueError(
            f"the vols of {quotes.name} were implied with other cash dividends than the book has, so would mark it "
            "off the market. Give both the same --dividends"
        )
    listed = quotes.series[quotes.series["reason"] == ""]
    times, leeway = listed["expiry"].to_numpy(), listed["leeway"].to_numpy()
    expiry = np.broadcast_to(trade.expiry, lines.shape)
    for near, (column, (source, remedy)) in itertools.product(around(times, expiry), _FORWARDS.items()):
        ours, theirs = np.broadcast_to(market.forward(times[near]), lines.shape), listed[column].to_numpy()[near]
        for i in np.flatnonzero(is_off_parity(ours, theirs, leeway[near]) & (expiry > 0))[:1]:
            raise ValueError(
                f"{quotes.name}: {source} at {when(quotes, times[near[i]])} is {theirs[i]:.6g}, but these rates give "
                f"{ours[i]:.6g}, so line {lines[i]} of the book would be marked off the market. {remedy}"
            )


def _check_saved_forwards(quotes: Quotes, trade: Option, market: Market, lines: Floats) -> None:
    saved = quotes.rows[quotes.rows["expiry"] > 0].groupby("expiry")["saved_forward"].median().dropna()
    if saved.nunique() <= 1 and (len(saved) != 1 or saved.iloc[0] == quotes.spot):
        return  # plain vols that were saved with no rates
    times, expiry = saved.index.to_numpy(), np.broadcast_to(trade.expiry, lines.shape)
    for near in around(times, expiry):
        ours, theirs = np.broadcast_to(market.forward(times[near]), lines.shape), saved.to_numpy()[near]
        for i in np.flatnonzero(is_off_parity(ours, theirs, OFF_SAVED_FORWARD * theirs) & (expiry > 0))[:1]:
            raise ValueError(
                f"{quotes.name} was fitted on a forward of {theirs[i]:.6g} at {when(quotes, times[near[i]])}, but this "
                f"market gives {ours[i]:.6g}, so line {lines[i]} of the book would be marked off the market. Give the "
                "--spot, --repo and --dividends of the fit; or the chain itself as --quotes, with --repo implied. "
                "To keep these vols on other forwards, say --ignore forward"
            )


def cash_by(dividends: Dividends | None, time: float) -> list[Any]:
    if dividends is None:
        return []
    return np.round([dividends.times, dividends.amounts], 9).T[: dividends.count_by(time)].tolist()


def around(nodes: Floats, points: Floats) -> list[Any]:
    """The node on each side of each point, or twice the one that it is on."""
    sides = np.searchsorted(nodes, points * (1 + 1e-9)) - 1, np.searchsorted(nodes, points * (1 - 1e-9))
    return [side.clip(0, len(nodes) - 1) for side in sides]
