"""What is traded: the payoff and its collateral agreement (CSA)."""

import math
from dataclasses import dataclass

import numpy as np

from pricing.fields import Column, Field, Inputs, Rule, as_numbers, check_limits, word_field
from pricing.kernels.rows import LIMITS

SIGNS = {"call": 1.0, "c": 1.0, "put": -1.0, "p": -1.0}
SHARES = {"zero": 0.0, "zc": 0.0, "full": 1.0, "fc": 1.0}


def _sign(word: object) -> float:
    return SIGNS.get(word.strip().lower(), math.nan) if isinstance(word, str) else math.nan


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
    if isinstance(csa, float | int) or (isinstance(getattr(csa, "dtype", None), np.dtype) and csa.dtype.kind in "fiu"):
        share = as_numbers(name, csa)
        if type(share) is float and not 0 <= share <= 1:
            check_limits(name, share, LIMITS["share"])
        return share
    return word_field(name, csa, _share, '"zero", "full" or a share from 0 to 1')


def _sign_field(name: str, kind: Field) -> Column:
    return word_field(name, kind, _sign, '"call" or "put"')


@dataclass(frozen=True, kw_only=True, eq=False)
class European(Inputs):
    """European options. `expiry` is in years; `csa` is "zero", "full", or the share that is collateralised."""

    strike: Field
    expiry: Field
    kind: Field
    csa: Field

    RULES = (Rule("strike"), Rule("expiry"), Rule("kind", _sign_field, SIGNS), Rule("csa", _share_field, SHARES))

    @property
    def sign(self) -> Column:
        """`kind` as a number: 1 for a call, -1 for a put."""
        return self.columns[2]

    @property
    def share(self) -> Column:
        """`csa` as a number: the share of the value that is collateralised."""
        return self.columns[3]
