"""How long work says where it is."""

from collections.abc import Callable
from typing import TypeAlias

# Called with what is being done, and the share of it that is finished.
Progress: TypeAlias = Callable[[str, float], None]


def silent(step: str, share: float) -> None:
    """For callers that want no progress."""
