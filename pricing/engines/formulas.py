"""What is known exactly of path-dependent products under lognormal dynamics."""

from typing import NamedTuple

import numpy as np

from pricing.engines.batch import Batch
from pricing.engines.schedules import is_sloped, schedules
from pricing.inputs.fields import NO_ARRAY, Column, read_only
from pricing.inputs.payoffs import Schedule
from pricing.kernels.black import price_rows
from pricing.kernels.lognormal import log_drift
from pricing.kernels.reflection import barrier_prices
from pricing.kernels.rows import INPUTS, Floats
from pricing.market.market import RATES
from pricing.results import Unsupported

_UNDISCOUNTED = dict.fromkeys(INPUTS, 0.0) | {"expiry": 1.0}


def black(forward: Floats, strike: Column, total_vol: Floats, sign: Column) -> Floats:
    """Black's formula, undiscounted."""
    inputs = _UNDISCOUNTED | {"spot": np.maximum(forward, 1e-300), "strike": strike, "vol": total_vol, "sign": sign}
    scalars = tuple([0.0 if isinstance(x, np.ndarray) else float(x) for x in inputs.values()])
    arrays = tuple([read_only(x) if isinstance(x, np.ndarray) else NO_ARRAY for x in inputs.values()])
    out = np.empty((1, len(forward)))
    if not price_rows(scalars, arrays, out):
        raise ValueError("the rates overflow a forward; rates are decimals and expiries are years")
    return out[0]


class Average(NamedTuple):
    """Forwards are over spot."""

    forward: Floats  # of the average that the row is written on
    geometric_forward: Floats
    total_vol: Floats  # of the geometric average


def average(schedule: Schedule) -> Average:
    """Kemna and Vorst (1990), for any dates."""
    count, variances = len(schedule.times), schedule.column("vol") ** 2 * schedule.times
    mean = np.full(count, 1 / count)
    variance = (np.arange(2 * count - 1, 0, -2) / count**2) @ variances
    geometric = np.exp(mean @ log_drift(schedule.log_forwards, np.sqrt(variances)) + variance / 2)
    arithmetic = mean @ np.exp(schedule.log_forwards)
    return Average(np.where(schedule.column("geometric"), geometric, arithmetic), geometric, np.sqrt(variance))


def average_terms(batch: Batch) -> Floats:
    """For each Asian: the forward of its average, the total vol of the geometric average, and the discount."""
    terms = np.empty((3, batch.count))
    for schedule in schedules(batch):
        rows, moments = schedule.timetable.rows, average(schedule)
        terms[0, rows], terms[1, rows] = schedule.column("spot") * moments.forward, moments.total_vol
        terms[2, rows] = np.exp(-schedule.interest(schedule.column("expiry")))
    return terms


def geometric_asians(batch: Batch) -> Floats:
    if np.any((batch.extra("geometric") == 0) & (batch.extra("fixings") > 1)):
        raise Unsupported("an arithmetic Asian has no closed form; use Monte Carlo or the asian network")
    forward, total_vol, discount = average_terms(batch)
    return discount * black(forward, batch.compact("strike"), total_vol, batch.compact("sign"))


def continuous_barriers(batch: Batch) -> Floats:
    if np.isfinite(batch.extra("observations")).any():
        raise Unsupported("a barrier with discrete observations has no closed form; use Monte Carlo")
    if is_sloped(batch, *RATES):
        raise Unsupported("a barrier on sloped curves has no closed form; use Monte Carlo")
    terms = np.array([batch.extra(name) for name in ("barrier", "rebate", "side", "knocks_in")])
    return batch.run(barrier_prices, 1, terms)[0]
