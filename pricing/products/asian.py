"""Options on the average of the price at a set of dates."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pricing.inputs.declared import converted_by, one_of
from pricing.inputs.fields import Field, as_numbers, check_limits, read_only, whole_numbers
from pricing.inputs.payoffs import MAX_DATES, Columns, Payoff, Schedule, Timetable, alike, evenly
from pricing.kernels.elementary import at_least
from pricing.kernels.paths import Move, PayoffRule, path_exp
from pricing.kernels.rows import LIMITS, Block, Floats, Record
from pricing.products.option import Option, paid_at_expiry

AVERAGES = {"arithmetic": 0.0, "geometric": 1.0}  # so the column says whether it is geometric


class _Default(int):
    """Told apart from a count that the user gave, so that `dataclasses.replace` can swap it for fixing times."""


DEFAULT_FIXINGS = _Default(12)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Asian(Option, has_payoff=True):
    """Fixed-strike Asian options, paid at `expiry`.

    n `fixings` fall at i x expiry / n, for i from 1 to n; there are 12 by default. In their place,
    `fixing_times` gives one list of years for all rows, where 0 is today's spot. The other fields are a European's.

    >>> Asian(strike=100, expiry=1, kind="call", csa="full", fixing_times=[0.5, 1], average="geometric")
    Asian(strike=100, expiry=1, kind='call', csa='full', fixing_times=[0.5, 1], average='geometric')
    """

    fixings: Field = converted_by(functools.partial(whole_numbers, highest=MAX_DATES), default=None)
    fixing_times: Field = None
    average: Field = one_of(AVERAGES, default="arithmetic")

    SHARED_LISTS = ("fixing_times",)

    def __post_init__(self) -> None:
        if self.fixing_times is None:
            self.__dict__["fixings"] = DEFAULT_FIXINGS if self.fixings is None else self.fixings
        elif self.fixings is None or type(self.fixings) is _Default:
            self.__dict__.update(fixings=None, fixing_times=self._checked_times())
        else:
            raise ValueError("give fixings or fixing_times, not both")
        super().__post_init__()

    def in_place_of_none(self, name: str) -> Field:
        return len(self.fixing_times) if name == "fixings" else None

    def _checked_times(self) -> Floats:
        times = np.atleast_1d(as_numbers("fixing_times", self.fixing_times))
        if times.ndim > 1 or not 0 < len(times) <= MAX_DATES:
            raise ValueError(f"fixing_times must be one list of 1 to {MAX_DATES:,} times, shared by all rows")
        check_limits("fixing_times", times, LIMITS["expiry"])
        latest = (times.max() * (1 - 1e-12), LIMITS["expiry"][1])
        check_limits("expiry, which no fixing may follow,", as_numbers("expiry", self.expiry), latest)
        return read_only(np.sort(times))

    def timetables(self, column: Columns, count: int, steady: bool) -> Iterator[Timetable]:
        fixings = column("fixings")
        for rows in alike(fixings, count):
            if self.fixing_times is None:
                yield Timetable(rows, evenly(fixings[rows[0]] if isinstance(fixings, np.ndarray) else fixings))
            else:
                yield Timetable(rows, self.fixing_times, in_years=True)

    def payoff(self, schedule: Schedule) -> Payoff:
        return paid_at_expiry(_AVERAGE, schedule, geometric=schedule.column("average"), weight=1 / len(schedule.times))


def _fix(row: Record, date: Record, move: Move, paths: Block, i: int) -> None:
    paths.total[i] += move.price
    paths.log_total[i] += move.log_price


def _settle(row: Record, move: Move, paths: Block, i: int) -> tuple[float, float]:
    """The control is the geometric average's payoff (Kemna and Vorst, 1990)."""
    geometric = at_least(row.sign * (path_exp(row.weight * paths.log_total[i]) - row.strike), 0.0)
    arithmetic = at_least(row.sign * (row.weight * paths.total[i] - row.strike), 0.0)
    return geometric if row.geometric > 0.0 else arithmetic, geometric


_AVERAGE = PayoffRule(_settle, _fix, lanes=(("total", 0.0), ("log_total", 0.0)))
