"""Reads the market off at the dates of a product."""

import functools
from collections.abc import Iterator

import numpy as np

from pricing.engines.batch import Batch
from pricing.inputs.payoffs import Schedule, Timetable
from pricing.market.market import RATES

_DATES_PER_GROUP = 2**20  # rows times dates, which bounds memory


def schedules(batch: Batch) -> Iterator[Schedule]:
    """They cover every row once, and know nothing of cash dividends."""
    for timetable in timetables(batch):
        yield from read_off(batch, timetable)


def timetables(batch: Batch) -> Iterator[Timetable]:
    steady = batch.market.is_lognormal and not batch.is_sloped(*RATES)
    return batch.trade.timetables(batch.compact, batch.count, steady)


def read_off(batch: Batch, timetable: Timetable) -> Iterator[Schedule]:
    all_rows, dates, in_years, *_ = timetable
    size = max(_DATES_PER_GROUP // len(dates), 1)
    for start in range(0, len(all_rows), size):
        rows = all_rows[start : start + size]
        column, interest = functools.partial(batch.compact, rows=rows), functools.partial(batch.interest, rows=rows)
        times = np.multiply(dates[:, None], 1.0 if in_years else column("expiry"), np.empty((len(dates), len(rows))))
        yield Schedule(timetable._replace(rows=rows), column, times, batch.log_growth(times, rows), interest)
