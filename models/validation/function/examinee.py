"""Asks the model under test, in this process and in just the calls that are meant, without trusting it."""

import contextlib
import faulthandler
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.box import Box
from models.domain import Fields, Points, Row
from models.functions.answers import MAX_OUTPUTS, Answer, Unreadable, read_answer
from models.functions.calls import raised
from models.functions.sources import Files
from models.functions.style import likelier_cause
from models.validation.function.evidence import points_of, row_at
from models.validation.report import About
from models.validation.verdict import FAIL
from pricing import Status
from pricing.kernels.rows import Floats

TIMEOUT = 60.0  # seconds, beyond what the model's usual pace explains

_COMPILING = 5  # times the timeout, for the first calls of a model of ours
_ROWS_PER_CALL = 2**15
_MOST_MISSING = 2**14
_EFFORT_PER_ROW = 32  # of the reference's budget
# The seconds for a row up to which the model is asked so many. The steps are wide, so that a rerun takes the same one.
_EFFORTS = ((1e-5, 2**23), (1e-4, 2**16), (1e-3, 2**13), (math.inf, 2**10))


@dataclass(frozen=True)
class Given:
    """A model or a reference, whatever it was given as."""

    name: str
    over: Callable[[Box], Callable[..., Any]]  # as a function of the box's inputs
    for_workers: Callable[[Box], Any]  # the same, as a name or in a form that can be pickled
    about: Callable[[], About] = About
    files: Files | None = None
    box: Box | None = None  # its own
    spread: Callable[[Fields], Floats] | None = None  # of an ensemble's members, with a line for each output
    is_ours: bool = False


class Fault(Exception):
    """Its text completes "The model ..."."""

    def __init__(self, reason: str, example: Row | None = None) -> None:
        super().__init__(reason)
        self.example = example

    def decide(self, report: Any) -> None:
        report.verdict, report.reasons, report.examples, report.fault = FAIL, [str(self)], [self.example], str(self)


class _Hung(BaseException):
    """No `except Exception` of the model's can swallow it."""


