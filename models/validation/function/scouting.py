"""Picks the points that are worth the reference's time, by asking the model alone.

A spike, a jump or a wrong value at one exact point stands out against its neighbours, whatever the truth is. So does a
true kink or barrier, which is why these points are only suspects.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.box import Box
from models.domain import Mask, Points
from models.validation.function.evidence import points_of
from models.validation.function.landmarks import landmarks
from pricing.kernels.rows import Floats

Ask = Callable[[Points], Floats]  # the model's values, as multiples of their tolerances

_ORDER = 6  # of the differences, in which a smooth function all but vanishes
_PATH_POINTS = 70
_TIMES = np.linspace(0, 1, _PATH_POINTS)
_STRETCHES = 4  # of a path, each of which may hold a suspect
_ZOOMS = 8
_ROUGH, _FAINT = 0.25, 1e-3  # of the tolerance
_NUDGE = 3e-4  # of a range


@dataclass(frozen=True)
class _Paths:
    """Straight ones cross the middle of the cube. Bent ones linger near its faces, and turn back smoothly there."""

    start: Floats
    slope: Floats
    is_bent: Mask

    def __getitem__(self, which: Any) -> "_Paths":
        return _Paths(self.start[:, which], self.slope[:, which], self.is_bent[:, which])

    def at(self, box: Box, times: Floats) -> Points:
        """`times` has a line for each path, from 0 to 1."""
        unit = self.start[..., None] + self.slope[..., None] * times
        unit[self.is_bent] = (1 - np.cos(np.pi * unit[self.is_bent])) / 2
        return points_of(box.points(unit.reshape(len(unit), -1)))


def rough_places(box: Box, ask: Ask, effort: int, most: int, rng: np.random.Generator) -> Points:
    """Walks paths of about `effort` points in all, for jumps, spikes and bumps."""
    count, is_real = max(effort // _PATH_POINTS, 1), _real(box)
    start, end = rng.random((2, len(box.inputs), count))
    usual = box.unit(landmarks(box, count, rng).fields)  # for the whole inputs, which a path holds still
    start = np.where(~is_real & (rng.random(count) < 0.5), usual, start)
    is_bent = is_real & (np.arange(count) % 2 == 0)
    paths = _Paths(start, is_real * np.where(is_bent, 2 * end - 1, end - start), is_bent)
    values = ask(paths.at(box, _TIMES[None]))
    sharp = _zoomed_in(box, ask, paths, values, most // 2)
    # A smooth bump of a few steps' width barely shows, but at a high order the function around it shows far less.
    place, score, _ = _peaks(values, count, 2 * _ORDER)
    chosen = _of_each_sort(np.where(score < _ROUGH, score, 0), most - len(sharp), least=_FAINT)
    return sharp + paths[chosen // _STRETCHES].at(box, place[chosen, None])


def _peaks(values: Floats, paths: int, order: int) -> tuple[Floats, Floats, Floats]:
    """For each stretch of each path: the time at which it is roughest, how rough, and its usual roughness."""
    width = (_PATH_POINTS - order) // _STRETCHES
    rough = _roughness(values, paths, order)[:, : width * _STRETCHES].reshape(paths, _STRETCHES, width)
    place = _TIMES[rough.argmax(axis=2) + width * np.arange(_STRETCHES) + order // 2]
    return place.ravel(), rough.max(axis=2).ravel(), np.median(rough, axis=2).ravel()


def _zoomed_in(box: Box, ask: Ask, paths: _Paths, values: Floats, most: int) -> Points:
    """What is smooth fades at each zoom, while a jump keeps its height. Both sides of it are suspects."""
    count = paths.start.shape[1]
    centre, score, usual = _peaks(values, count, _ORDER)
    standing_out = np.where(score > _ROUGH, score / (usual + _ROUGH / 8), 0)
    kept = np.argsort(-standing_out)[: min(np.count_nonzero(standing_out), count)]
    paths, centre, score = paths[kept // _STRETCHES], centre[kept], score[kept]
    depth, live, offsets = np.zeros(len(kept)), np.arange(len(kept)), np.arange(-_ORDER, _ORDER + 1)
    for zoom in range(1, _ZOOMS + 1):
        if not live.size:
            break
        step = _TIMES[1] / 2**zoom
        rough = _roughness(ask(paths[live].at(box, centre[live, None] + step * offsets)), len(live), _ORDER)
        live, rough = live[rough.max(axis=1) > _ROUGH], rough[rough.max(axis=1) > _ROUGH]
        centre[live] += step * (rough.argmax(axis=1) - _ORDER // 2)
        score[live], depth[live] = rough.max(axis=1), zoom
    chosen = _of_each_sort(score, most // 3, depth)
    return paths[chosen].at(box, centre[chosen, None] + (_TIMES[1] / 2 ** depth[chosen, None]) * [-1, 0, 1])


def odd_landmarks(box: Box, ask: Ask, effort: int, most: int, rng: np.random.Generator) -> Points:
    """The landmarks whose value does not follow from three points just beside them."""
    marks = landmarks(box, effort // 4, rng)
    unit = box.unit(marks.fields)
    step = _real(box) * _NUDGE * rng.uniform(0.3, 1, unit.shape) * rng.choice([-1, 1], unit.shape)
    step = np.where(np.abs(unit + 3 * step - 0.5) > 0.5, -step, step)
    values = [ask(marks), *(ask(points_of(box.points(unit + count * step))) for count in (1, 2, 3))]
    score = _roughness(np.stack(values, axis=-1), len(marks), 3).ravel()
    return marks[_of_each_sort(score, most)]


def odd_whole_numbers(box: Box, name: str, ask: Ask, effort: int, most: int, rng: np.random.Generator) -> Points:
    """Counts along a whole input, from end to end and around landmarks, for values that do not follow."""
    low, high, _ = box.ranges[name]

    def odd_ones(starts: Points, first: Any, length: int) -> Points:
        runs = starts[np.arange(len(starts)).repeat(length)]
        runs.fields[name] = (first.clip(low, high - length + 1).astype(np.int64)[:, None] + np.arange(length)).ravel()
        rough = _roughness(ask(runs), len(starts), _ORDER)
        chosen = _of_each_sort(rough.max(axis=1), most // 2)
        return runs[chosen * length + rough.argmax(axis=1)[chosen] + _ORDER // 2]

    length = int(min(box.levels(name), _PATH_POINTS))
    spread = points_of(box.points(rng.random((len(box.inputs), effort // 2 // length + 1))))
    marks = landmarks(box, effort // 2 // (_ORDER + 1) + 1, rng)
    every = odd_ones(spread, np.linspace(low, high - length + 1, len(spread)), length)
    return every + odd_ones(marks, marks.fields[name] - _ORDER // 2, _ORDER + 1)


def countable(box: Box) -> list[str]:
    """The whole inputs with too many values for the reference to be sure of meeting each in many places."""
    return [name for name in box.whole if box.levels(name) > 4 * _ORDER]


def _real(box: Box) -> Mask:
    return np.array([[math.isinf(box.levels(name))] for name in box.inputs])


def _roughness(values: Floats, paths: int, order: int) -> Floats:
    """A line for each path. It is about the height of a jump, in whichever output it is largest."""
    differences = np.diff(values.reshape(len(values), paths, -1), order) / math.comb(order - 1, order // 2)
    return np.nan_to_num(np.abs(differences)).max(axis=0)


def _of_each_sort(score: Floats, most: int, depth: Any = 0, least: float = _ROUGH) -> Any:
    """Takes turns among rough places of each height and sharpness, so that one true kink cannot use up the budget."""
    order = np.argsort(-score)[: np.count_nonzero(score > least)]
    sorts = (np.floor(np.log2(score.clip(least))) * (_ZOOMS + 1) + depth)[order]
    turn = np.zeros(len(order))
    for sort in np.unique(sorts):
        members = np.flatnonzero(sorts == sort)
        turn[members] = np.random.default_rng(0).permutation(len(members))
    return order[np.argsort(turn, kind="stable")[:most]]
