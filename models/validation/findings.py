"""The grounds of a verdict, each with a row that shows it."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from models.domain import Domain, Row
from models.validation.comparison import Comparison
from models.validation.verdict import FAIL, INCONCLUSIVE, PASS


class Finding(NamedTuple):
    reason: str  # it completes "The model ..."
    example: Row | None = None


class Verdict(msgspec.Struct):
    verdict: str
    reasons: list[str]
    examples: list[Row | None] | None = None  # one for each reason; reports of version 1 have none


def verdict_of(failures: Iterable[Finding], doubts: Iterable[Finding], merits: Iterable[Finding]) -> Verdict:
    grounds = ((FAIL, list(failures)), (INCONCLUSIVE, list(doubts)), (PASS, list(merits)))
    verdict, findings = next(ground for ground in grounds if ground[1])
    return Verdict(verdict, [found.reason for found in findings], [found.example for found in findings])


def beyond_tolerance(domain: Domain, found: Comparison, tolerance: float) -> Iterator[Finding]:
    if count := found.fails.sum():
        reason = f"has {count:,} {domain.OUTPUT} errors beyond {tolerance:g}{domain.ERROR_UNIT}"
        yield Finding(f"{reason}, of up to {found.size.max():.1e}", found.example(domain, found.fails))


def undecided(domain: Domain, found: Comparison) -> Iterator[Finding]:
    if count := found.undecided.sum():
        reason = f"cannot be judged at {count:,} points, where the reference is too noisy or has no {domain.OUTPUT}"
        yield Finding(reason, found.example(domain, found.undecided))


def within_tolerance(domain: Domain, found: Comparison, tolerance: float) -> Finding:
    return Finding(
        f"is within {tolerance:g}{domain.ERROR_UNIT} at all {found.passes.sum():,} points judged, "
        f"with a worst error of {found.size.max():.1e}"
    )


def checked_tolerance(name: str, value: object) -> float:
    try:
        if 0 < (number := float(str(value))) < math.inf:
            return number
    except ValueError:
        pass
    raise ValueError(f"the tolerance for {name} must be a number above 0, but it is {value!r}")
