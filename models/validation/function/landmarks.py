"""Points where people trade, and where random points never land: ends, zeros, round numbers, tenors and ties."""

import itertools

import numpy as np

from models.box import Box
from models.domain import Fields, Mask, Points
from models.validation.function.evidence import points_of
from models.validation.round_numbers import DAYS, DAYS_IN_A_YEAR, MONTHS, to_digits
from pricing.kernels.rows import Floats

_TENORS = np.concatenate([DAYS / 365, MONTHS / 12, [15, 20, 25, 30, 40, 50]])
_OTHER_TENORS = np.concatenate([np.outer(DAYS, 1 / DAYS_IN_A_YEAR).ravel(), np.arange(1, 53) / 52])
_COUNTS = np.array([0, 1, 2, 3, 4, 6, 10, 12, 24, 26, 36, 50, 52, 60, 100, 120, 250, 252, 256, 360, 365, 1_000])
_ROWS_WHOLLY_ROUND = 0.3  # as real trades are; in the rest, some inputs stay random
_ROWS_AT_ENDS = 0.1
_ROWS_TIED = 0.4


def landmarks(box: Box, count: int, rng: np.random.Generator) -> Points:
    """Random points, in which each input may move to one of its special values, or to another input's value."""
    unit = rng.random((len(box.inputs), count))
    fields = box.points(unit)
    chance = rng.uniform(0.1, 1, count) + (rng.random(count) < _ROWS_WHOLLY_ROUND)
    at_ends = rng.random(count) < _ROWS_AT_ENDS
    for name, (low, high, _) in box.ranges.items():
        value = fields[name]
        options = (_whole_values if name in box.whole else _real_values)(value, low, high, rng)
        special = np.array(np.broadcast_arrays(*options))[rng.integers(len(options), size=count), np.arange(count)]
        special = np.where(at_ends, rng.choice([low, high], count), special)
        moves = (rng.random(count) < chance + 0.7 * at_ends) & box.within(name, {name: special}, 0)
        fields[name] = np.where(moves, special, value).astype(value.dtype)
    _tie(box, fields, ~at_ends & (rng.random(count) < _ROWS_TIED), rng)
    return points_of(fields)


def _any_of(values: Floats, low: float, high: float, otherwise: Floats, rng: np.random.Generator) -> Floats:
    inside = values[(low <= values) & (values <= high)]
    return rng.choice(inside, len(otherwise)) if inside.size else otherwise


def _small(value: Floats, low: float, high: float, rng: np.random.Generator) -> Floats:
    """Even in the logarithm of the distance from zero or the end nearest to it, where even sampling is sparse."""
    nearest = np.clip(0, low, high)
    return nearest + (value - nearest) * 10 ** rng.uniform(-5, 0, len(value))


def _real_values(value: Floats, low: float, high: float, rng: np.random.Generator) -> list[Floats]:
    """Each line is as likely as any other."""
    digits = [to_digits(value, count) for count in (1, 2, 2, 3)]
    fives = to_digits(to_digits(2 * value, 2) / 2, 4)
    lists = (np.array([low, high]), np.array([0.0, 1.0, 100.0]), _TENORS, _OTHER_TENORS)
    listed = [_any_of(values, low, high, digits[0], rng) for values in lists]
    steps = to_digits(low + (high - low) * rng.choice([0.25, 0.5, 0.5, 0.75], len(value)), 12)
    return [*digits, fives, *listed, steps, to_digits(_small(value, low, high, rng), 1)]


def _whole_values(value: Floats, low: float, high: float, rng: np.random.Generator) -> list[Floats]:
    ends, usual = (_any_of(values, low, high, value, rng) for values in (np.array([low, high]), _COUNTS))
    return [ends, usual, usual, to_digits(value.astype(float), 1), _small(value, low, high, rng).round()]


def _tie(box: Box, fields: Fields, among: Mask, rng: np.random.Generator) -> None:
    """Gives one input the value of another, as at the money or at equal rates; and in some rows a third, or all."""
    numbers = [*box.ranges, *(name for name, options in box.choices.items() if not isinstance(options[0], str | bool))]
    pairs = [
        (source, name)
        for source, name in itertools.product(numbers, box.ranges)
        if source != name and box.levels(name) > 1 and box.within(name, {name: fields[source]}, 0).any()
    ]
    if not pairs:
        return
    chosen, others = rng.integers(len(pairs), size=len(among)), rng.choice([0, 0, 0.3, 1], len(among))
    sources = np.array([numbers.index(source) for source, _ in pairs])[chosen]
    for position, (source, name) in enumerate(pairs):
        rows = np.flatnonzero(among & (sources == numbers.index(source)))
        rows = rows[(chosen[rows] == position) | (rng.random(len(rows)) < others[rows])]
        rows = rows[box.within(name, {name: fields[source][rows]}, 0)]
        fields[name][rows] = fields[source][rows]
