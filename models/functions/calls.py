"""One call of a user's function, and a task of several. A worker imports this, so it needs only NumPy."""

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from models.functions.answers import Answer, Unreadable, read_answer
from models.functions.pace import TASK_SECONDS, Patience
from models.functions.sources import Files, is_left_out

_LONGEST_FAULT = 300


class Outcome(NamedTuple):
    answer: Answer | None
    fault: str  # why there is no answer
    seconds: float
    files: tuple[str, ...] = ()  # the user's own, that this process had not read before
    is_first: bool = False  # of its kind in its process, so it may have compiled
    has_hung: bool = False


@dataclass(frozen=True)
class Task:
    fields: dict[str, Any]
    as_arrays: bool  # or else as plain Python values
    together: bool = False  # in one call, or else one for each row

    def __len__(self) -> int:
        return len(next(iter(self.fields.values())))


class Host(Protocol):
    """Where calls are made."""

    warm: set[bool]  # the values of `as_arrays` with which a call has come back

    def call(self, arguments: dict[str, Any], rows: int, limit: Callable[[], float]) -> Outcome: ...


def run(task: Task, host: Host, patience: Patience) -> list[Outcome]:
    """An outcome for each call. Rows that would make the task long are left unasked."""
    outcomes, rows, start = [], len(task) if task.together else 1, time.monotonic()
    for row in range(0, len(task), rows):
        lines = {name: line[row : row + rows] for name, line in task.fields.items()}
        arguments = {name: line.copy() if task.as_arrays else line.item() for name, line in lines.items()}
        is_first = task.as_arrays not in host.warm
        outcome = host.call(arguments, rows, patience.limit(rows, task.as_arrays, is_first))
        outcomes.append(outcome._replace(is_first=is_first))
        if outcome.answer:
            host.warm.add(task.as_arrays)
        if outcome.has_hung or time.monotonic() - start > 2 * TASK_SECONDS:
            break
    return outcomes


def hung(seconds: float) -> Outcome:
    return Outcome(None, "hung", seconds, has_hung=True)


def call(function: Callable[..., Any], arguments: dict[str, Any], rows: int, files: Files) -> Outcome:
    start, answer, fault = time.perf_counter(), None, ""
    try:
        result = files.watch(lambda: function(**arguments))
        seconds = time.perf_counter() - start
        answer = read_answer(result, rows)
    except (Exception, SystemExit) as error:
        seconds = time.perf_counter() - start
        fault = f"returned {error}" if isinstance(error, Unreadable) else raised(error)
    return Outcome(answer, fault, seconds, files.news())


def raised(error: BaseException) -> str:
    """On one line, with its place in the user's own code."""
    places = [(Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__)]
    own = [f"{path.name}, " * path.is_file() + f"line {line}" for path, line in places if not is_left_out(path)]
    text = " ".join(f"raised {type(error).__name__}: {error}".split()).removesuffix(":")[:_LONGEST_FAULT]
    return (f"{text} ({own[-1]})" if own else text).encode(errors="replace").decode()
