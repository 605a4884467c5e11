"""Call or put, and bought or sold. Each is found by its header or by its values, and all that state it must agree."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from bench.files.book_cells import BookCells
from bench.files.book_columns import NAMES, SIDES, looked_up
from bench.files.descriptions import Description
from bench.files.numbers import blank
from pricing.kernels.rows import Floats
from pricing.products.option import SIGNS

_ANOTHERS_VIEW = r"client|customer|counterparty|cpty|their"
_MAY_BE_SOLD = (
    rf"\b(?:sells?|sold|writes|written|short (?:call|put)s?|\w+ buys|(?:{_ANOTHERS_VIEW}|they) (?:buy|bought|long))\b"
)
_OF_ANOTHER_TRADE = r"hedge|delta|vega|gamma|last|prev"


def kinds(book: BookCells, described: Mapping[int, Description]) -> Any:
    """1 for a call and -1 for a put."""
    stated = {}
    for position, description in described.items():
        signs = _coded(description, SIGNS, r"\b(type|kind|right|c ?p|p ?c|call|put|opt\w*)\b")
        stated[position] = np.where(np.isnan(signs), description.kinds(), signs)
    for position, contracts in book.contracts.items():
        stated[position] = np.where(contracts.gives("kind"), contracts.values("kind"), stated.get(position, np.nan))
    # A header such as "type" may be about something else.
    named = book.table.positions("kind", NAMES)
    is_named = "kind" in book.table.source.reading.columns or any(_has(book, i, SIGNS) for i in named)
    whole = [position for position, signs in stated.items() if not np.isnan(signs).any()]
    if is_named or not (whole or (named and "kind" in book.options)):
        kind = book.take("kind")
    elif "kind" in book.options:
        kind = book.option("kind")
    else:
        kind = stated[whole[0]]
        book.note_used("kind", whole[0])
    if kind is not None:
        _check_agreement(book, "kind", kind, stated)
    return kind


def quantities(book: BookCells, described: Mapping[int, Description]) -> Any:
    """Signed, and counted in options: a contract's multiplier is applied."""
    quantity = book.take("quantity", default=1.0)
    stated = {
        position: _coded(description, SIDES, r"\b(side|buy|sell|b s|l s|bs|ls|long|short|dir\w*|action|way|pos\w*)\b")
        for position, description in described.items()
        if not re.search(_OF_ANOTHER_TRADE, description.header)
    }
    theirs = {i: -stated.pop(i) for i in list(stated) if re.search(_ANOTHERS_VIEW, described[i].header)}
    # A chain's "side" is call or put, and a barrier's "direction" is up or down.
    named = [i for i in book.table.positions("side", NAMES) if not _has(book, i, SIGNS | {"up": 1, "down": -1})]
    if named or "side" in book.table.source.reading.columns:
        sign = book.take("side")
    elif worded := [position for position, signs in stated.items() if _is_whole(described[position], signs)]:
        sign, named = stated[worded[0]], worded
        book.note_used("side", worded[0])
        described[worded[0]].column.reject(np.isnan(sign), "gives no value")
    else:
        sign = np.where(quantity == 0, np.nan, np.sign(quantity))
        for position in stated if not np.any(sign < 0) else ():
            column = described[position].column
            column.reject(
                described[position].has(_MAY_BE_SOLD) & np.isnan(stated[position]),
                f"may give the side; add a column 'side' of your own buys and sells, or {column.if_harmless}",
            )
    for position in named[:1]:
        book.table.column(position).reject((sign > 0) & (quantity < 0), "contradicts the negative quantity")
    _check_agreement(book, "side", sign, stated | theirs)
    book.values["side"] = sign
    return np.where(sign < 0, -1, 1) * np.abs(quantity) * book.take("multiplier", default=1.0)


def _has(book: BookCells, position: int, meanings: Mapping[str, float]) -> bool:
    return not np.isnan(looked_up(book.table.column(position).where(slice(1000)), meanings)).all()


def _coded(description: Description, meanings: Mapping[str, float], hints: str) -> Floats:
    """Single letters count only where the header hints at them, or the column holds both and nothing else."""
    signs, is_letter = description.looked_up(meanings), description.has("^.$")
    has_both = _is_whole(description, signs) and (signs > 0).any() and (signs < 0).any()
    return signs if has_both or re.search(hints, description.header) else np.where(is_letter, np.nan, signs)


def _is_whole(description: Description, signs: Floats) -> bool:
    return bool(not np.isnan(signs).all() and blank(description.column.where(np.isnan(signs))).all())


def _check_agreement(book: BookCells, field: str, used: Any, stated: Mapping[int, Floats]) -> None:
    source = book.origins.get(field, "the quantity")
    for position, signs in stated.items():
        column = book.table.column(position)
        column.reject(
            signs == -used,
            f"contradicts the {field} that {source} gives; name it with --column {field}={column.name}, "
            f"or {column.if_harmless}",
        )
        if not np.isnan(signs).any():
            book.checked.add(position)
