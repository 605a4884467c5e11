"""Which quotes make a surface. Each row of a table keeps the first `reason` that it was dropped for, or ""."""

from typing import Any

import numpy as np

Frame = Any  # pandas is imported only when a chain is read

FEWEST_QUOTES = 3  # with bids and asks, for an expiry: a level, a skew and a bend
SERIES = ["expiry", "root"]
SOONEST = 1e-12  # years


class NoUsableQuotes(ValueError):
    def __init__(self, reasons: Any) -> None:
        self.reasons = reasons
        counted = (f"{count:,} because {reason}" for reason, count in reasons.value_counts().items())
        super().__init__(f"there are no usable quotes. Dropped: {'; '.join(counted) or 'none'}")


def drop(rows: Frame, chosen: Any, reason: str) -> None:
    rows.loc[chosen & (rows["reason"] == ""), "reason"] = reason


def options_of(rows: Frame, product: Any) -> Any:
    """Listed options are fully collateralised."""
    expiry, strike, sign = rows[["expiry", "strike", "sign"]].to_numpy(float).T
    return product(strike=strike, expiry=expiry, kind=np.where(sign > 0, "call", "put"), csa="full")


def series_of(rows: Frame) -> Frame:
    """Each expiry and root that has not expired."""
    return rows.loc[rows["expiry"] >= SOONEST, SERIES].drop_duplicates().sort_values(SERIES, ignore_index=True)


def drop_in_the_money(rows: Frame) -> None:
    """Only where a series lists both sides: a chain of calls alone keeps them all."""
    live = rows[rows["reason"] == ""]
    in_the_money = (live["sign"] > 0) == (live["strike"] < live["forward"])
    has_both = live.groupby(SERIES)["sign"].transform("nunique") > 1
    drop(rows, (has_both & in_the_money).reindex(rows.index, fill_value=False), "it is the in-the-money side")


def one_series_each(rows: Frame, series: Frame, fewest: int) -> None:
    """A surface has one smile for each expiry: that of the root with the most quotes, if it has enough."""
    number = rows[SERIES].merge(series[SERIES].reset_index(), how="left")["index"].set_axis(rows.index)
    counts = number[rows["reason"] == ""].value_counts().reindex(series.index, fill_value=0)
    series["reason"] = ""
    drop(series, ~(series["forward"] > 0), "no call and put at one strike give its forward")
    drop(series, counts == 0, "it has no good quote")
    drop(series, counts < fewest, f"it has fewer than {fewest} good quotes")
    drop(rows, number.map(counts) < fewest, f"its expiry has fewer than {fewest} good quotes")
    is_second = ~series.index.isin(counts[::-1].groupby(series["expiry"]).idxmax())
    drop(series, is_second, "another root has as many quotes or more")
    drop(rows, number.isin(series.index[is_second]), "another root gives the smile of its expiry")
