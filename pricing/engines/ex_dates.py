"""Puts the ex-dates of cash dividends among the dates of a product."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pricing.engines.batch import Batch
from pricing.engines.schedules import read_off
from pricing.inputs.payoffs import Schedule, Terms, Timetable, alike, share_of_spot, steps
from pricing.kernels.rows import Floats
from pricing.market.dividends import Dividends

_LEAST_KEPT = 1e-3  # by the twin, where the dividends would use up the forward


class Drops(NamedTuple):
    """The dates on which a path stops. An ex-date is there twice, before and after its drop."""

    stops: Schedule
    seen: NDArray[np.bool_]  # by the product
    cash: Floats  # over spot

    @property
    def moves(self) -> NDArray[np.bool_]:
        """Whether time has passed since the stop before."""
        return steps(self.stops.timetable.dates) > 0

    def schedule(self) -> Schedule:
        """The product's own."""
        stops, seen = self.stops, self.seen
        timetable = stops.timetable._replace(dates=stops.timetable.dates[seen])
        return stops._replace(timetable=timetable, times=stops.times[seen], log_forwards=stops.log_forwards[seen])

    def twin(self) -> Schedule:
        """The product's, on a lognormal spot whose drops are proportional and give the same forwards."""
        schedule = self.schedule()
        return schedule._replace(log_forwards=schedule.log_forwards + np.log(self._twin_kept()[self.seen]))

    def date_terms(self, products: Terms) -> Terms:
        """What the driver reads at each stop, and what the product reads at those that it sees."""
        terms: dict[str, Any] = {name: np.zeros(self.stops.times.shape) for name in products}
        for name, values in products.items():
            terms[name][self.seen] = values
        moves = self.moves[:, None]
        draw = np.where(moves, np.cumsum(moves, axis=0) - 1, -1)
        return terms | {"draw": draw, "cash": self.cash, "seen": self.seen[:, None], "twin_kept": self._twin_kept()}

    def _twin_kept(self) -> Floats:
        spot_values = self.cash * np.exp(np.minimum(-self.stops.log_forwards, 300.0))
        return np.maximum(1 - np.cumsum(spot_values, axis=0), _LEAST_KEPT)


def with_drops(batch: Batch, timetable: Timetable) -> Iterator[tuple[Schedule, Drops | None]]:
    """Covers each of a timetable's rows once. Those whose last date precedes every dividend have no drops."""
    dividends, rows = batch.market.dividends, timetable.rows
    if dividends is not None:
        years = np.ones(len(rows)) if timetable.in_years else batch.column("expiry")[rows]
        pays = dividends.count_by(timetable.dates[-1] * years) > 0
        rows, paying, years = rows[~pays], rows[pays], years[pays]
        # The two kinds of date interleave alike only in rows of one expiry.
        for group in alike(years, len(years)):
            dates, seen, amounts = _merged(timetable, dividends, years[group[0]])
            for stops in read_off(batch, timetable._replace(rows=paying[group], dates=dates)):
                drops = Drops(stops, seen, share_of_spot(stops, amounts[:, None]))
                yield drops.schedule(), drops
    for schedule in read_off(batch, timetable._replace(rows=rows)):
        yield schedule, None


def _merged(timetable: Timetable, dividends: Dividends, years: float) -> tuple[Floats, NDArray[np.bool_], Floats]:
    """Each stop's date, whether the product sees it, and its dividend. A date of 1 is `years` away."""
    dates, paid_by = timetable.dates, dividends.count_by(timetable.dates * years)
    count = paid_by[-1]
    following = np.searchsorted(paid_by, np.arange(count), side="right")
    ex_dates = np.minimum(dividends.times[:count] / years, dates[following])
    places, amounts = np.repeat(following, 2), np.column_stack([np.zeros(count), dividends.amounts[:count]])
    return (
        np.insert(dates, places, np.repeat(ex_dates, 2)),
        np.insert(np.ones(len(dates), bool), places, timetable.continuous),
        np.insert(np.zeros(len(dates)), places, amounts.ravel()),
    )
