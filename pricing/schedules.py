"""What path-dependent products share: rows grouped by their dates, with the market read off at each date."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pricing.batch import Batch
from pricing.kernels.rows import Floats, csa_rate
from pricing.results import Unsupported
from pricing.term_structures import Curve, VolSurface

_DATES_PER_GROUP = 2**20  # rows times dates, which bounds memory


def without_surface(pricer: str, batch: Batch) -> Batch:
    if isinstance(batch.market.vol, VolSurface):
        raise Unsupported(
            f"{pricer} refuses a VolSurface here: the price depends on the whole path of vol; give one vol"
        )
    return batch


def checked_for_paths(pricer: str, batch: Batch) -> Batch:
    """For a pricer that does not ask for the batch's terms, which would check its inputs."""
    without_surface(pricer, batch).terms()
    return batch


def is_sloped(batch: Batch, *rates: str) -> bool:
    curves = [getattr(batch.market, name) for name in rates]
    return any(isinstance(curve, Curve) and np.ptp(curve.rates[curve.times > 0]) > 0 for curve in curves)


@dataclass(frozen=True)
class Schedule:
    """Rows whose dates are in the same proportions. Arrays have a line for each date, and a column for each row."""

    batch: Batch
    rows: NDArray[np.int64]
    proportions: Floats
    times: Floats

    def column(self, name: str) -> Floats:
        return (self.batch.extra(name) if name in self.batch.extras else self.batch.column(name))[self.rows]

    def accrued(self, name: str, times: Floats) -> Floats:
        rate = getattr(self.batch.market, name)
        return (rate.rate(times) if isinstance(rate, Curve) else self.column(name)) * times

    def log_forwards(self) -> Floats:
        """ln(forward / spot)."""
        return self.accrued("repo", self.times) - self.accrued("dividend", self.times)

    def interest(self, times: Floats) -> Floats:
        """Minus the logarithm of the discount."""
        return csa_rate(self.column("share"), self.accrued("collateral", times), self.accrued("funding", times))

    def discounts(self, times: Floats) -> Floats:
        return np.exp(-self.interest(times))

    def steps(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each step in ln(price)."""
        deviation = self.column("vol") * np.sqrt(np.diff(self.times, axis=0, prepend=0.0))
        return np.diff(self.log_forwards(), axis=0, prepend=0.0) - deviation**2 / 2, deviation


def schedules(batch: Batch, keys: Floats, dates: Callable[[float], Floats], unit: Floats) -> Iterator[Schedule]:
    """Groups rows by their key. A row's dates are `dates(key)` times its `unit`."""
    rows = np.argsort(keys, kind="stable")
    for alike in np.split(rows, np.flatnonzero(keys[rows][1:] != keys[rows][:-1]) + 1) if rows.size else ():
        proportions = dates(keys[alike[0]])
        size = max(_DATES_PER_GROUP // len(proportions), 1)
        for start in range(0, len(alike), size):
            chosen = alike[start : start + size]
            yield Schedule(batch, chosen, proportions, np.outer(proportions, unit[chosen]))


def evenly(count: float) -> Floats:
    return np.arange(1, count + 1) / count
