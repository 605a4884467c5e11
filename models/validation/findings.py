"""The grounds of a verdict, each with a row that shows it."""

from collections.abc import Iterable, Iterator

from models.records import Record
from models.validation.subject import Comparison, Subject
from models.validation.verdict import FAIL, INCONCLUSIVE, PASS


def finding(reason: str, example: Record | None = None) -> Record:
    return {"reason": reason, "example": example}


def verdict_of(failures: Iterable[Record], doubts: Iterable[Record], merits: Iterable[Record]) -> Record:
    """Each of the reasons completes "The model ...", and has a row that shows it or None."""
    grounds = ((FAIL, list(failures)), (INCONCLUSIVE, list(doubts)), (PASS, list(merits)))
    verdict, findings = next(ground for ground in grounds if ground[1])
    return {"verdict": verdict, **{f"{part}s": [found[part] for found in findings] for part in ("reason", "example")}}


def faults(subject: Subject) -> Iterator[Record]:
    if subject.not_finite:
        yield finding(f"gives {subject.not_finite:,} prices that are not finite", subject.not_finite_example)
    if subject.wrong_in_a_book:
        yield finding("misprices rows when one call mixes kinds and CSAs, as a book does", subject.wrong_in_a_book)


def undecided(subject: Subject, found: Comparison) -> Iterator[Record]:
    if count := found.undecided.sum():
        reason = f"cannot be judged at {count:,} points, where the reference is too noisy or has no price"
        yield finding(reason, found.example(subject.domain, found.undecided))
