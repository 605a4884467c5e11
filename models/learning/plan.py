"""How large the networks are, and how labels and steps are shared among the stages of their training."""

import itertools
from typing import NamedTuple

from models.architecture import Architecture
from models.recipes import MAX_FULL_BATCH

MEMBERS = 4
FEWEST_SAMPLES = 64
MOST_SAMPLES = MAX_FULL_BATCH
WHOLE_BAG = 32_768  # with more labels than this, the members share them out

_LABELS_PER_WEIGHT = 3.3
_MOST_WEIGHTS = 1_500  # a step costs their square
_DEPTH = 5
_NARROWEST = 8
_SHARES = (0.25, 0.44, 0.63, 0.82, 1.0)
_STEPS = (50, 40, 40, 40, 50)
_FULL_EFFORT = 8_192  # labels; each doubling beyond is one more stage, of fewer steps
_FEWEST_STEPS = 3
_MOST_HELD_OUT = 50_000


class Stage(NamedTuple):
    labels: int  # in all, by its start
    steps: int


def held_out(samples: int) -> int:
    return min(max(samples // 16, min(samples // 4, 64)), _MOST_HELD_OUT)


def held_out_of_table(rows: int) -> int:
    """More, since they cannot be aimed at the errors."""
    return min(max(rows // 8, held_out(rows)), _MOST_HELD_OUT)


def stages(labels: int) -> list[Stage]:
    first = min(labels, _FULL_EFFORT)
    found = [Stage(round(share * first), steps) for share, steps in zip(_SHARES, _STEPS, strict=True)]
    while found[-1].labels < labels:
        more = min(2 * found[-1].labels, labels)
        found.append(
            Stage(more, max(_STEPS[-1] * _FULL_EFFORT // max(min(more, WHOLE_BAG), more // MEMBERS), _FEWEST_STEPS))
        )
    return found


def architecture(features: int, labels: int) -> Architecture:
    """For as many weights, deep and narrow beats wide, down to a width of about eight."""
    weights = min(labels / _LABELS_PER_WEIGHT, _MOST_WEIGHTS)

    def widest(depth: int) -> Architecture:
        shapes = (Architecture(features, (w,) * depth, "squareplus", "linear", "float64") for w in itertools.count(4))
        return next(shape for shape in shapes if sum(shape.sizes) >= 0.95 * weights)

    return next((shape for shape in map(widest, range(_DEPTH, 2, -1)) if shape.hidden[0] >= _NARROWEST), widest(2))
