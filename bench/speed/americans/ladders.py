"""Finds the cheapest setting of a library that is accurate enough."""

import math
import timeit
from collections.abc import Callable, Iterable
from typing import NamedTuple

from bench.speed.americans.jobs import Call
from bench.speed.americans.rows import Vanillas
from pricing.kernels.rows import Floats


class Rung(NamedTuple):
    setting: str
    prepare: Callable[[Vanillas], Call]  # a slow library's call answers only the first rows


Ladder = Iterable[Rung]  # one method, at rising cost


def cheapest(ladders: Iterable[Ladder], rows: Vanillas, error: Callable[[Floats], float], goal: float) -> Rung:
    """The quickest of each ladder's first rung within the goal; or the most accurate of all, if there is none."""
    scores = {}
    for ladder in ladders:
        for rung in ladder:
            call = rung.prepare(rows)
            if (missed_by := error(call())) <= goal:
                scores[rung] = (0.0, min(timeit.repeat(call, number=1, repeat=2)))
                break
            scores[rung] = (math.inf if math.isnan(missed_by) else missed_by, 0.0)
    return min(scores, key=scores.__getitem__)
