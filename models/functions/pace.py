"""How long to wait for a call, and how many rows to risk in one, judged by the calls so far."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

TASK_SECONDS = 0.5  # a kill loses about this much of each worker's work
BLIND_SECONDS = 900.0  # to load, and for a call until one has come back

_COMPILING_SECONDS = 120.0
_FIRST_HANG_SECONDS = 60.0
_LEAST_SECONDS = 2.0
_MARGIN = 5

_PARTS = 32  # of the budget, of which one task may lose one
_WASTE = 0.03  # the share of the budget that failed calls of many rows should cost
_MOST_CALLS = 1_024


@dataclass
class Patience:
    """`timeout` is the user's limit for one row, in seconds."""

    timeout: float | None
    hangs: int = 0
    first: dict[bool, float] = field(default_factory=dict)  # the slowest first call, with arrays or not
    later: dict[bool, float] = field(default_factory=dict)  # the slowest other call, of several rows or not

    def note(self, seconds: float, rows: int, as_arrays: bool, is_first: bool) -> None:
        slowest, kind = (self.first, as_arrays) if is_first else (self.later, rows > 1)
        slowest[kind] = max(slowest.get(kind, 0.0), seconds)

    def limit(self, rows: int, as_arrays: bool, is_first: bool) -> Callable[[], float]:
        """It changes as other calls come back."""
        return lambda: self._seconds(rows, as_arrays, is_first)

    def _seconds(self, rows: int, as_arrays: bool, is_first: bool) -> float:
        first = max(self.first.get(False, 0.0), self.first.get(True, 0.0))
        one = self.later.get(False, first)
        # A call has at most twice the rows of an earlier one.
        others = _MARGIN * 2 * self.later.get(True, rows * one) if rows > 1 else 0.0
        if self.timeout is not None:
            return self.timeout + others
        if not self.first:
            return BLIND_SECONDS
        compiling = _MARGIN * first + _COMPILING_SECONDS * (as_arrays not in self.first) if is_first else 0.0
        # Each hang makes it likelier that the next long wait is one too.
        return max(_FIRST_HANG_SECONDS / (1 + self.hangs) ** 1.5, _LEAST_SECONDS, _MARGIN * one) + others + compiling


@dataclass
class Sizes:
    """A call that fails costs all its rows twice, as each is then asked alone."""

    budget: int
    rows: int = 0  # that have been answered, well or badly
    failures: int = 0
    _together: int = 4
    _quickest: float = math.inf
    _alone: float = math.inf  # the recent seconds of a call of one row

    @property
    def most(self) -> int:
        return max(self.budget // _PARTS, 1)

    def note(self, seconds: float, rows: int) -> None:
        seconds = max(seconds, 1e-6)
        self._quickest = min(self._quickest, seconds)
        # The quickest call bounds what a call costs whatever its rows, and that should be a small part of each.
        fitting = round(rows * max(2 * TASK_SECONDS, 3 * self._quickest) / seconds)
        if rows == 1:
            self._alone = seconds if math.isinf(self._alone) else 0.9 * self._alone + 0.1 * seconds
        if rows > 1 or self._together <= 2:
            self._together = min(fitting, max(self._together, 2 * rows, 4))

    def together(self, workers: int) -> int:
        safe = _WASTE * self.rows / self.failures if self.failures else math.inf
        return int(min(self._together, self.most, max(self.rows // workers, 4), safe))

    def one_by_one(self) -> int:
        return max(int(min(TASK_SECONDS / self._alone, self.most, self.rows, _MOST_CALLS)), 1)
