"""What `bench surface` reports of a file of quotes and the fit to them."""

import datetime

import msgspec
import numpy as np

from bench.desk.arbitrage import Breach, breaches
from bench.files.curves import describe
from bench.files.quoted_vols import is_off_parity, when
from bench.files.quotes import Quotes
from pricing import FittedSurface
from pricing.chains.choosing import SERIES

_FROM_PRICES = ("pairs", "parity_forward", "leeway", "discount", "repo", "mean_premium", "largest_premium")


class Smile(msgspec.Struct):
    expiry: float
    quotes: int
    forward: float
    lowest_strike: float
    highest_strike: float
    lowest_vol: float
    highest_vol: float
    met: int | None = None
    worst_miss: float | None = None  # in vol, beyond any bid or ask


class Series(msgspec.Struct, omit_defaults=True):
    """An expiry and root, whether or not it was kept."""

    expiry: float
    root: str
    when: str
    left_out: str  # why, or empty
    dropped: dict[str, int]
    pairs: int | None = None
    parity_forward: float | None = None
    leeway: float | None = None
    discount: float | None = None
    is_off_parity: bool = False
    repo: float | None = None
    mean_premium: float | None = None  # for early exercise, in currency, over the quotes that were kept
    largest_premium: float | None = None


class Fit(msgspec.Struct):
    carry: str
    has_prices: bool
    has_spreads: bool
    series: list[Series]
    missed: list[int]  # the line of each quote
    exercise: str = ""


class Inspection(msgspec.Struct):
    quotes: str
    layout: str
    spot: float
    date: datetime.date | None
    carry: dict[str, str]
    smiles: list[Smile]
    dropped: dict[str, list[int]]
    arbitrage: dict[str, list[Breach]]  # by kind, the largest first
    fit: Fit | None = None  # which reports of version 1 lack


def inspect_quotes(quotes: Quotes) -> Inspection:
    rows = FittedSurface.to_frame(quotes)
    rows["miss"] = np.abs(rows["fitted_vol"] - rows["fitted_vol"].clip(rows["bid_vol"], rows["ask_vol"]))
    smiles = rows.groupby("expiry", as_index=False).agg(
        quotes=("vol", "size"),
        forward=("forward", "first"),
        lowest_strike=("strike", "min"),
        highest_strike=("strike", "max"),
        lowest_vol=("vol", "min"),
        highest_vol=("vol", "max"),
        met=("met", "sum"),
        worst_miss=("miss", "max"),
    )
    missed = quotes.rows[quotes.rows["reason"] == ""].merge(rows.loc[~rows["met"], ["expiry", "strike"]])
    has_spreads = bool((rows["ask_vol"] > rows["bid_vol"]).any())
    cash = {"dividends": quotes.cash} if quotes.cash else {}
    return Inspection(
        quotes=quotes.name,
        layout=quotes.layout,
        spot=quotes.spot,
        date=quotes.date,
        carry={"repo": describe(quotes.repo or 0.0), "dividend": describe(quotes.dividend)} | cash,
        smiles=[Smile(**smile) for smile in smiles.to_dict("records")],
        dropped=quotes.dropped,
        arbitrage=breaches(quotes, rows, smiles),
        fit=Fit(
            quotes.carry,
            quotes.bid_vols is not None,
            has_spreads,
            _series(quotes),
            sorted(missed["line"].tolist()),
            quotes.exercise,
        ),
    )


def _series(quotes: Quotes) -> list[Series]:
    dropped: dict[tuple[float, str], dict[str, int]] = {}
    for (expiry, root, reason), number in (
        quotes.rows[quotes.rows["reason"] != ""].value_counts([*SERIES, "reason"]).items()
    ):
        dropped.setdefault((expiry, root), {})[reason] = number
    found = []
    for row in quotes.series.to_dict("records"):
        expiry, root = row["expiry"], row["root"]
        parity = {name: row[name] for name in _FROM_PRICES if name in row}
        if parity:
            parity["is_off_parity"] = bool(is_off_parity(row["forward"], row["parity_forward"], row["leeway"]))
        found.append(
            Series(expiry, root, when(quotes, expiry), row["reason"], dropped.get((expiry, root), {}), **parity)
        )
    return found
