"""The domain of a user's function: named inputs, each real, a whole number or a choice."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.domain import SLACK, Choice, Domain, Fields, Mask, Points, Range, Row
from models.typed import plain_key, typed_number
from pricing.kernels.rows import Floats

MAX_INPUTS = 32
MAX_CHOICES = 64

Options = tuple[str | float | bool, ...]

LARGEST_WHOLE = 2**52  # a float still holds the halves between them
_NUMBER = r"[-+\u2212]?\s*[.,]?\d[\d\s.,]*(?:[eE][-+]?\d+)?\s*%?"
_RANGE_IN_WORDS = rf"[\[(]?\s*{_NUMBER}\s*(?:\.\.+|to|[-\u2013:;]|, )\s*{_NUMBER}\s*[\])]?"
_FORMS = "[lowest, highest], {whole = [1, 12]}, a list of choices, or one fixed value"


@dataclass(frozen=True)
class Box(Domain):
    """`ranges` holds the real and the whole inputs. The unit cube has one line for each of `inputs`."""

    whole: tuple[str, ...]
    choices: dict[str, Options]
    inputs: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return list(self.inputs)

    def levels(self, name: str) -> float:
        """How many values an input takes: 1 if it is fixed, and infinity if it is real."""
        if name in self.choices:
            return len(self.choices[name])
        low, high, _ = self.ranges[name]
        return high - low + 1 if name in self.whole or low == high else math.inf

    def stored(self) -> dict[str, Any]:
        return {name: self._stored(name) for name in self.inputs}

    def points(self, unit: Floats) -> Fields:
        """The cube's faces are the very ends. Each whole number or choice has an equal part of its line."""
        return {name: self._along(name, line) for name, line in zip(self.inputs, unit, strict=True)}

    def unit(self, fields: Fields) -> Floats:
        """The inverse of `points`: the middle of its part for a whole number or choice, and NaN for an unknown one."""
        return np.array([self._share(name, np.asarray(fields[name])) for name in self.inputs])

    def position(self, name: str, values: Any) -> NDArray[np.int64]:
        """Of each value among the input's choices, or -1."""
        values, found = np.asarray(values), np.full(np.shape(values), -1)
        for position, option in enumerate(self.choices[name]):
            found[values == option] = position
        return found

    def within(self, name: str, fields: Fields, slack: float = SLACK) -> Mask:
        if name in self.choices:
            return self.position(name, fields[name]) >= 0
        if name in self.whole:
            return super().within(name, fields, 0) & (np.floor(fields[name]) == fields[name])
        return super().within(name, fields, slack)

    def fields(self, unit: Floats) -> Fields:
        return self.points(unit)

    def shares(self, fields: Fields) -> Floats:
        return self.unit(fields).clip(0, 1)

    def at(self, unit: Floats, choose: Choice | None = None) -> Points:
        """As for any domain, the cube has a last line for the variant, of which a box has one."""
        return Points(self.points(unit[:-1]), np.zeros(unit.shape[1], np.int64))

    def row(self, points: Points, position: int | np.intp) -> Row:
        return {name: points.fields[name][position].item() for name in self.inputs}

    def _corners(self, count: int) -> Floats:
        """Each corner with each choice; or, if they outnumber a quarter of the Sobol points, that many at random."""
        sizes = [len(self.choices.get(name, ())) or int(min(self.levels(name), 2)) for name in self.inputs]
        levels, most = [*(np.linspace(0, 1, size) for size in sizes), np.array([0.5])], max(count // 4, 1)
        if math.prod(sizes) <= most:
            return np.array(list(itertools.product(*levels))).T
        rng = np.random.default_rng(0)
        return np.unique([rng.choice(level, most) for level in levels], axis=1)

    def _along(self, name: str, line: Floats) -> NDArray[Any]:
        if name not in self.choices and name not in self.whole:
            low, high, _ = self.ranges[name]
            return np.where(line == 1, high, (low + (high - low) * line).clip(low, high))
        step = (line * self.levels(name)).clip(0, self.levels(name) - 1).astype(np.int64)
        return np.array(self.choices[name])[step] if name in self.choices else int(self.ranges[name].low) + step

    def _share(self, name: str, values: NDArray[Any]) -> Floats:
        if name in self.choices:
            position = self.position(name, values)
            return np.where(position < 0, np.nan, (position + 0.5) / self.levels(name))
        low, high, _ = self.ranges[name]
        return (values - low + 0.5) / self.levels(name) if name in self.whole else (values - low) / (high - low or 1.0)

    def _stored(self, name: str) -> Any:
        if name in self.choices:
            return {"choice": list(self.choices[name])}
        low, high, _ = self.ranges[name]
        if name in self.whole:
            return int(low) if low == high else {"whole": [int(low), int(high)]}
        return low if low == high else [low, high]


def box_of(given: Mapping[str, Any] | Box) -> Box:
    """Each name has a pair of ends, a `range` or `{"whole": ends}`, a list of choices, or one fixed value.

    Two numbers are the ends of a real range, so a choice of two is `{"choice": [1, 4]}`.
    """
    if isinstance(given, Box):
        return given
    if not isinstance(given, Mapping) or not given:
        raise ValueError(f"the inputs must be a table that gives each name {_FORMS}")
    if len(given) > MAX_INPUTS:
        raise ValueError(f"there are {len(given)} inputs, and the limit is {MAX_INPUTS}")
    for name in given:
        if not (isinstance(name, str) and name.isidentifier()):
            raise ValueError(f"{name!r} cannot name an input: use letters, digits and _, as for a function's argument")
    forms = {name: _form(name, value) for name, value in given.items()}
    return Box(
        {name: _range(name, form, values) for name, (form, values) in forms.items() if form != "choice"},
        tuple(name for name, (form, _) in forms.items() if form == "whole"),
        {name: _options(name, values) for name, (form, values) in forms.items() if form == "choice"},
        tuple(given),
    )


def _form(name: str, value: Any) -> tuple[str, Sequence[Any]]:
    """One of "real", "whole" and "choice"; and the ends, the one fixed value, or the choices."""
    if isinstance(value, range):
        return ("whole", sorted({value[0], value[-1]})) if value and abs(value.step) == 1 else ("choice", value)
    if isinstance(value, Mapping):
        table = {plain_key(key): item for key, item in value.items()}
        if table.keys() == {"min", "max"} or table.keys() == {"low", "high"}:
            return "real", _listed(name, [table.get("min", table.get("low")), table.get("max", table.get("high"))])
        if len(table) != 1 or not table.keys() <= {"whole", "choice", "choices"}:
            raise ValueError(f"{name} must be {_FORMS}, but it has the keys {', '.join(map(repr, value)) or 'none'}")
        return "whole" if "whole" in table else "choice", _listed(name, *table.values())
    values = _listed(name, value)
    if any(
        isinstance(item, str) and re.fullmatch(_RANGE_IN_WORDS, item.strip()) for item in values[:1] if item is value
    ):
        raise ValueError(f"{name} {value!r} is text; write a range as [lowest, highest]")
    numeric = [bool(re.fullmatch(_NUMBER, v.strip())) if isinstance(v, str) else type(v) is not bool for v in values]
    if not any(numeric):
        return "choice", values
    if len(values) > 2:
        return "choice", [typed_number(name, v) if all(numeric) and isinstance(v, str) else v for v in values]
    return "whole" if len(values) == 1 and isinstance(values[0], int) else "real", values


def _listed(name: str, value: Any) -> list[Any]:
    plain = value.tolist() if hasattr(value, "tolist") else value
    items = plain if isinstance(plain, list | tuple) else [plain]
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    if not items or not all(isinstance(item, str | int | float) for item in items):
        raise ValueError(f"{name} must be {_FORMS}, but it is {value!r}")
    return items


def _range(name: str, form: str, values: Sequence[Any]) -> Range:
    ends = [typed_number(name, value) for value in values]
    low, high = ends[0], ends[-1]
    if len(ends) > 2 or low > high or not math.isfinite(high - low):
        raise ValueError(f"{name} must be [lowest, highest], but it is {list(values)}")
    if len(ends) == 2 and low == high:
        raise ValueError(f"the two ends of {name} are equal; to fix it, give the one number {values[0]!r}")
    if form == "whole" and any(end % 1 or abs(end) > LARGEST_WHOLE for end in ends):
        raise ValueError(f"{name} must have whole numbers of up to 15 digits for ends, but it has {list(values)}")
    return Range(low, high)


def _options(name: str, values: Sequence[Any]) -> Options:
    if not values or values[MAX_CHOICES:]:
        raise ValueError(f"{name} must have 1 to {MAX_CHOICES} choices")
    kinds = {str if isinstance(value, str) else bool if isinstance(value, bool) else float for value in values}
    if len(kinds) > 1:
        raise ValueError(f"the choices of {name} must be all words, all numbers, or true and false, not {list(values)}")
    if len(set(values)) < len(values):
        raise ValueError(f"{name} lists a choice twice: {list(values)}")
    if kinds == {float} and not all(isinstance(value, int) and abs(value) <= LARGEST_WHOLE for value in values):
        return tuple(typed_number(name, value) for value in values)
    return tuple(values)
