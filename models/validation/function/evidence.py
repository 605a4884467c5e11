"""A model's values beside the reference's, and what each pair shows."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from models.domain import Fields, Mask, Points, Row
from models.validation.comparison import WIDTH, Comparison
from models.validation.function.record import Case
from pricing.kernels.rows import Floats

FALSE_ALARMS = 1e-3  # the chance that noise alone fails a right model, over a whole run
# A stated standard error is itself an estimate, of a mean that may be skewed. Student's tails allow for both.
_DEGREES_OF_A_DRAW = 30


def points_of(given: Fields) -> Points:
    return Points(given, np.zeros(len(next(iter(given.values()))), np.int64))


def row_at(points: Points, position: int | np.intp) -> Row:
    values = {name: line[[position]].tolist()[0] for name, line in points.fields.items()}
    return {name: str(value) if isinstance(value, bool) else value for name, value in values.items()}


def beyond_chance(comparisons: int, draws: Any) -> Floats:
    """The number of standard errors that none of so many comparisons should reach."""
    distinct, place = np.unique(draws, return_inverse=True)
    return -stdtrit(_DEGREES_OF_A_DRAW * distinct, FALSE_ALARMS / 4 / max(comparisons, 1))[place]


@dataclass(frozen=True)
class Evidence:
    """Values have a line for each output, and are NaN where there is none. The last axis is always the rows."""

    points: Points
    model: Floats
    reference: Floats
    noise: Floats  # the standard error of `reference`
    tolerance: Floats
    draws: NDArray[np.int64]  # how many of the reference's answers are averaged
    fault: NDArray[Any]  # why the reference has no value, or ""

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Any) -> "Evidence":
        return Evidence(self.points[rows], *(line[..., rows] for line in self._lines()))

    def __add__(self, other: "Evidence") -> "Evidence":
        pairs = zip(self._lines(), other._lines(), strict=True)
        return Evidence(self.points + other.points, *(np.concatenate(pair, axis=-1) for pair in pairs))

    def _lines(self) -> list[Any]:
        return [getattr(self, field.name) for field in fields(self)[1:]]

    @property
    def error(self) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip(self.model - self.reference, -1e100, 1e100)

    @property
    def size(self) -> Floats:
        """0 where either value is missing."""
        return np.nan_to_num(np.abs(self.error))

    @property
    def share(self) -> Floats:
        """Of its tolerance, for each row's worst output."""
        return (self.size / self.tolerance).max(axis=0)

    @property
    def has_reference(self) -> Mask:
        return self.fault == ""

    @property
    def has_model(self) -> Mask:
        return np.asarray(np.isfinite(self.model).all(axis=0))

    @property
    def has_both(self) -> Mask:
        return self.has_reference & self.has_model

    @property
    def passes(self) -> Mask:
        """Every row must pass, so their number gives a wrong model no further chances."""
        return self.has_both & (self.size + WIDTH * self.noise <= self.tolerance).all(axis=0)

    @property
    def failing(self) -> Mask:
        """By output. One row is enough to fail, so each must be beyond what chance would do to any of them."""
        margin = beyond_chance(self.model.size, self.draws) * self.noise
        return self.size - margin > self.tolerance

    @property
    def fails(self) -> Mask:
        return np.asarray(self.failing.any(axis=0))

    def for_search(self) -> Comparison:
        """One error a row, as a share of its tolerance, less the noise that a search would otherwise climb."""
        sure = (np.maximum(self.size - 2 * self.noise, 0) / self.tolerance).max(axis=0)
        zeros = np.zeros(len(self))
        return Comparison(self.points, sure, zeros.astype(np.int8), zeros, zeros, zeros + 1, zeros + 1)

    def case(self, outputs: tuple[str, ...], position: int | np.intp, output: int | None = None) -> Case:
        """By default, of the row's worst output."""
        one = self[[position]]
        line = (
            int(np.argmax(np.where(np.isnan(one.model), np.inf, one.size / one.tolerance)))
            if output is None
            else output
        )
        model, reference, error = (
            None if math.isnan(value := values[line].item()) else value
            for values in (one.model, one.reference, one.error)
        )
        return Case(row_at(self.points, position), outputs[line], model, reference, one.noise[line].item(), error)

    def example(self, outputs: tuple[str, ...], among: Mask) -> Row:
        return self.case(outputs, np.argmax(np.where(among, self.share, -1))).row()
