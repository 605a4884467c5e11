"""Static arbitrage among vol quotes, as they stand."""

import msgspec
import numpy as np
import pandas as pd

from bench.files.quotes import Quotes
from pricing import ClosedForm, European, Market, VolSurface

_ROUNDING = 1e-12  # as a share of the forward, or of total variance


class Breach(msgspec.Struct, omit_defaults=True):
    expiry: float
    strike: float
    size: float  # an undiscounted profit, in currency; across expiries, a fall in total variance
    other_expiry: float | None = None
    moneyness: float | None = None
    extrapolated: bool | None = None  # whether it lies beyond the other expiry's strikes


def breaches(quotes: Quotes, rows: pd.DataFrame, smiles: pd.DataFrame) -> dict[str, list[Breach]]:
    """By kind, the largest first. `rows` has a line for each quote, and `smiles` one for each expiry."""
    market = Market(spot=rows["forward"], vol=rows["vol"], repo=0.0, collateral=0.0, funding=0.0)
    calls = European(strike=quotes.strikes, expiry=quotes.expiries, kind="call", csa="full")
    rows = rows.assign(call=ClosedForm().price(calls, market).price)
    findings = {"calendar": _calendar(rows, smiles, quotes.surface), **_across_strikes(rows)}
    ranked = {name: found.sort_values("size", ascending=False).to_dict("records") for name, found in findings.items()}
    return msgspec.convert(ranked, dict[str, list[Breach]])


def _calendar(rows: pd.DataFrame, smiles: pd.DataFrame, surface: VolSurface) -> pd.DataFrame:
    """Total variance must not fall with expiry at a fixed K/F. Each quote meets the smiles on either side of it."""
    found, position = [], smiles["expiry"].searchsorted(rows["expiry"])
    for step in (1, -1):
        has_neighbour = (position + step >= 0) & (position + step < len(smiles))
        quote, other = rows[has_neighbour], smiles.iloc[position[has_neighbour] + step]
        quote, other = quote.reset_index(drop=True), other.reset_index(drop=True)
        strike = quote["strike"] * (other["forward"] / quote["forward"])
        vol = surface.vol(expiry=other["expiry"].to_numpy(), strike=strike.to_numpy())
        pair = quote[["expiry", "strike"]].assign(
            other_expiry=other["expiry"],
            size=step * (quote["vol"] ** 2 * quote["expiry"] - vol**2 * other["expiry"]),
            gap=position[has_neighbour] + min(step, 0),
            moneyness=(quote["strike"] / quote["forward"]).round(12),
            extrapolated=~strike.between(other["lowest_strike"], other["highest_strike"]),
        )
        found.append(pair[pair["size"] > _ROUNDING])
    # Two quotes at the same K/F find each other.
    return pd.concat(found).drop_duplicates(["gap", "moneyness"]).drop(columns="gap")


def _across_strikes(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Undiscounted calls must be convex in strike, and fall by no more than the strike rises."""
    smile = rows.groupby("expiry")[["strike", "call"]]
    below, above = smile.shift(1), smile.shift(-1)
    weight = (rows["strike"] - below["strike"]) / (above["strike"] - below["strike"])
    rise = above["call"] - rows["call"]
    sizes = {
        "butterfly": rows["call"] - (1 - weight) * below["call"] - weight * above["call"],
        "spread": np.maximum(rise, -rise - (above["strike"] - rows["strike"])),
    }
    place = rows[["expiry", "strike"]]
    return {name: place.assign(size=size)[size > _ROUNDING * rows["forward"]] for name, size in sizes.items()}
