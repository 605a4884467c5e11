"""What a model must meet to pass `bench accuracy`. Every price is judged, whatever its status."""

import dataclasses
import functools
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from bench.paper.scenario import Scenario
from models.records import Record
from models.validation.bands import WIDTH, Mask, Truth, payoff_spread
from models.validation.domain import Domain, Points
from models.validation.findings import faults, finding, undecided, verdict_of
from models.validation.landmarks import landmarks
from models.validation.no_arbitrage import ROUNDING, beyond_bounds
from models.validation.pricers import Answer, Candidate
from models.validation.scope import table_1, with_ranges
from models.validation.subject import Comparison, Subject
from models.validation.sweep import sweep
from pricing import Market
from pricing.kernels.rows import Floats

SINGLE_PRECISION = 1e-7  # of the strike: a price may stray this far past its bounds
_MOST_POINTS, _FEWEST_POINTS = 2**14, 2**8


@dataclass(frozen=True)
class Standard:
    """On the grid, the band; or, where there is none, the bounds and `tolerance`. Off it, the wider of the two."""

    scenario: Scenario
    exact: Mapping[str, Answer]  # by case
    paths: int
    tolerance: float
    seed: int

    def verdict(self, model: Candidate, answers: Mapping[str, Answer], scope: Domain | None) -> Record:
        calls = dataclasses.replace(table_1(self.scenario.product), kinds=("call",))  # for its variants alone
        subject = Subject(model, calls, lambda _: 0.0)
        low, high = (self._on_grid(subject, name, answer) for name, answer in answers.items())
        grid, band = self._with_tolerances(subject, low + high)
        order, reversed_ = _order(low, high)
        reversed_ &= band[: len(reversed_)] > 0
        record: Record = {"order": order | {"reversed_with_band": reversed_.sum()}}
        record["judged"] = {"with_band": np.sum(band > 0), "without_band": np.sum(band == 0), "off_grid": 0}
        failures, doubts = (
            [*faults(subject), *self._grid_failures(subject, grid, band)],
            [*undecided(subject, grid)],
        )
        if count := reversed_.sum():
            pair = low.example(subject.domain, reversed_)
            failures.append(finding(f"reverses the order of the two CSAs at {count:,} points", pair))
        if not (grid.own & (band > 0)).any():
            doubts.append(finding("priced no point of its own that has a usable band, so the band test was not run"))
        elif scope:
            subject, found = self._off_grid(model, scope)
            record |= {"domain": scope.record()}
            record["judged"] |= {"off_grid": len(found.points), "worst_off_grid": found.size.max()}
            failures += [*faults(subject), *self._off_grid_failures(subject, found)]
            doubts += undecided(subject, found)
        return record | verdict_of(failures, doubts, self._merits(record["judged"]))

    def _on_grid(self, subject: Subject, case: str, answer: Answer) -> Comparison:
        trade, market = self.scenario.case(case)
        terms = self.scenario.product.cases[case](trade.strike)
        variant = subject.domain.csas.index(terms.get("csa", "threshold"))
        fields = {name: getattr(market, name) for name in Market.FIELDS}
        fields |= {name: getattr(trade, name) for name in ("strike", "expiry", "fixings") if hasattr(trade, name)}
        fields |= {name: value for name, value in terms.items() if name != "csa"}
        lines = {name: np.broadcast_to(value, len(answer.price)).astype(float) for name, value in fields.items()}
        points = Points(lines, np.full(len(answer.price), variant))
        subject.note_not_finite(points, answer)
        return subject.comparison(points, answer, self.exact[case])

    def _band(self, subject: Subject, points: Points) -> Floats:
        """As a share of strike; 0 where there is no usable band."""
        spread = subject.gather(points, functools.partial(payoff_spread, product=self.scenario.product), 2)
        truth = Truth(np.empty(0), np.empty(0), *spread)
        return np.where(truth.has_band(self.paths), truth.band(self.paths) / points.strike, 0.0)

    def _with_tolerances(self, subject: Subject, grid: Comparison) -> tuple[Comparison, Floats]:
        """A band is of no use either where the reference's own noise fills half of it."""
        band = self._band(subject, grid.points)
        band[(band < self.tolerance) & (band < 2 * WIDTH * grid.noise)] = 0.0
        tolerance = grid.tolerance + np.where(band > 0, band, self.tolerance)
        return subject.settled(dataclasses.replace(grid, tolerance=tolerance)), band

    def _grid_failures(self, subject: Subject, grid: Comparison, band: Floats) -> Iterator[Record]:
        outside = beyond_bounds(subject, grid.points, grid.price) > SINGLE_PRECISION * grid.points.strike
        bare = f"at {{:,}} of {np.sum(band == 0):,} points with no band"
        for reason, rows in {
            f"leaves the band at {{:,}} of {np.sum(band > 0):,} points": grid.fails & (band > 0),
            f"is more than {self.tolerance:g} of strike off {bare}": grid.fails & (band == 0),
            f"breaks the no-arbitrage bounds {bare}": outside & (band == 0),
        }.items():
            if rows.any():
                yield finding(reason.format(rows.sum()), grid.example(subject.domain, rows))

    def _off_grid(self, model: Candidate, scope: Domain) -> tuple[Subject, Comparison]:
        subject = Subject(model, scope, lambda points: np.maximum(self._band(subject, points), self.tolerance))
        count = int(np.clip(scope.product.points // 8, _FEWEST_POINTS, _MOST_POINTS))
        parts = *sweep(subject, count, self.seed), subject.compare(self._surface_landmarks(scope, count))
        return subject, subject.settled(functools.reduce(operator.add, parts))

    def _surface_landmarks(self, scope: Domain, count: int) -> Points:
        """In the scenario's own market: its quotes, and the special strikes and expiries among them."""
        quotes, rng = self.scenario.quotes, np.random.default_rng([self.seed, 5])
        quoted = {"strike": quotes.surface.strikes, "expiry": quotes.surface.expiries}
        ends = {name: (line.min(), line.max()) for name, line in quoted.items()} | {"spot": (quotes.spot, quotes.spot)}
        marks = landmarks(
            dataclasses.replace(scope, ranges=with_ranges(scope.ranges, ends), limits={}), count, self.seed
        )
        marks = marks.moved(
            **{n: np.where(rng.random(count) < 0.25, rng.choice(q, count), marks.fields[n]) for n, q in quoted.items()}
        )
        market = Market(spot=quotes.spot, vol=quotes.surface, **self.scenario.rates)
        numbers = zip(Market.FIELDS, market.columns_at(marks.strike, marks.fields["expiry"]), strict=True)
        return marks.moved(**{name: np.broadcast_to(value, count) for name, value in numbers})

    def _off_grid_failures(self, subject: Subject, found: Comparison) -> Iterator[Record]:
        if count := found.fails.sum():
            yield finding(
                f"is beyond both the band and {self.tolerance:g} of strike at {count:,} of "
                f"{len(found.points):,} points off the grid",
                found.example(subject.domain, found.fails),
            )

    def _merits(self, judged: Record) -> Iterator[Record]:
        yield finding(f"is inside the band at all {judged['with_band']:,} points of the grid that have one")
        if count := judged["without_band"]:
            yield finding(f"is within the bounds and {self.tolerance:g} of strike at the other {count:,}")
        if count := judged["off_grid"]:
            yield finding(f"is within the band or {self.tolerance:g} of strike at all {count:,} points off the grid")


def _order(low: Comparison, high: Comparison) -> tuple[Record, Mask]:
    """A pair is reversed if the model puts it the other way round from the exact prices, by more than rounding."""
    gap, true_gap = high.price - low.price, high.reference - low.reference
    gap[np.abs(gap) <= ROUNDING * low.points.strike] = 0.0
    counts = {"points": ~np.isnan(gap), "below": gap > 0, "equal": gap == 0, "above": gap < 0}
    return {name: mask.sum() for name, mask in counts.items()}, np.sign(gap) * np.sign(true_gap) < 0
