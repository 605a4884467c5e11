"""Options on the average of the price at a set of dates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pricing.batch import Batch
from pricing.fields import Field, as_numbers, check_limits, read_only, whole_numbers, word_field
from pricing.kernels.asian_paths import asian_payoffs
from pricing.kernels.rows import LIMITS, Floats
from pricing.paths import MAX_DATES, PathOption, Simulation, black
from pricing.results import Unsupported
from pricing.sampler import Payoffs
from pricing.schedules import Schedule, evenly, schedules

AVERAGES = {"arithmetic": 0.0, "geometric": 1.0}
DEFAULT_FIXINGS = 12


@dataclass(frozen=True, kw_only=True, eq=False)
class Asian(PathOption):
    """Fixed-strike Asian options, paid at `expiry`.

    n `fixings` fall at i x expiry / n, for i from 1 to n; there are 12 by default. In their place,
    `fixing_times` gives one list of years for all rows, where 0 is today's spot.
    """

    fixings: Field = None
    fixing_times: Field = None
    average: Field = "arithmetic"

    SHARED_LISTS = ("fixing_times",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fixing_times is None:
            self.__dict__["fixings"] = DEFAULT_FIXINGS if self.fixings is None else self.fixings
        elif self.fixings is not None:
            raise ValueError("give fixings or fixing_times, not both")
        else:
            self.__dict__["fixing_times"] = self._checked_times()
        count = len(self.fixing_times) if self.fixings is None else self.fixings
        geometric = word_field("average", self.average, AVERAGES, '"arithmetic" or "geometric"')
        self.add_extra("fixings", count, whole_numbers("fixings", count, MAX_DATES))
        self.add_extra("geometric", self.average, geometric)

    def _checked_times(self) -> Floats:
        times = np.atleast_1d(as_numbers("fixing_times", self.fixing_times))
        if times.ndim > 1 or not 0 < len(times) <= MAX_DATES:
            raise ValueError(f"fixing_times must be one list of 1 to {MAX_DATES:,} times, shared by all rows")
        check_limits("fixing_times", times, LIMITS["expiry"])
        check_limits(
            "expiry, which no fixing may follow,", self.expiry, (times.max() * (1 - 1e-12), LIMITS["expiry"][1])
        )
        return read_only(np.sort(times))

    def _schedules(self, batch: Batch) -> Iterator[Schedule]:
        counts = batch.extra("fixings")
        if self.fixing_times is None:
            return schedules(batch, counts, evenly, batch.column("expiry"))
        return schedules(batch, counts, lambda _: self.fixing_times, np.ones(batch.count))

    def lognormal_terms(self, batch: Batch) -> Floats:
        """For each row: the forward of its average, the total vol of the geometric average, and the discount."""
        terms = np.empty((3, batch.count))
        for schedule in self._schedules(batch):
            arithmetic, geometric, total_vol = _moments(schedule)
            forward = schedule.column("spot") * np.where(schedule.column("geometric"), geometric, arithmetic)
            terms[:, schedule.rows] = forward, total_vol, schedule.discounts(schedule.column("expiry"))
        return terms

    def closed_form(self, batch: Batch) -> Floats:
        if np.any((batch.extra("geometric") == 0) & (batch.extra("fixings") > 1)):
            raise Unsupported("an arithmetic Asian has no closed form; use Monte Carlo or the asian network")
        forward, total_vol, discount = self.lognormal_terms(batch)
        return discount * black(forward, batch.column("strike"), total_vol, batch.column("sign"))

    def simulations(self, batch: Batch, controlled: bool) -> Iterator[Simulation]:
        """The control is the geometric average's payoff (Kemna and Vorst, 1990)."""
        for schedule in self._schedules(batch):
            arithmetic, geometric, total_vol = _moments(schedule)
            spot, sign, is_geometric = (schedule.column(name) for name in ("spot", "sign", "geometric"))
            strike, forward = (
                np.minimum(schedule.column("strike") / spot, 1e150),
                np.where(is_geometric, geometric, arithmetic),
            )
            # Parity gives either side from the other, and a put's bounded payoff is the quieter unless it is deep.
            side = (
                np.where(strike > forward * np.exp(np.minimum(total_vol, 1) * (1 + total_vol)), 1.0, -1.0)
                if controlled
                else sign
            )
            terms = np.vstack([strike, side, is_geometric, *schedule.steps()])
            scale = spot * schedule.discounts(schedule.column("expiry"))
            payoffs = Payoffs(asian_payoffs, 3, terms, schedule.rows, tuple(schedule.proportions))
            yield Simulation(
                payoffs,
                black(geometric, strike, total_vol, side),
                scale,
                scale * (sign - side) / 2 * (forward - strike),
            )


def _moments(schedule: Schedule) -> tuple[Floats, Floats, Floats]:
    """The forwards of the arithmetic and the geometric average over spot, and the latter's total vol."""
    log_forwards, (drift, deviation) = schedule.log_forwards(), schedule.steps()
    later = np.linspace(1, 0, len(drift), endpoint=False)[:, None]  # the share of the fixings that a step moves
    variance = np.sum((later * deviation) ** 2, axis=0)
    return np.exp(log_forwards).mean(axis=0), np.exp(np.sum(later * drift, axis=0) + variance / 2), np.sqrt(variance)
