"""Allows for a reference that simulates: measures its noise, asks again where it matters, and pools what is left."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from models.box import Box
from models.domain import Mask, Points
from models.validation.comparison import WIDTH
from models.validation.findings import Finding
from models.validation.function.evidence import Evidence, beyond_chance, points_of
from models.validation.function.record import Noise
from models.validation.round_numbers import to_digits
from pricing.kernels.rows import Floats

Compare = Callable[[Points], Evidence]

_REPEATS = 4
_UNDERSTATED = 3  # times the stated error
_LEAST_SHARE = 1 / 3  # of the larger standard errors
_ROUNDS = 8
_LEAST_COPIES, _MOST_COPIES = 8, 32
_NUDGE = 1e-13
_WIDTH_OF_MANY = 4.5  # standard errors: the most that thousands of right values usually show


def measure_noise(box: Box, found: Evidence, compare: Compare, rows: int, rng: np.random.Generator) -> Noise | None:
    """Asks some rows again, in other orders, using up to `rows` of the budget. None if the reference is exact."""
    found = found[found.has_reference]
    half = max(rows // 3 // _REPEATS // 2, 1)
    first = found[np.union1d(np.argsort(-found.share)[:half], np.arange(len(found))[:half])]
    orders = [rng.permutation(len(first)) for _ in range(_REPEATS)]
    repeats = [(compare(first.points[order]), np.argsort(order)) for order in orders]
    answers = [first, *(again[back] if len(again) == len(first) else first for again, back in repeats)]
    gaps = np.nan_to_num([answer.reference - first.reference for answer in answers]).clip(-1e100, 1e100)
    seen, stated = gaps.std(axis=0, ddof=1), np.max([answer.noise for answer in answers], axis=0)
    is_rounding = seen <= 1e-13 * np.abs(found.reference).max(axis=1, keepdims=True)
    unstated = np.where(is_rounding | (seen <= _UNDERSTATED * stated), 0, seen).max(axis=1)
    if not (found.noise.any() or unstated.any()):
        return None
    noise = Noise(unstated.tolist(), is_fresh=not is_rounding.all())
    copies = (rows - _REPEATS * len(first)) // 2
    noise.shared_by = _shared_draws(box, allowing_for(noise, found), compare, copies) if copies >= _LEAST_COPIES else 1
    return noise


def _shared_draws(box: Box, found: Evidence, compare: Compare, copies: int) -> int | None:
    """Near copies of a row all differ if each has its own noise. They do not under a seed, or if they share paths."""
    relative = found.noise / found.tolerance
    row = np.argmax(relative.max(axis=0))
    unit = box.unit(found.points[[row]].fields)
    inwards = np.where(unit < 0.5, _NUDGE, -_NUDGE)
    nudged = [unit + inwards * (call * copies + np.arange(1, copies + 1)) for call in range(2)]
    values = np.hstack([compare(points_of(box.points(lines))).reference for lines in nudged])
    is_apart = np.diff(np.sort(values), axis=1) > 1e-4 * found.noise[:, [row]]
    distinct = 1 + int(is_apart[relative[:, row] > 0].sum(axis=1).min())
    return None if distinct > 0.9 * values.shape[1] else max(distinct // 2, 1)


def allowing_for(noise: Noise | None, found: Evidence) -> Evidence:
    """Where few paths paid or none, the stated error is too small or 0, so no row counts as far quieter than most."""
    if noise is None:
        return found
    return dataclasses.replace(found, noise=np.maximum(found.noise, _least(noise, found)))


def _least(noise: Noise, found: Evidence) -> Floats:
    larger = [np.quantile(line[line > 0], 0.9) if line.any() else 0.0 for line in found.noise]
    return np.maximum(_LEAST_SHARE * np.array(larger), noise.unstated)[:, None]


def settled(noise: Noise, stated: Evidence, compare: Compare, budget: int) -> Evidence:
    """Averages fresh answers into the rows that do not pass, the most suspect first."""
    least, found = _least(noise, stated), allowing_for(noise, stated[np.arange(len(stated))])
    draws: dict[int, dict[bytes, tuple[Floats, Floats]]] = {}
    for rounds_left in range(_ROUNDS * noise.is_fresh, 0, -1):
        doubtful, allowed = np.flatnonzero(found.has_both & ~found.passes), budget // rounds_left
        if not doubtful.size or (found.fails & (found.draws > _REPEATS)).any():
            break
        excess = ((found.size - found.tolerance) / (found.noise + 1e-9 * found.tolerance)).max(axis=0)[doubtful]
        copies = int(np.clip(allowed // len(doubtful), 2, _MOST_COPIES))
        rows = np.tile(doubtful[np.argsort(-excess)[: allowed // copies]], copies)
        if not rows.size:
            continue
        again, budget = compare(found.points[rows]), budget - len(rows)
        rows = rows[: len(again)]
        for answers in (stated[rows], again):
            for row, value, error, fault in zip(rows, answers.reference.T, answers.noise.T, answers.fault, strict=True):
                if not fault:  # the same answer twice is one draw
                    draws.setdefault(row, {})[value.tobytes()] = value, np.maximum(error, least[:, 0])
        for row in set(rows):
            values, errors = np.array(list(draws[row].values())).transpose(1, 0, 2)
            variance = np.maximum(np.mean(errors**2, axis=0), values.var(axis=0))
            found.reference[:, row], found.noise[:, row] = values.mean(axis=0), np.sqrt(variance / len(values))
            found.draws[row] = len(values)
    return found


def pooled_biases(box: Box, outputs: tuple[str, ...], sampled: Evidence, noise: Noise) -> Iterator[Finding]:
    """A mean error beyond the tolerance proves that some error is. `sampled` must not be chosen by its errors."""
    found = allowing_for(noise, sampled[sampled.has_both])
    for name, error, errors, model, tolerance in zip(
        outputs, found.error, found.noise, found.model, found.tolerance, strict=True
    ):
        groups = {where: rows for where, rows in _groups(box, found.points, model) if rows.any()}
        shown = []
        for where, rows in groups.items():
            draws = min(rows.sum(), noise.shared_by or math.inf)
            mean, spread = error[rows].mean(), np.sqrt(np.mean(errors[rows] ** 2) / draws)
            if (excess := abs(mean) - tolerance[0]) > beyond_chance(len(groups) * len(outputs), draws) * spread:
                words = f"has a mean error in {name} of {mean:.1e} ± {spread:.0e} over {rows.sum():,} points {where}"
                shown.append((excess / (spread + 1e-9 * tolerance[0]), words))
        if shown:
            yield Finding(f"{max(shown)[1]}, which is beyond {tolerance[0]:g}")


def _groups(box: Box, points: Points, value: Floats) -> Iterator[tuple[str, Mask]]:
    yield "of the whole domain", np.ones(len(points), bool)
    for name, options in box.choices.items():
        yield from ((f"where {name} is {option}", points.fields[name] == option) for option in options)
    lines = {name: points.fields[name] for name in box.ranges if box.levels(name) > 1} | {"its value": value}
    for name, line in lines.items():
        for parts in (2, 4, 16) if len(line) else ():
            edges = np.quantile(line, np.linspace(0, 1, parts + 1), method="nearest")
            for low, high in itertools.pairwise(edges):
                yield f"where {name} is {low:.4g} to {high:.4g}", (low <= line) & (line <= high)


def too_noisy(outputs: tuple[str, ...], found: Evidence) -> Iterator[Finding]:
    """Says what would settle it."""
    doubtful = found.has_both & ~found.passes & ~found.fails
    for name, size, noise, tolerance in zip(outputs, found.size, found.noise, found.tolerance, strict=True):
        if (rows := doubtful & (size + WIDTH * noise > tolerance)).any():
            single = (noise * np.sqrt(found.draws))[rows].max()
            wider = to_digits(np.array(1.1 * max((size + WIDTH * noise).max(), (WIDTH + _WIDTH_OF_MANY) * single)), 2)
            paths = to_digits(np.array(max(((WIDTH + _WIDTH_OF_MANY) * single / tolerance[0]) ** 2, 4)), 2)
            yield Finding(
                f"cannot be judged in {name} at {rows.sum():,} points, where the reference's standard error of up to "
                f"{single:.1e} is too large for a tolerance of {tolerance[0]:g}. A tolerance of {wider:g} would settle "
                f"it, and so should {paths:,.0f} times as many paths",
                found.example(outputs, rows),
            )
