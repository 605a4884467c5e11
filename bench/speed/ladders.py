"""Finds the cheapest setting of a library that is accurate enough."""

import functools
import itertools
import math
import time
import timeit
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

Call = Callable[[], Any]

_NOISE = 1.5  # by which one call may be slower than it should


class Rung(NamedTuple):
    setting: str
    prepare: Callable[[Any], Call]  # from the rows; a slow library's call answers only the first rows


Ladder = Iterable[Rung]  # one method, at rising cost


def by_work(setting: str, job: Callable[..., Call], steps: Iterable[int], paths: Iterable[int]) -> Ladder:
    """A simulation at every size, in the order of steps x paths. `setting` has a place for each of the two."""
    sizes = [{"steps": n, "paths": m} for n, m in sorted(itertools.product(steps, paths), key=math.prod)]
    return [Rung(setting.format(**size), functools.partial(job, **size)) for size in sizes]


def cheapest(ladders: Iterable[Ladder], rows: Any, error: Callable[[Any], float], goal: float) -> Rung:
    """The quickest of each ladder's first rung within the goal; or the most accurate of all, if there is none.

    A ladder is left once two rungs in a row are slower than the best so far; one alone may have been warming up.
    """
    scores, best = {}, math.inf
    for ladder in ladders:
        last = 0.0
        for rung in ladder:
            call, started = rung.prepare(rows), time.perf_counter()
            answer, seconds = call(), time.perf_counter() - started
            if (missed_by := error(answer)) <= goal:
                scores[rung] = (0.0, min(timeit.repeat(call, number=1, repeat=2)))
                best = min(best, scores[rung][1])
                break
            scores[rung] = (math.inf if math.isnan(missed_by) else missed_by, 0.0)
            if min(last, seconds) > _NOISE * best:
                break
            last = seconds
    return min(scores, key=scores.__getitem__)
