"""Reads a table of labels that another system wrote: its targets, their noise, and every other column as an input."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.files.headers import Fit, named
from bench.files.keywords import listed, worded_for_python
from bench.files.label_inputs import declared_inputs, found_inputs, name_of, values_in
from bench.files.numbers import looks_numeric
from bench.files.reading import file_options
from bench.files.source import Column
from bench.files.tables import Table, read_table
from models.box import Box
from models.functions.answers import MAX_OUTPUTS, noise_of, owner_of_noise
from models.functions.domain_file import read_declaration
from models.functions.labels import Labels
from pricing.kernels.rows import Floats

_FAILURES = r"(?i)#.*|[+-]?(?:inf|infinity|∞|nan)|err.*|fail.*"
_ONLY_WORDS = 1e-6  # the score of a header with no target, which a message should list in place of a row of numbers


class LabelTable(tuple[Box, Labels]):
    """The box and the labels. `left_out` says why each column that is in neither, and not ignored, was left out."""

    left_out: dict[str, str]


@worded_for_python()
def read_labels(
    path: str | os.PathLike[str],
    target: str | Sequence[str],
    *,
    std_error: str | Sequence[str] | None = None,
    box: Box | Mapping[str, Any] | str | os.PathLike[str] | None = None,
    **options: Any,
) -> LabelTable:
    """A CSV, xlsx or Parquet table as a Box and its Labels. `target` names the column to learn, or several.

    `std_error` names a column for each target; by default `std_error` and `TARGET_std_error` serve. Unless `box` (or
    its TOML file) names the inputs, they are the other columns, each over the range that the table covers. A row with
    a blank or failed target has a fault. The other keywords are those that `read_book` lists for every reader.

    >>> _ = open("labels.csv", "w").write("id,vol,kind,price\\n1,20%,call,7.9\\n2,30%,put,#N/A\\n")
    >>> box, labels = table = read_labels("labels.csv", "price")
    >>> box.stored(), labels.good.tolist(), list(table.left_out)
    ({'vol': [0.2, 0.3], 'kind': {'choice': ['call', 'put']}}, [True, False], ['id'])
    """
    wanted, reading = [*map(str, listed(target))], file_options((), **options)
    if not 1 <= len(wanted) <= MAX_OUTPUTS:
        raise ValueError(f"name 1 to {MAX_OUTPUTS} columns as targets")
    box = None if box is None else read_declaration(box).box

    def judge(row: Sequence[str]) -> Fit:
        found = sum(bool(named(row, name, by_number=False)) for name in wanted)
        if not found:
            return Fit(_ONLY_WORDS * (sum(map(bool, row)) > 1 and not any(map(looks_numeric, row))), False)
        return Fit(found - sum(map(looks_numeric, row)) / len(row), found == len(wanted))

    table = read_table(Path(path), judge, reading)
    reading.check_matched()
    targets = [_position(table, name) for name in wanted]
    if len(set(targets)) < len(targets):
        raise ValueError("a target is named twice")
    noise = _noise(table, targets, [*map(str, listed(std_error))])
    others = [i for i in table.heeded() if i not in (*targets, *noise.values())]
    box, fields, left_out = declared_inputs(table, others, box) if box else found_inputs(table, others)
    values = np.array([_target(table.column(i)) for i in targets])
    good = ~np.isnan(values).any(axis=0)
    errors = np.array([_errors(table.column(noise[i]), good) if i in noise else np.zeros(len(good)) for i in targets])
    table.source.raise_faults()
    if not good.any():
        raise ValueError(f"{table.source.name} has no row with a number for {table.listed(targets)}")
    values[:, ~good], fault = np.nan, np.array(["has no value", ""], object)[good.astype(int)]
    outputs = tuple(name_of(table.headers[i]) for i in targets) if len(targets) > 1 else ("value",)
    result = LabelTable((box, Labels(fields, outputs, values, errors, fault, np.zeros(len(good)), table.source.name)))
    result.left_out = left_out
    return result


def _position(table: Table, name: str) -> int:
    found = [i for i in named(table.headers, name, by_number=False) if i in table.heeded()]
    if len(found) != 1:
        trouble = "more than one column" if found else "no column"
        raise ValueError(f"{table.source.name} has {trouble} {name!r}; it has {table.listed(table.heeded())}")
    return found[0]


def _noise(table: Table, targets: list[int], given: list[str]) -> dict[int, int]:
    """The position of each noisy target's standard errors."""
    if given:
        if len(given) != len(targets):
            raise ValueError("name one column of standard errors for each target, in their order")
        return {target: _position(table, name) for target, name in zip(targets, given, strict=True)}
    names, found = [name_of(table.headers[i]) for i in targets], {}
    for position in sorted(set(table.heeded()) - set(targets)):
        if (owner := noise_of(name_of(table.headers[position]))) is not None:
            for target in named(names, owner or owner_of_noise(names), by_number=False)[:1]:
                found[targets[target]] = position
    return found


def _target(column: Column) -> Floats:
    """NaN where the other system failed."""
    if column.cells.dtype.kind in "fiu":
        values = column.cells.to_numpy(float, na_value=np.nan)
        return np.where(np.isinf(values), np.nan, values)
    priced, values = ~column.text.str.fullmatch(_FAILURES).to_numpy(bool), np.full(len(column.cells), math.nan)
    values[priced] = values_in(column if priced.all() else column.where(priced))
    return values


def _errors(column: Column, good: Any) -> Floats:
    errors = _target(column)
    column.reject(good & ~(errors >= 0), "is not a standard error: a number from 0 up")
    return np.where(good, errors, 0.0)
