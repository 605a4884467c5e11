"""Where a model's errors lie: their size along each input."""

from typing import Any

import msgspec
import numpy as np

from models.box import Box
from models.domain import Fields
from pricing.kernels.rows import Floats

_STRETCHES = 12


class Stretch(msgspec.Struct):
    """Part of one input's range, or one of its choices, for which `low` and `high` are the same."""

    low: str | float | bool
    high: str | float | bool
    rows: int
    rmse: float | None
    worst: float | None


ByInput = dict[str, list[Stretch]]


def errors_by_input(box: Box, fields: Fields, errors: Floats) -> ByInput:
    """`errors` are of one output. It leaves out the rows with no finite error, and the inputs that are fixed."""
    known = np.isfinite(errors)
    sizes, found = np.abs(errors[known]).clip(max=1e100), {}
    for name in box.inputs:
        ends, place = _stretches(box, name, np.asarray(fields[name])[known])
        if len(ends) > 1:
            found[name] = [_measured(*pair, sizes[place == position]) for position, pair in enumerate(ends)]
    return found


def _stretches(box: Box, name: str, values: Floats) -> tuple[list[tuple[str | float, str | float]], Any]:
    """The ends of each, and the one that each value lies in."""
    if name in box.choices:
        choices = box.choices[name]
        return [(one, one) for one in choices], np.argmax([values == one for one in choices], axis=0)
    low, high, _ = box.ranges[name]
    is_whole = name in box.whole
    edges = np.linspace(low, high + is_whole, _STRETCHES + 1)
    edges = np.unique(np.ceil(edges) if is_whole else edges)
    ends = zip(edges[:-1].tolist(), (edges[1:] - is_whole).tolist(), strict=True)
    return list(ends), np.digitize(values, edges[1:-1])


def _measured(low: str | float, high: str | float, sizes: Floats) -> Stretch:
    if not sizes.size:
        return Stretch(low, high, 0, None, None)
    return Stretch(low, high, sizes.size, float(np.sqrt(np.mean(sizes**2))), float(sizes.max()))
