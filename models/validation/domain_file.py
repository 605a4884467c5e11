"""Reads a model's scope: from a TOML file, from the model's own declaration, or the default."""

import dataclasses
import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import models
from bench.files.numbers import LARGEST_BARE_RATE, LARGEST_BARE_VOL, fractions
from bench.files.source import Column, Reading
from models.sampling import Range
from models.validation.domain import Domain
from models.validation.pricers import Candidate
from models.validation.products import Product
from models.validation.scope import DECLARED, default_scope, manifest_scope, table_1, with_ranges
from pricing import European
from pricing.engines.batch import Batch
from pricing.market.market import RATES

_MAX_BYTES = 2**20
_MAX_CSAS = 20
# Ranges that may be given in place of each other.
_ALTERNATIVES = {"strike": "strike_over_spot", "collateral": "collateral_over_repo", "funding": "funding_over_repo"}
_LARGEST_BARE = dict.fromkeys(RATES, LARGEST_BARE_RATE) | {"vol": LARGEST_BARE_VOL, "strike_over_spot": 20.0}


def scope_of(model: Candidate, product: Product, path: Path | None = None) -> Domain:
    declared = _declared(model, product)
    if path is None:
        return declared or default_scope(product)
    # A network's limits would cut the file's own ranges short.
    return read_domain(path, product, declared if declared and not declared.limits else None)


def _declared(model: Candidate, product: Product) -> Domain | None:
    if isinstance(model.pricer, models.Network):
        return manifest_scope(product, model.pricer.feature_map.domain)
    if not isinstance(given := getattr(model.pricer, "domain", None), Mapping):
        return None
    try:
        return _domain(product, given, None, DECLARED)
    except ValueError as error:
        raise ValueError(f"the domain that {model.name} declares: {error}") from None


def read_domain(path: Path, product: Product, declared: Domain | None = None) -> Domain:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError("it is larger than 1 MB")
        return _domain(product, tomllib.loads(path.read_text("utf-8-sig")), declared, f"from {path.name}")
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path.name}: {error}") from None


def _flat(table: Mapping[Any, Any]) -> dict[str, Any]:
    given = {str(key).strip().lower().replace("-", "_"): value for key, value in table.items()}
    given = {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}
    if not isinstance(ranges := given.pop("ranges", {}), Mapping):
        raise ValueError("ranges must be a table")
    return given | (_flat(ranges) if ranges else {})


def _domain(product: Product, table: Mapping[Any, Any], declared: Domain | None, source: str) -> Domain:
    """What is left out is as declared; or else the default, which for calls alone is the paper's Table 1."""
    given, linear = _flat(table), "threshold" not in product.csas
    known = ["kinds", *["csas"] * linear, *product.ranges.bounds, *_ALTERNATIVES, "dividend"]
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"{unknown[0]!r} is not one of {', '.join(known)}")
    if both := [pair for pair in _ALTERNATIVES.items() if set(pair) <= set(given)]:
        raise ValueError(f"give {' or '.join(both[0])}, not both")
    start = declared or default_scope(product)
    signs = European(strike=1.0, expiry=1.0, kind=_listed("kinds", given.pop("kinds", [*start.kinds])), csa="zero").sign
    kinds = tuple(dict.fromkeys("call" if sign > 0 else "put" for sign in np.ravel(signs)))
    start = declared or (table_1(product) if kinds == ("call",) else start)
    csas = _csas(given.pop("csas")) if "csas" in given else start.csas
    ranges = with_ranges(start.ranges, {name: _range(name, value) for name, value in given.items()})
    return _checked(dataclasses.replace(start, ranges=ranges, kinds=kinds, csas=csas, source=source))


def _csas(given: Any) -> tuple[str | float, ...]:
    shares = European(strike=1.0, expiry=1.0, kind="call", csa=_listed("csas", given)).share
    return tuple(dict.fromkeys({0: "zero", 1: "full"}.get(share, share) for share in np.ravel(shares).tolist()))


def _checked(domain: Domain) -> Domain:
    if any(end < 1 or end % 1 for end in domain.ranges.bounds.get("fixings", ())):
        raise ValueError("fixings must be whole numbers, from 1 up")
    corners = domain.at(domain.cover(2**13, 0)).fields
    Batch(*domain.build(corners, "call", domain.csas[0])).terms()  # the pricers' own limits
    if corners["strike"].min() <= 0:
        raise ValueError("errors are shares of the strike, so every strike must be above 0")
    return domain


def _listed(name: str, value: Any) -> list[Any]:
    entries = value if isinstance(value, list) else [value]
    if not 0 < len(entries) <= _MAX_CSAS or not all(type(entry) in (str, int, float) for entry in entries):
        raise ValueError(f"{name} must list 1 to {_MAX_CSAS} words or numbers")
    return entries


def _range(name: str, value: Any) -> Range:
    ends = value if isinstance(value, list) else [value, value]
    if len(ends) == 2 and all(type(end) in (str, int) or isinstance(end, float) for end in ends):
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
