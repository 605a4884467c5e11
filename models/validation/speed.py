"""A rough speed for a report. It decides nothing, and `bench timing` is the careful one."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from models.domain import Points
from models.validation.examiner import Examiner
from models.validation.pricers import Candidate
from models.validation.products import Product
from models.validation.report import Speed
from pricing import Market

_MOST_ROWS = 10_000
_MOST_ROUNDS = 3
_ENOUGH_SECONDS = 0.1


def rows_to_time(product: Product) -> int:
    """A small share of what the run asks of the reference."""
    return min(product.points // 16, _MOST_ROWS)


def seconds_to_price(who: Candidate, books: Callable[[], Iterable[tuple[Any, Market]]]) -> float:
    """The best of a few rounds, for a pricer that is warm. Each gets new books, since a model may write to them."""
    rounds: list[float] = []
    while len(rounds) < _MOST_ROUNDS and sum(rounds) < _ENOUGH_SECONDS:
        built, started = list(books()), time.perf_counter()
        for trade, market in built:
            who.call("price", trade, market)
        rounds.append(time.perf_counter() - started)
    return min(rounds)


def speed_on(examiner: Examiner, points: Points) -> Speed:
    few = points[: rows_to_time(examiner.scope.product)]

    def seconds(who: Candidate) -> float:
        return seconds_to_price(who, lambda: (book[1:] for book in examiner.batches(few, not who.is_foreign)))

    return Speed(len(few), seconds(examiner.model), seconds(examiner.reference))
