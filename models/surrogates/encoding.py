"""How a box's inputs become a network's. A folder stores the result, so the rule may change without harming it."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
import numpy as np

from models.box import Box
from models.domain import Fields
from pricing.kernels.rows import Floats

_WIDE = 3.0  # over a smaller ratio of ends, a logarithm is nearly a line, and one of the two is enough
_WIDEST = 1_000.0  # a logarithm is shifted to span no more, or it would spend itself on a sliver of the range


class Feature(msgspec.Struct, frozen=True):
    """`(f(x) - centre) * slope`, where f is x itself, ln(x + shift), or whether x is the choice numbered `shift`."""

    input: str
    form: Literal["linear", "log", "choice"]
    shift: float
    centre: float
    slope: float


def features_of(box: Box) -> list[Feature]:
    """Each spans -1 to 1. Logarithms turn the products that prices are made of, such as vol^2 x expiry, into sums."""
    return [feature for name in box.inputs if box.levels(name) > 1 for feature in _features(box, name)]


def _features(box: Box, name: str) -> Iterator[Feature]:
    if name in box.choices:
        count = len(box.choices[name])
        yield from (Feature(name, "choice", position, 0.5, 2.0) for position in range(1 if count == 2 else count))
        return
    low, high, _ = box.ranges[name]
    if low <= 0 or high > _WIDE * low:
        yield Feature(name, "linear", 0.0, low / 2 + high / 2, 2 / (high - low))
    if low > 0:
        shift = max((high - _WIDEST * low) / (_WIDEST - 1), 0.0)
        ends = np.log([low + shift, high + shift]).tolist()
        yield Feature(name, "log", shift, sum(ends) / 2, 2 / (ends[1] - ends[0]))


def encode(box: Box, features: Sequence[Feature], fields: Fields) -> Floats:
    """A line for each feature, of rows inside the box."""
    lines = []
    for feature in features:
        x = fields[feature.input]
        if feature.form == "choice":
            x = box.position(feature.input, x) == feature.shift
        lines.append(((np.log(x + feature.shift) if feature.form == "log" else x) - feature.centre) * feature.slope)
    return np.array(lines)
