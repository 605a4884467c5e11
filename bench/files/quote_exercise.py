"""Whether a file's prices are those of American options."""

import re

import numpy as np

from bench.files.book_columns import checked
from bench.files.sheets import Sheet
from bench.files.source import Column, Reading

STYLE_NAMES = {1.0: "american", 0.0: "european"}

_EUROPEAN_ROOTS = r"(SPX|XSP|NDX|XND|RUT|VIX|DJX|XEO|SX5E|DAX|UKX|NKY|HSI|NIFTY|BANKNIFTY|BTC|ETH)(W|P|PM|Q)?"
_DEEP, _CLEARLY_BELOW = 0.1, 0.005  # of spot
_DEEPEST = 5


def style_of(option: str, given: object) -> float:
    """1 for American, and 0 for European."""
    column = Column.of_option(option, given, Reading())
    style = checked(column, "exercise")
    column.reject(np.isnan(style) & (not column.source.has_faults), "gives no value")
    column.source.raise_faults()
    return style.item()


def exercise_taken(sheet: Sheet, option: str, given: object, is_for_americans: bool) -> str:
    """The user's word, or the file's, or else that of the trades. Empty if there is none."""
    if given is not None:
        style = STYLE_NAMES[style_of(option, given)]
        if (style, sheet.exercise) == ("american", "european"):
            raise ValueError(f"{sheet.name} says that its options are European; leave out {option} american")
        return style
    if any(re.fullmatch(_EUROPEAN_ROOTS, ticker) for ticker in sheet.underlyings):
        return sheet.exercise or "european"
    if sheet.exercise or not is_for_americans:
        return sheet.exercise
    if _is_below_exercise(sheet):
        raise ValueError(
            f"the trades are American, but {sheet.name} seems European: deep in the money, it asks less than "
            "exercising would pay. Say --quote-exercise european, or --quote-exercise american"
        )
    return "american"


def _is_below_exercise(sheet: Sheet) -> bool:
    """For most of the deepest calls or puts of some expiry, as one may be stale."""
    rows, spot = sheet.rows[(sheet.rows["reason"] == "") & (sheet.rows["ask"] > 0)], sheet.spot or np.nan
    due = rows["sign"] * (spot - rows["strike"])
    deep = rows.assign(due=due, is_below=rows["ask"] < due - _CLEARLY_BELOW * spot)[due > _DEEP * spot]
    deep = deep.sort_values("due").groupby(["expiry", "sign"]).tail(_DEEPEST)
    return bool((deep.groupby(["expiry", "sign"])["is_below"].mean() > 0.5).any())