class Examinee:
    """It counts every row, and keeps those with no finite value, whichever check asked for them."""

    def __init__(self, given: Given, box: Box, budget: int, timeout: float | None, exit_if_stuck: bool) -> None:
        self._given, self._box, self._function, self._budget = given, box, given.over(box), budget
        self._timeout, self._exit_if_stuck = timeout or TIMEOUT, exit_if_stuck
        self._is_vectorised, self.seconds_a_row = True, math.inf
        self.spread = given.spread
        self.outputs: tuple[str, ...] = ()
        self.rows = self.missing_count = 0
        self.only_falls_back = True
        self.missing: Points | None = None

    @property
    def effort(self) -> int:
        """About how many rows a check may ask."""
        most = next(rows for seconds, rows in _EFFORTS if self.seconds_a_row <= seconds)
        return min(most, max(_EFFORT_PER_ROW * self._budget, 2**13))

    def meet(self) -> None:
        """Finds its outputs, and whether it takes arrays or one row at a time."""
        points = points_of(self._box.uniform(MAX_OUTPUTS + 1, 0))
        with self.watched(0, _COMPILING if self._given.is_ours else 1):
            try:
                self.outputs = self._answer(points).outputs
            except Fault as with_arrays:
                self._is_vectorised = self.only_falls_back = False
                try:
                    self.outputs = self._answer(points).outputs
                except Fault as plain:
                    raise Fault(likelier_cause(str(plain), str(with_arrays)), plain.example) from None
        self.ask(points)

    def ask(self, points: Points) -> Floats:
        """A line for each output, with NaN for whatever is not finite."""
        calls = (points[start : start + _ROWS_PER_CALL] for start in range(0, len(points), _ROWS_PER_CALL))
        return np.hstack([np.empty((len(self.outputs), 0)), *map(self.in_one_call, calls)])

    def in_one_call(self, points: Points) -> Floats:
        count = len(points)
        # With as many rows as outputs, a table could lie either way round.
        asked = points + points[:1] if count == len(self.outputs) > 1 else points
        with self.watched(count):
            started = time.perf_counter()
            try:
                answer = self._answer(asked)
            except Fault as fault:
                raise fault if fault.example else self._traced(fault, points) from None
            self.seconds_a_row = min(self.seconds_a_row, (time.perf_counter() - started) / count)
        if answer.outputs != self.outputs:
            raise Fault(f"returned the outputs {', '.join(self.outputs)}, and then {', '.join(answer.outputs)}")
        values, self.rows = answer.values[:, :count], self.rows + count
        if (missing := ~np.isfinite(values).all(axis=0)).any():
            self.missing_count += int(missing.sum())
            kept = points[missing] if self.missing is None else self.missing + points[missing]
            self.missing = kept[:: math.ceil(len(kept) / _MOST_MISSING)]
        return np.where(np.isfinite(values), values, np.nan)

    def plainly(self, point: Points) -> Floats | None:
        """One row as plain numbers and words. A model that takes arrays may refuse it, which misleads nobody."""
        with self.watched(1), contextlib.suppress(Fault):
            answer = self._row_by_row(point)
            return answer.values if answer.outputs == self.outputs else None
        return None

    def bare_call(self, points: Points) -> Callable[[], object]:
        """With none of our checks around it, for timing."""
        calls = [points.fields] if self._is_vectorised else list(_plain_rows(points))

        def call() -> None:
            for arguments in calls:
                self._function(**(_copied(arguments) if self._is_vectorised else arguments))

        return call

    @contextlib.contextmanager
    def watched(self, rows: int, patience: int = 1) -> Iterator[None]:
        """Whatever the model raises inside is a Fault, and so is taking far longer than so many rows should."""
        seconds = patience * self._timeout + (
            10 * rows * self.seconds_a_row if math.isfinite(self.seconds_a_row) else 0
        )
        try:
            with _alarm(seconds, self._exit_if_stuck), np.errstate(all="ignore"):
                yield
        except _Hung:
            raise Fault(f"hung: a call had not come back after {seconds:.3g} s") from None
        except Fault:
            raise
        except (Exception, SystemExit) as error:
            raise Fault(raised(error)) from None

    def _answer(self, points: Points) -> Answer:
        if not self._is_vectorised:
            return self._row_by_row(points)
        with _as_fault(lambda: None):
            result = self._called(lambda: self._function(**_copied(points.fields)))
            self.only_falls_back &= bool(np.all(getattr(result, "status", None) == Status.FALLBACK))
            return read_answer(result, len(points))

    def _row_by_row(self, points: Points) -> Answer:
        results: list[Any] = []

        def ask_each() -> None:
            for arguments in _plain_rows(points):
                result = self._function(**arguments)
                results.append(result if isinstance(result, float) else read_answer(result, 1))

        with _as_fault(lambda: row_at(points, min(len(results), len(points) - 1))):
            self._called(ask_each)
            if all(isinstance(result, float) for result in results):
                return read_answer(np.array(results), len(points))
            answers = [read_answer(result, 1) if isinstance(result, float) else result for result in results]
            if len({answer.outputs for answer in answers}) > 1:
                raise Unreadable("other outputs for some rows than for the rest")
            return Answer(answers[0].outputs, np.hstack([answer.values for answer in answers]), np.empty(0))

    def _called(self, call: Callable[[], Any]) -> Any:
        return self._given.files.watch(call) if self._given.files else call()

    def _traced(self, fault: Fault, points: Points) -> Fault:
        """Halves a call that failed, for as long as one half fails too."""
        for half in (points[: len(points) // 2], points[len(points) // 2 :]) if len(points) > 1 else ():
            try:
                self._answer(half)
            except Fault as again:
                return self._traced(again, half)
        return Fault(str(fault), row_at(points, 0)) if len(points) == 1 else Fault(f"{fault}, for {len(points):,} rows")


def _copied(fields: Fields) -> Fields:
    """A model may write to its arguments."""
    return {name: line.copy() for name, line in fields.items()}


def _plain_rows(points: Points) -> Iterator[dict[str, Any]]:
    lines = [line.tolist() for line in points.fields.values()]
    return (dict(zip(points.fields, row, strict=True)) for row in zip(*lines, strict=True))


@contextlib.contextmanager
def _as_fault(example: Callable[[], Row | None]) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise Fault(f"returned {error}" if isinstance(error, Unreadable) else raised(error), example()) from None


@contextlib.contextmanager
def _alarm(seconds: float, exit_if_stuck: bool) -> Iterator[None]:
    """A signal cannot stop compiled code. Only ending the process can, with exit code 1 and the line that is stuck."""

    def ring(*_: object) -> None:
        raise _Hung

    with contextlib.ExitStack() as undo:
        if exit_if_stuck and sys.__stderr__:
            faulthandler.dump_traceback_later(1.5 * seconds + 2, exit=True, file=sys.__stderr__)
            undo.callback(faulthandler.cancel_dump_traceback_later)
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            undo.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, ring) or signal.SIG_DFL)
            undo.callback(signal.setitimer, signal.ITIMER_REAL, *signal.setitimer(signal.ITIMER_REAL, seconds, 0.5))
        yield
