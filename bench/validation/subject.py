"""Asks a model, and the reference, for prices at any points of a domain."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.experiments.bands import judge, reference_noise
from bench.pricers import Answer, Candidate
from bench.validation.domain import Domain, Points
from pricing import Market
from pricing.kernels.rows import Floats
from pricing.products.csa import SHARES

_ROWS_PER_CALL = 2**16
_MOST_RETESTS = 64


@dataclass(frozen=True)
class Comparison:
    """`error` and `noise` are shares of the strike."""

    answer: Answer
    reference: Floats
    error: Floats
    noise: Floats

    @property
    def size(self) -> Floats:
        """The error's size where the model gave a finite price of its own, and otherwise 0."""
        return np.where(self.answer.own & np.isfinite(self.error), np.abs(self.error), 0.0)


@dataclass
class Subject:
    """It counts every price that is not finite, whichever check asked for it."""

    model: Candidate
    domain: Domain
    not_finite: int = 0
    not_finite_example: dict[str, Any] | None = None

    @property
    def reference(self) -> Candidate:
        return Candidate(self.domain.product.reference_name, self.domain.product.reference, {})

    def batches(self, points: Points, **instead: Any) -> Iterator[tuple[NDArray[np.int64], Any, Market]]:
        """A user's model gets one kind and one CSA at a time, as plain words, which the simplest can read."""
        if not self.model.is_foreign:  # ours take any mix, and a slow reference is faster for it
            kinds, csas = (np.array(words) for words in zip(*self.domain.variants, strict=True))
            shares = np.array([SHARES.get(csa, np.nan) if csa.isalpha() else float(csa) for csa in csas.astype(str)])
            for start in range(0, len(points), _ROWS_PER_CALL):
                rows = np.arange(start, min(start + _ROWS_PER_CALL, len(points)))
                variant = {"kind": kinds[points.variant[rows]], "csa": shares[points.variant[rows]]}
                yield rows, *self.domain.build(points[rows].fields, **variant | instead)
            return
        for position, (kind, csa) in enumerate(self.domain.variants):
            every = np.flatnonzero(points.variant == position)
            for start in range(0, len(every), _ROWS_PER_CALL):
                rows = every[start : start + _ROWS_PER_CALL]
                yield rows, *self.domain.build(points[rows].fields, **{"kind": kind, "csa": csa} | instead)

    def gather(self, points: Points, measure: Callable[[Any, Market], Any], lines: int, **instead: Any) -> Floats:
        out = np.empty((lines, len(points)))
        for rows, trade, market in self.batches(points, **instead):
            out[:, rows] = measure(trade, market)
        return out

    def ask(self, who: Candidate, points: Points, **instead: Any) -> Answer:
        def measure(trade: Any, market: Market) -> tuple[Any, ...]:
            answer = who.ask(trade, market)
            return (
                answer.price,
                answer.status,
                np.zeros_like(answer.price) if answer.std_error is None else answer.std_error,
            )

        price, status, std_error = self.gather(points, measure, 3, **instead)
        if who is self.model and (bad := np.flatnonzero(~np.isfinite(price))).size:
            self.not_finite += bad.size
            self.not_finite_example = self.not_finite_example or self.domain.row(points, bad[0]) | instead
        return Answer(np.where(np.isfinite(price), price, np.nan), status.astype(np.int8), std_error)

    def own_prices(self, points: Points, who: Candidate | None = None, **instead: Any) -> Floats:
        """NaN outside the domain, where the model is not asked, and wherever it falls back."""
        inside, prices = self.domain.ranges.contains(points.fields), np.full(len(points), np.nan)
        answer = self.ask(who or self.model, points[inside], **instead)
        prices[inside] = np.where(answer.own, answer.price, np.nan)
        return prices

    def compare(self, points: Points, tolerance: float | None = None) -> Comparison:
        """If only a few points are too near the tolerance to call, any finer reference prices those again."""
        answer, reference = self.ask(self.model, points), self.ask(self.reference, points)
        found, finer = self._comparison(points, answer, reference), self.domain.product.finer_reference
        if tolerance is None or finer is None:
            return found
        passes, fails = judge(found.size, tolerance, found.noise)
        rows = np.flatnonzero(answer.own & ~passes & ~fails)
        if not 0 < len(rows) <= _MOST_RETESTS:
            return found
        again = self.ask(Candidate(self.reference.name, finer, {}), points[rows])
        reference.price[rows], reference.std_error[rows] = again.price, again.std_error  # type: ignore[index]
        return self._comparison(points, answer, reference)

    def _comparison(self, points: Points, answer: Answer, reference: Answer) -> Comparison:
        with np.errstate(over="ignore"):
            error = np.clip((answer.price - reference.price) / points.strike, -1e100, 1e100)
        noise = reference_noise(reference, points.strike, self.domain.product) / points.strike
        return Comparison(answer, reference.price, error, noise)
