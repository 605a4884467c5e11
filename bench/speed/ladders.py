"""Finds the cheapest setting of a library that is accurate enough."""

import math
import timeit
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

Call = Callable[[], Any]


class Rung(NamedTuple):
    setting: str
    prepare: Callable[[Any], Call]  # from the rows; a slow library's call answers only the first rows


Ladder = Iterable[Rung]  # one method, at rising cost


def cheapest(ladders: Iterable[Ladder], rows: Any, error: Callable[[Any], float], goal: float) -> Rung:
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
