"""Which trades a model answers for."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from models.sampling import Range, Ranges
from models.validation.domain import Domain
from models.validation.products import Product

DECLARED = "the model's own"

# Table 1, widened to ordinary spots, dividends, and rates that are zero or in any order.
_DEFAULT: dict[str, Range] = {
    "spot": (1.0, 150_000.0),
    "strike_over_spot": (0.6, 1.4),
    "expiry": (1 / 365, 3.5),
    "repo": (0.0, 0.35),
    "collateral": (0.0, 0.35),
    "funding": (0.0, 0.5),
    "dividend": (0.0, 0.08),
    "vol": (0.02, 0.8),
}
# A domain declared by limits alone has no ends of its own.
_WIDE = _DEFAULT | {
    "strike_over_spot": (0.1, 20.0),
    "expiry": (1 / 365, 10.0),
    "repo": (-0.02, 0.35),
    "collateral": (-0.02, 0.35),
    "funding": (-0.02, 0.5),
    "dividend": (0.0, 0.2),
    "vol": (0.01, 2.0),
}
_LIMITS = ("total_vol", "growth", "log_moneyness")
_KINDS = ("call", "put")


def default_scope(product: Product) -> Domain:
    return Domain(product, with_ranges(product.ranges, _DEFAULT), _KINDS, product.csas)


def table_1(product: Product) -> Domain:
    """The paper's ranges, which have no dividend and no partial collateral."""
    csas = tuple(csa for csa in product.csas if isinstance(csa, str))
    return Domain(product, with_ranges(product.ranges, {"dividend": (0.0, 0.0)}), _KINDS, csas)


def manifest_scope(product: Product, declared: Mapping[str, Any]) -> Domain:
    """From the domain that a network's manifest records."""
    limits = {name: tuple(declared[name]) for name in _LIMITS if name in declared}
    start = with_ranges(product.ranges, _WIDE if limits else _DEFAULT)
    ranges = {name: tuple(ends) for name, ends in declared.items() if name in (*start.bounds, *product.ranges.bounds)}
    return dataclasses.replace(
        default_scope(product),
        ranges=with_ranges(start, ranges),
        kinds=tuple(declared.get("kind", _KINDS)),
        csas=tuple(declared.get("csa", product.csas)),
        limits=limits,
        source=DECLARED,
    )


def with_ranges(ranges: Ranges, given: Mapping[str, Range]) -> Ranges:
    """A range takes the place of any other for the same field: `funding` that of `funding_over_repo`."""
    by_field = {name.partition("_over_")[0]: (name, ends) for name, ends in (*ranges.bounds.items(), *given.items())}
    return Ranges(dict(by_field.values()))
