"""Reads the market off at the dates of a path-dependent product."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pricing.engines.batch import Batch
from pricing.inputs.fields import Column
from pricing.inputs.payoffs import Schedule, Timetable
from pricing.kernels.rows import csa_rate
from pricing.market.market import RATES
from pricing.market.term_structures import Curve, VolSurface
from pricing.results import Unsupported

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


def schedules(batch: Batch) -> Iterator[Schedule]:
    """They cover every row once."""
    trade: Any = batch.trade
    for timetable in trade.timetables(batch.compact, batch.count, not is_sloped(batch, *RATES)):
        size = max(_DATES_PER_GROUP // len(timetable.dates), 1)
        for start in range(0, len(timetable.rows), size):
            yield _schedule(batch, Timetable(timetable.rows[start : start + size], *timetable[1:]))


def _schedule(batch: Batch, timetable: Timetable) -> Schedule:
    def column(name: str) -> Column:
        return batch.compact(name, timetable.rows)

    def rate(name: str, times: Column) -> Column:
        given = getattr(batch.market, name)
        return given.rate(times) if type(given) is Curve else column(name)

    def interest(times: Column) -> Column:
        return csa_rate(column("share"), rate("collateral", times), rate("funding", times)) * times

    times = np.empty((len(timetable.dates), len(timetable.rows)))
    np.multiply(timetable.dates[:, None], 1.0 if timetable.in_years else column("expiry"), out=times)
    return Schedule(timetable, column, times, (rate("repo", times) - rate("dividend", times)) * times, interest)
