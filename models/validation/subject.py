"""Asks a model, and the reference, for prices at any points of a domain."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.records import Record
from models.validation.bands import WIDTH, Mask, judge, reference_noise
from models.validation.domain import Domain, Points
from models.validation.pricers import Answer, Candidate
from pricing import Market, Status
from pricing.kernels.rows import Floats
from pricing.products.csa import SHARES

_ROWS_PER_CALL = 2**16
_MOST_RETESTS = 2_048
_STATUS_NAMES = {status.value: status.name for status in Status}


@dataclass(frozen=True)
class Comparison:
    """A model's prices beside the reference's. `error`, `noise` and `tolerance` are shares of the strike."""

    points: Points
    price: Floats
    status: NDArray[np.int8]
    reference: Floats
    noise: Floats
    tolerance: Floats

    def __getitem__(self, rows: Any) -> "Comparison":
        return Comparison(*(line[rows] for line in vars(self).values()))

    def __add__(self, other: "Comparison") -> "Comparison":
        _, *pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Comparison(self.points + other.points, *map(np.concatenate, pairs))

    @property
    def own(self) -> Mask:
        return self.status != Status.FALLBACK

    @property
    def error(self) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.clip((self.price - self.reference) / self.points.strike, -1e100, 1e100)

    @property
    def size(self) -> Floats:
        """The error's size, whatever the row's status; 0 where either price is missing."""
        return np.nan_to_num(np.abs(self.error))

    @property
    def passes(self) -> Mask:
        return judge(self.error, self.tolerance, self.noise)[0]

    @property
    def fails(self) -> Mask:
        """Of the rows where both have a price."""
        return judge(self.error, self.tolerance, self.noise)[1] & ~np.isnan(self.error)

    @property
    def undecided(self) -> Mask:
        """The reference is too noisy to tell, or has no price."""
        return np.isfinite(self.price) & ~self.passes & ~self.fails

    def row(self, domain: Domain, position: int | np.intp) -> Record:
        one = self[[position]]
        prices = {"model_price": one.price[0], "reference_price": one.reference[0], "error": one.error[0]}
        return domain.row(self.points, position) | prices

    def example(self, domain: Domain, among: Mask) -> Record:
        """The worst of some rows, with the status that the model gave it."""
        position = int(np.argmax(np.where(among, self.size, -1)))
        return self.row(domain, position) | {"status": status_name(self.status[position])}


def status_name(code: int) -> str:
    return _STATUS_NAMES.get(code, str(code))


@dataclass
class Subject:
    """It counts every price that is not finite, whichever check asked for it."""

    model: Candidate
    domain: Domain
    tolerance: Callable[[Points], Any] = lambda _: np.inf
    not_finite: int = 0
    not_finite_example: Record | None = None
    wrong_in_a_book: Record | None = None  # a row that is right alone, and wrong among other kinds and CSAs

    @property
    def reference(self) -> Candidate:
        return Candidate(self.domain.product.reference_name, self.domain.product.reference, {})

    def batches(self, points: Points, mixed: bool, **instead: Any) -> Iterator[tuple[NDArray[np.int64], Any, Market]]:
        """Unless `mixed`, each has one kind and one CSA, as plain words, which the simplest model can read."""
        if mixed:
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

    def gather(
        self, points: Points, measure: Callable[[Any, Market], Any], lines: int, mixed: bool = True, **instead: Any
    ) -> Floats:
        out = np.empty((lines, len(points)))
        for rows, trade, market in self.batches(points, mixed, **instead):
            out[:, rows] = measure(trade, market)
        return out

    def ask(self, who: Candidate, points: Points, mixed: bool = False, **instead: Any) -> Answer:
        """Our own pricers always get a mix, for which a slow reference is faster. What is not finite becomes NaN."""

        def measure(trade: Any, market: Market) -> Any:
            answer = who.ask(trade, market)
            return np.broadcast_arrays(
                answer.price, answer.status, 0.0 if answer.std_error is None else answer.std_error
            )

        price, status, std_error = self.gather(points, measure, 3, mixed or not who.is_foreign, **instead)
        answer = Answer(price, status.astype(np.int8), std_error)
        if who is self.model:
            self.note_not_finite(points, answer, **instead)
        return dataclasses.replace(answer, price=np.where(np.isfinite(price), price, np.nan))

    def note_not_finite(self, points: Points, answer: Answer, **instead: Any) -> None:
        if (bad := np.flatnonzero(~np.isfinite(answer.price))).size:
            self.not_finite += bad.size
            given = {"model_price": str(answer.price[bad[0]]), "status": status_name(answer.status[bad[0]])}
            self.not_finite_example = self.not_finite_example or self.domain.row(points, bad[0]) | instead | given

    def prices(self, points: Points, who: Candidate | None = None, **instead: Any) -> Floats:
        """NaN outside the domain, where the model is not asked."""
        inside, prices = self.domain.contains(points.fields), np.full(len(points), np.nan)
        prices[inside] = self.ask(who or self.model, points[inside], **instead).price
        return prices

    def compare(self, points: Points, answer: Answer | None = None) -> Comparison:
        return self.comparison(points, answer or self.ask(self.model, points), self.ask(self.reference, points))

    def comparison(self, points: Points, answer: Answer, reference: Answer) -> Comparison:
        """A fallback that simulates is allowed the noise that it states, but never more than the reference has."""
        stated, sampled = (np.nan_to_num(0.0 if a.std_error is None else a.std_error) for a in (answer, reference))
        allowance = WIDTH * ~answer.own * np.clip(stated, 0, sampled) / points.strike
        noise = reference_noise(reference, points.strike, self.domain.product) / points.strike
        price = np.where(np.isfinite(answer.price), answer.price, np.nan)
        return Comparison(points, price, answer.status, reference.price, noise, self.tolerance(points) + allowance)

    def settled(self, found: Comparison) -> Comparison:
        """Any finer reference prices again the points that are too near the tolerance to call."""
        finer, rows = self.domain.product.finer_reference, np.flatnonzero(found.undecided)
        if finer is None or found.fails.any() or not 0 < len(rows) <= _MOST_RETESTS:
            return found
        again = self.ask(Candidate(self.reference.name, finer, {}), found.points[rows])
        rows, again = rows[np.isfinite(again.price)], again[np.isfinite(again.price)]
        reference, noise, strike = found.reference.copy(), found.noise.copy(), found.points.strike[rows]
        reference[rows], noise[rows] = again.price, reference_noise(again, strike, self.domain.product) / strike
        return dataclasses.replace(found, reference=reference, noise=noise)
