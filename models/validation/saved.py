"""Holds a model to a saved report of its own, for CI: it may become neither less accurate nor slower."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import llvmlite.binding
import msgspec

from models.validation.findings import Verdict
from models.validation.report import Change, Pace
from models.validation.verdict import FAIL, PASS
from models.validation.yardstick import ROUNDS, pace

Record = TypeVar("Record", bound=Verdict)

LOOSER_RMSE, LOOSER_WORST = 1.1, 1.5  # the worst is found by a search, which a small change sends another way
SLOWER, SLOWER_ELSEWHERE = 1.5, 2.0

_LATEST_VERSION = 2
_MAX_BYTES = 2**26


class _Machine(msgspec.Struct):
    processor: str


class _Envelope(msgspec.Struct):
    version: int
    environment: _Machine


@dataclass(frozen=True)
class Saved(Generic[Record]):
    path: Path
    record: Record
    processor: str

    def require_same(self, **found: Any) -> None:
        """Each keyword is a field of the record. Two runs that differ in one say nothing about each other."""
        for field, value in found.items():
            for name, before, after in _differences(field.replace("_", " "), getattr(self.record, field), value):
                raise self.refusal(f"{name} {before}, and this run has {after}")

    def refusal(self, difference: str) -> ValueError:
        return ValueError(f"{self.path} has {difference}. To compare with this, save a new report")

    def speeds(
        self, saved: list[Pace], found: list[Pace], call_of: Callable[[int], Callable[[], object]]
    ) -> Iterator[Change]:
        """A model that looks slower is timed again, for twice as long, and keeps the better time."""
        allowed = SLOWER if self.processor == llvmlite.binding.get_host_cpu_name() else SLOWER_ELSEWHERE
        for before, after in zip(saved, found, strict=False):
            limit, time = allowed * before.yardsticks, after.yardsticks
            if time > limit:
                time = min(time, pace(call_of(after.rows), after.rows, 2 * ROUNDS).yardsticks)
            rows = "one row" if after.rows == 1 else f"{after.rows:,} rows"
            yield Change(f"time for {rows}, in yardsticks", before.yardsticks, time, limit, is_time=True)


def read_saved(given: str | os.PathLike[str], kind: type[Record]) -> Saved[Record]:
    path = Path(given)
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError("it is far too large")
        text = path.read_text("utf-8-sig")
        envelope = msgspec.json.decode(text, type=_Envelope)
        if envelope.version > _LATEST_VERSION:
            raise ValueError("a later release wrote it")
        record = msgspec.json.decode(text, type=kind)
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise ValueError(f"{path} is not the JSON report of a sign-off of this kind: {error}") from None
    if getattr(record, "worst", None) is None:
        raise ValueError(f"{path} holds no errors to compare with, since its model gave none")
    return Saved(path, record, envelope.environment.processor)


def accuracy(name: str, rmse: tuple[Any, Any], worst: tuple[Any, Any], leeway: tuple[float, float]) -> Iterator[Change]:
    """The pairs are saved and found. `leeway` is what rounding and noise may add to the RMSE, and to the worst."""
    measures = (f"RMSE of {name}", rmse, LOOSER_RMSE), (f"worst error of {name}", worst, LOOSER_WORST)
    for (measure, (before, after), allowed), more in zip(measures, leeway, strict=True):
        if before is not None and after is not None:
            yield Change(measure, before, after, allowed * before + more)


def decide(report: Verdict, changes: list[Change]) -> None:
    """Whatever is past its limit fails the report."""
    reasons = [
        f"is {'slower' if change.is_time else 'less accurate'} than in the saved report: its {change.measure} "
        f"rose from {change.saved:.3g} to {change.found:.3g}"
        for change in changes
        if change.found > change.limit
    ]
    if reasons and report.verdict != FAIL:
        report.verdict, report.reasons, report.examples = FAIL, [], []
    elif not reasons and report.verdict == PASS:
        timed = any(change.is_time for change in changes)
        reasons = ["is as accurate as in the saved report" + (", and as fast" if timed else ", which has no speed")]
    report.reasons, report.examples = [*report.reasons, *reasons], [*(report.examples or ()), *[None] * len(reasons)]


def _differences(name: str, saved: Any, found: Any) -> Iterator[tuple[str, Any, Any]]:
    saved, found = (msgspec.json.decode(msgspec.json.encode(value)) for value in (saved, found))
    if isinstance(saved, Mapping) and isinstance(found, Mapping):
        if list(saved) != list(found):
            yield name, ", ".join(saved), ", ".join(found)
        for key in saved.keys() & found.keys():
            yield from _differences(f"{name}: {key}", saved[key], found[key])
    elif saved != found:
        yield name, saved, found
