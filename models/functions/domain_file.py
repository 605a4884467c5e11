"""Reads what a user declares about a function: the ranges of its inputs, and what must hold."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from models.box import Box, box_of
from models.typed import plain_key, read_toml

_TABLES = ("inputs", "holds")


@dataclass(frozen=True)
class Declaration:
    box: Box
    holds: Mapping[str, Any]  # as written


def read_declaration(given: str | os.PathLike[str] | Mapping[str, Any] | Box, own: Box | None = None) -> Declaration:
    """A TOML file with the tables [inputs] and, if wanted, [holds]; a mapping of those; or just the inputs.

    A model's `own` ranges serve where it gives none.
    """
    if not isinstance(given, str | os.PathLike):
        signs = _TABLES if own and "holds" not in own.inputs else ("inputs",)
        has_tables = isinstance(given, Mapping) and any(plain_key(key) in signs for key in given)
        return _declaration(given, own) if has_tables else Declaration(box_of(given), {})  # type: ignore[arg-type]
    path = Path(given)
    try:
        return _declaration(read_toml(path), own)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path.name}: {error}") from None


def _declaration(given: Mapping[str, Any], own: Box | None) -> Declaration:
    tables = {plain_key(key): table for key, table in given.items()}
    if "inputs" not in tables and not (own and "holds" in tables):
        raise ValueError("it needs a table [inputs], with a line such as strike = [0.7, 1.3] for each input")
    if len(tables) < len(given):
        raise ValueError("a table is given twice, in two spellings")
    for key, table in tables.items():
        if key not in _TABLES:
            raise ValueError(f"{key!r} is not one of the tables [inputs] and [holds]")
        if not isinstance(table, Mapping):
            raise ValueError(f"{key} must be a table")
    return Declaration(own if own and not tables.get("inputs") else box_of(tables["inputs"]), tables.get("holds", {}))
