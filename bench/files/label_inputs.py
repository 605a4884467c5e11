"""The inputs in a table of labels: as a box declares them, or as their columns show them."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bench.files.headers import named, words
from bench.files.numbers import blank, fractions, looks_numeric
from bench.files.selection import some_of
from bench.files.source import Column
from bench.files.tables import Table
from models.box import LARGEST_WHOLE, MAX_CHOICES, MAX_INPUTS, Box, box_of
from models.domain import Fields
from models.functions.answers import noise_of
from pricing.kernels.rows import Floats

Inputs = tuple[Box, Fields, dict[str, str]]  # and why each other column is left out

_UNNAMED = r"|unnamed \d+|level \d+|index level \d+"
_IDS = rf"{_UNNAMED}|(.* )?(id|uuid|guid|ref)|(row|line|sample|scenario|trade|case|run|record|seq) ?(id|no|num|number)?"
_IDS += r"|index|idx|no|key|seed"
_NOTES = r"(notes?|comments?|remarks?|description)"
_TRUTH = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
_EMPTY = "it is empty"
_SAMPLE = 200
_FEW_ROWS = 20  # below which any column may happen to count up
_ROWS_PER_CHOICE = 4


def name_of(header: str) -> str:
    """As a function's argument: Strike price (EUR) is Strike_price_EUR."""
    name = header if header.isidentifier() else re.sub(r"\W+", "_", header).strip("_")
    return f"_{name}" if name[:1].isdigit() else name


def values_in(column: Column) -> Floats:
    """25% is 0.25. A bare number stays as it is whatever its header says, unless --unit makes it a percentage."""
    reading, field = column.source.reading, column.header.lower()
    reading.units.setdefault(field, "decimal")
    return fractions(column, field, math.inf)


def declared_inputs(table: Table, positions: list[int], box: Box) -> Inputs:
    fields, names, unused = {}, [name_of(table.headers[i]) for i in positions], set(positions)
    for name in box.inputs:
        found = [positions[i] for i in named(names, name, by_number=False) if positions[i] in unused]
        found = found or [i for i in named(table.headers, name, by_number=False) if i in unused]
        if not found and box.levels(name) == 1:
            fields[name] = box.points(np.zeros((len(box.inputs), 1)))[name].repeat(len(table.cells))
            continue
        if len(found) != 1:
            trouble = "more than one column" if found else "no column"
            raise ValueError(f"{table.source.name} has {trouble} for the input {name}; it has {table.listed()}")
        unused.remove(found[0])
        fields[name] = _as_declared(table.column(found[0]), name, box)
    return box, fields, {table.headers[i]: "the domain does not name it" for i in sorted(unused) if table.headers[i]}


def _as_declared(column: Column, name: str, box: Box) -> NDArray[Any]:
    options = box.choices.get(name, (0.0,))
    if isinstance(options[0], str | bool):
        spellings = _TRUTH if isinstance(options[0], bool) else {str(word).casefold(): word for word in options}
        exact = column.text.map({str(option): option for option in options})
        position = box.position(name, exact.fillna(column.names.map(spellings)).to_numpy(object))
        column.reject(position < 0, f"is not one of {some_of(list(map(str, options)))}")
        return np.array(options)[position]
    values = _numbers(column)
    outside = ~box.within(name, {name: values}) & ~np.isnan(values)
    column.reject(outside, f"lies outside the domain, where {name} is {box.stored()[name]}")
    is_whole = name in box.whole or isinstance(options[0], int)
    return np.where(outside | np.isnan(values), 0, values).astype(np.int64) if is_whole else values


