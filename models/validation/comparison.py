"""A model's values beside the reference's."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.domain import Domain, Mask, Points, Row
from pricing import Status
from pricing.kernels.rows import Floats

WIDTH = 3  # standard errors

_STATUS_NAMES = {status.value: status.name for status in Status}


class Summary(msgspec.Struct, omit_defaults=True):
    rows: int
    rmse: float | None = None
    p999: float | None = None
    worst: float | None = None


def summary(sizes: Floats) -> Summary:
    measures = (np.sqrt(np.mean(sizes**2)), np.quantile(sizes, 0.999), sizes.max()) if sizes.size else ()
    return Summary(sizes.size, *map(float, measures))


def judge(error: Floats, tolerance: Any, noise: Any) -> tuple[Mask, Mask]:
    """The points that pass and those that fail. Any other is too close to call against a noisy reference."""
    return np.abs(error) + WIDTH * noise <= tolerance, ~(np.abs(error) - WIDTH * noise <= tolerance)


@dataclass(frozen=True)
class Comparison:
    """`error`, `noise` and `tolerance` are shares of `scale`."""

    points: Points
    value: Floats
    status: NDArray[np.int8]
    reference: Floats
    noise: Floats
    tolerance: Floats
    scale: Floats

    def __getitem__(self, rows: Any) -> "Comparison":
        return Comparison(*(line[rows] for line in vars(self).values()))

    def __add__(self, other: "Comparison") -> "Comparison":
        _, *pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Comparison(self.points + other.points, *map(np.concatenate, pairs))

    @property
    def by_model(self) -> Mask:
        """The rows that the model did not hand to its fallback."""
        return self.status != Status.FALLBACK

    @property
    def error(self) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.clip((self.value - self.reference) / self.scale, -1e100, 1e100)

    @property
    def size(self) -> Floats:
        """The error's size, whatever the row's status; 0 where either value is missing."""
        return np.nan_to_num(np.abs(self.error))

    @property
    def passes(self) -> Mask:
        return judge(self.error, self.tolerance, self.noise)[0]

    @property
    def fails(self) -> Mask:
        """Of the rows where both have a value."""
        return judge(self.error, self.tolerance, self.noise)[1] & ~np.isnan(self.error)

    @property
    def undecided(self) -> Mask:
        """The reference is too noisy to tell, or has no value."""
        return np.isfinite(self.value) & ~self.passes & ~self.fails

    def row(self, domain: Domain, position: int | np.intp) -> Row:
        one = self[[position]]
        found = {f"model_{domain.OUTPUT}": one.value, f"reference_{domain.OUTPUT}": one.reference, "error": one.error}
        return domain.row(self.points, position) | {name: line.item() for name, line in found.items()}

    def example(self, domain: Domain, among: Mask) -> Row:
        """The worst of some rows, with the status that the model gave it."""
        position = int(np.argmax(np.where(among, self.size, -1)))
        return self.row(domain, position) | {"status": status_name(self.status[position])}


def status_name(code: int) -> str:
    return _STATUS_NAMES.get(code, str(code))
