"""Piterbarg's two rates, for numbers or arrays, in Python or in a kernel."""

from typing import Any


def growth_rate(repo: Any, dividend: Any) -> Any:
    return repo - dividend


def discount_rate(share: Any, collateral: Any, funding: Any) -> Any:
    """Where this share of the value is collateralised."""
    return share * collateral + (1.0 - share) * funding
