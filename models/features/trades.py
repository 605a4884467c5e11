"""Trades as plain fields, and domains of them."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from models.domain import Domain, Fields, Range
from pricing import European, Market
from pricing.inputs.fields import Field
from pricing.kernels.rows import Floats

KINDS = ("call", "put")
# A bare number above these is more likely a percentage than a decimal.
LARGEST_BARE_VOL = 3.0
LARGEST_BARE_RATE = 0.5


def parameters_of(dynamics: Any) -> list[str]:
    """The fields that stand in place of a vol. None has none."""
    return [field.name for field in dataclasses.fields(dynamics)] if dynamics else []


def trade_and_market(fields: Fields, make: Callable[..., Any] = European, dynamics: Any = None) -> tuple[Any, Market]:
    if names := parameters_of(dynamics):
        vol = dynamics(**{name: fields[name] for name in names})
        fields = {name: value for name, value in fields.items() if name not in names} | {"vol": vol}
    terms = {name: value for name, value in fields.items() if name not in Market.FIELDS}
    return make(**terms), Market(**{name: fields[name] for name in fields if name not in terms})


@dataclass(frozen=True)
class Trades(Domain):
    """A field with no range may have any value."""

    kinds: tuple[str, ...] = KINDS
    csas: tuple[str | float, ...] = ()  # none stands for any

    def stored(self) -> dict[str, Any]:
        narrowed = {"kind": self.kinds if self.kinds != KINDS else (), "csa": self.csas}
        return {name: list(words) for name, words in narrowed.items() if words} | super().stored()

    def trades(self, unit: Floats, kind: Field, csa: Field) -> tuple[European, Market]:
        return trade_and_market(self.fields(unit) | {"kind": kind, "csa": csa})

    def draw(self, count: int, seed: int, kind: Field = "call", csa: Field = "zero") -> tuple[European, Market]:
        return trade_and_market(self.uniform(count, seed) | {"kind": kind, "csa": csa})


# Table 1 of du Plooy and Venter (2021).
TABLE_1 = Trades(
    {
        "spot": Range(10_000.0, 150_000.0),
        "strike": Range(0.6, 1.4, per="spot"),
        "expiry": Range(7 / 365, 3.5),
        "repo": Range(0.03, 0.35),
        "collateral": Range(0.6, 0.8, per="repo"),
        "funding": Range(1.2, 1.4, per="repo"),
        "vol": Range(0.02, 0.8),
    }
)
# Only ratios to spot reach a network.
TABLE_1_AT_ANY_SPOT = {"dividend": Range(0, 0)} | {n: span for n, span in TABLE_1.ranges.items() if n != "spot"}
