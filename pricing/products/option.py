"""What is traded: the payoff and its collateral agreement (CSA)."""

import math
from dataclasses import dataclass

import numpy as np

from pricing.inputs.fields import Column, Field, Inputs, Rule, as_numbers, check_limits, limited_numbers, word_field
from pricing.kernels.rows import LIMITS
from pricing.results import Unsupported

SIGNS = {"call": 1.0, "c": 1.0, "put": -1.0, "p": -1.0}
SHARES = {"zero": 0.0, "zc": 0.0, "full": 1.0, "fc": 1.0}


@dataclass(frozen=True, kw_only=True, eq=False)
class Csa:
    """A CSA with thresholds, in currency. They post collateral for value above `threshold`, and we for value
    below minus `own_threshold`, which is the same by default. A side that never posts has an infinite one.
    """

    threshold: Field
    own_threshold: Field = None

    def __post_init__(self) -> None:
        for name, given in self.sides().items():
            limited_numbers(name, given, (0.0, math.inf))

    def sides(self) -> dict[str, Field]:
        """The default is not written into its field, where `dataclasses.replace` would keep it."""
        ours = self.threshold if self.own_threshold is None else self.own_threshold
        return {"threshold": self.threshold, "own_threshold": ours}


def _share(entry: object) -> float:
    if isinstance(entry, str) and entry.strip().lower() in SHARES:
        return SHARES[entry.strip().lower()]
    try:
        # NumPy turns the numbers in a list such as ["zero", 0.5] into text.
        share = float(entry)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return math.nan
    return share if 0 <= share <= 1 else math.nan


def _share_field(name: str, csa: Field) -> Column:
    if type(csa) is Csa:
        return 0.0  # within its thresholds, nothing is collateralised
    if isinstance(csa, float | int) or (isinstance(getattr(csa, "dtype", None), np.dtype) and csa.dtype.kind in "fiu"):
        share = as_numbers(name, csa)
        if type(share) is float and not 0 <= share <= 1:
            check_limits(name, share, LIMITS["share"])
        return share
    return word_field(name, csa, _share, '"zero", "full" or a share from 0 to 1')


def _sign_field(name: str, kind: Field) -> Column:
    return word_field(name, kind, SIGNS, '"call" or "put"')


@dataclass(frozen=True, kw_only=True, eq=False)
class Option(Inputs):
    """The terms that every product has."""

    strike: Field
    expiry: Field
    kind: Field
    csa: Field

    RULES = (Rule("strike"), Rule("expiry"), Rule("kind", _sign_field, SIGNS), Rule("csa", _share_field, SHARES))

    def __post_init__(self) -> None:
        Inputs.__post_init__(self)
        if type(self.csa) is Csa:
            for name, given in self.csa.sides().items():
                self.add_extra(name, given, as_numbers(name, given))

    @property
    def sign(self) -> Column:
        """`kind` as a number: 1 for a call, -1 for a put."""
        return self.columns[2]

    @property
    def share(self) -> Column:
        """`csa` as a number: the share of the value that is collateralised."""
        if type(self.csa) is Csa:
            raise Unsupported("a CSA with thresholds has no fixed share of collateral")
        return self.columns[3]

    @property
    def thresholds(self) -> tuple[Column, Column]:
        return self.extras.get("threshold", math.inf), self.extras.get("own_threshold", math.inf)


@dataclass(frozen=True, kw_only=True, eq=False)
class European(Option):
    """European options. `expiry` is in years; `csa` is "zero", "full", the share that is collateralised, or a Csa."""
