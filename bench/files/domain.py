"""Reads a validation domain from TOML. What it leaves out keeps the product's default."""

import dataclasses
import math
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from bench.files.numbers import LARGEST_BARE_RATE, LARGEST_BARE_VOL, fractions
from bench.files.source import Column, Reading
from bench.products import Product
from bench.validation.domain import Domain
from models.sampling import Range, Ranges
from pricing import European
from pricing.engines.batch import Batch
from pricing.market.market import RATES

_MAX_BYTES = 2**20
_MAX_CSAS = 20
# Ranges that may be given in place of a default one, or beside them.
_ALTERNATIVES = {"strike": "strike_over_spot", "collateral": "collateral_over_repo", "funding": "funding_over_repo"}
_LARGEST_BARE = dict.fromkeys(RATES, LARGEST_BARE_RATE) | {"vol": LARGEST_BARE_VOL, "strike_over_spot": 20.0}


def read_domain(path: Path, product: Product) -> Domain:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError("it is larger than 1 MB")
        stored = _lower_keys(tomllib.loads(path.read_text("utf-8-sig")))
        ranges = stored.pop("ranges", {})
        if not isinstance(ranges, dict):
            raise ValueError("ranges must be a table")
        return _domain(Domain.of(product), stored | _lower_keys(ranges))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path.name}: {error}") from None


def _lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower().replace("-", "_"): value for key, value in table.items()}


def _domain(default: Domain, given: dict[str, Any]) -> Domain:
    linear = "threshold" not in default.csas
    known = ["kinds", *["csas"] * linear, *default.ranges.bounds, *_ALTERNATIVES, "dividend"]
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"{unknown[0]!r} is not one of {', '.join(known)}")
    replaced = {tied: name for name, tied in _ALTERNATIVES.items() if name in given}
    if both := [tied for tied in replaced if tied in given]:
        raise ValueError(f"give {both[0]} or {replaced[both[0]]}, not both")
    names = [replaced.get(name, name) for name in default.ranges.bounds] + ["dividend"] * ("dividend" in given)
    bounds = {name: _range(name, given[name]) if name in given else default.ranges.bounds[name] for name in names}
    kinds, csas = (_listed(name, given.get(name, list(getattr(default, name)))) for name in ("kinds", "csas"))
    terms = European(strike=1.0, expiry=1.0, kind=kinds, csa=csas if linear else "zero")
    domain = dataclasses.replace(
        default,
        ranges=Ranges(bounds),
        kinds=tuple(dict.fromkeys("call" if sign > 0 else "put" for sign in np.ravel(terms.sign))),
        csas=tuple(dict.fromkeys({0: "zero", 1: "full"}.get(share, share) for share in np.ravel(terms.share).tolist())),
    )
    domain = domain if linear else dataclasses.replace(domain, csas=default.csas)
    corners = domain.at(domain.cover(1, 0)).fields
    Batch(*domain.build(corners, "call", domain.csas[0])).terms()  # the pricers' own limits
    if np.min(corners["strike"]) <= 0:
        raise ValueError("errors are shares of the strike, so every strike must be above 0")
    return domain


def _listed(name: str, value: Any) -> list[Any]:
    entries = value if isinstance(value, list) else [value]
    if not 0 < len(entries) <= _MAX_CSAS or not all(type(entry) in (str, int, float) for entry in entries):
        raise ValueError(f"{name} must list 1 to {_MAX_CSAS} words or numbers")
    return entries


def _range(name: str, value: Any) -> Range:
    ends = value if isinstance(value, list) else [value, value]
    if len(ends) == 2 and all(type(end) in (str, int, float) for end in ends):
        low, high = (_number(name, end) for end in ends)
        if low <= high:
            return low, high
    raise ValueError(f"{name} must be a number or [lowest, highest], but it is {value!r}")


def _number(name: str, value: str | float) -> float:
    if not isinstance(value, str) and abs(value) > _LARGEST_BARE.get(name, math.inf):
        raise ValueError(f'{name} {value} looks like a percentage typed for a decimal; write it as text, such as "25%"')
    column = Column.of_option(name, str(value), Reading())
    number = fractions(column, name, _LARGEST_BARE.get(name, math.inf))
    column.source.raise_faults()
    return number.item()