def found_inputs(table: Table, positions: list[int]) -> Inputs:
    columns: dict[str, Column] = {}
    left_out = {}
    for position in positions:
        column = table.column(position)
        if reason := _why_no_input(column):
            if column.header or reason != _EMPTY:  # a sheet's margin is no column
                left_out[column.header or f"column {position + 1}"] = reason
        elif columns.setdefault(name_of(column.header), column) is not column:
            raise ValueError(f"{table.source.name} has two columns called {name_of(column.header)}; rename one")
    if not 1 <= len(columns) <= MAX_INPUTS:
        raise ValueError(f"{table.source.name} has {len(columns)} columns of inputs, and may have 1 to {MAX_INPUTS}")
    fields = {name: _numbers(column) if _is_numeric(column) else _words(column) for name, column in columns.items()}
    table.source.raise_faults()
    forms = {name: _form(values) for name, values in fields.items()}
    box = box_of(forms)
    varied = [name for name in box.inputs if box.levels(name) > 1]
    for name in box.whole:
        fields[name] = fields[name].astype(np.int64)
        if len(varied) > 1 and _counts_rows(fields[name]):
            raise _doubt(columns[name], "seems to number the rows")
    return box, fields, left_out


def _why_no_input(column: Column) -> str:
    header = words(column.header)
    if blank(column.where(slice(_SAMPLE))).all() and blank(column).all():
        return _EMPTY
    if noise_of(name_of(column.header)) is not None:
        return "it is the standard error of no target"
    if re.fullmatch(_NOTES, header):
        return "it holds notes"
    if not re.fullmatch(_IDS, header):
        return ""
    if column.cells.nunique() not in (1, len(column.cells)) and not re.fullmatch(f"{_UNNAMED}|id|row", header):
        raise _doubt(column, "is named like an id, but its values repeat")
    if _is_numeric(column) and np.any(values_in(column.on_trial()) % 1 > 0):
        if not name_of(column.header):
            raise ValueError(f"{column.source.name} has a column of numbers with no name; give it one, or remove it")
        return ""  # such as the level of an index
    return "it numbers or names the rows"


def _doubt(column: Column, reason: str) -> ValueError:
    return ValueError(
        f"{column.source.name}: column {column.name} {reason}; {column.if_harmless}, "
        "or else name the inputs in a domain file"
    )


def _is_numeric(column: Column) -> bool:
    """By most of its cells, so that a slip in one is reported and does not make words of them all."""
    if column.cells.dtype.kind in "fiu":
        return True
    some = column.where(slice(None, None, max(len(column.cells) // _SAMPLE, 1)))
    written = some.text[~blank(some)]
    return 2 * sum(map(looks_numeric, written)) > len(written)


def _numbers(column: Column) -> Floats:
    values = values_in(column)
    if (missing := np.isnan(values)).any():
        gaps = column.where(missing)
        gaps.reject(blank(gaps) | gaps.text.str.lower().eq("nan").to_numpy(), "has no value, which an input needs")
    return values


def _words(column: Column) -> NDArray[Any]:
    """Each word in its commonest spelling."""
    codes, kinds = pd.factorize(column.names)
    if len(kinds) > min(MAX_CHOICES, max(len(codes) // _ROWS_PER_CHOICE, 2)):
        raise _doubt(column, f"has {len(kinds):,} different texts, which is too many for a choice")
    is_gap = column.text.str.fullmatch("(?i)|#.*|nan|n/a").to_numpy(bool)
    column.reject(is_gap, f"has no value, which an input needs; {column.if_harmless}")
    if set(kinds) <= {"true", "false"}:
        return np.array(kinds == "true")[codes]
    spellings = column.text.groupby(codes).value_counts().groupby(level=0).idxmax()
    return np.array([spelling for _, spelling in spellings])[codes]


def _form(values: NDArray[Any]) -> Any:
    """As `box_of` takes it."""
    if values.dtype.kind != "f":
        return {"choice": sorted(pd.unique(values).tolist())}
    low, high = float(values.min()), float(values.max())
    if max(-low, high) <= LARGEST_WHOLE and not np.any(values % 1):
        return range(int(low), int(high) + 1)
    return low if low == high else (low, high)


def _counts_rows(values: NDArray[Any]) -> bool:
    """In order, or shuffled with none missing."""
    is_dense = np.ptp(values) == len(values) - 1 and pd.Index(values).is_unique
    return len(values) >= _FEW_ROWS and bool(is_dense or np.all(np.diff(values) > 0))
