"""Hands rows out to a pool and saves what comes back, without ever passing the budget."""

import collections
import itertools
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

import numpy as np

from models.functions.answers import Answer
from models.functions.calls import Outcome, Task
from models.functions.hosts import NotLoaded, ThisProcess
from models.functions.journal import Entry, Journal, Row
from models.functions.pace import BLIND_SECONDS, Patience, Sizes
from models.functions.pools import Here, Pool, Remote
from models.functions.style import WITNESSES, Style, agree, likelier_cause
from models.functions.subject import Subject

_FIRST_ROWS = 32  # if all of these fail, the function is broken
_SPARE_SECONDS = 15  # after which first rows that may be hanging are no reason to hold others back
_POLL_SECONDS = 0.2


class _Sent(NamedTuple):
    keys: list[bytes]
    task: Task
    reserve: int  # rows of the budget that are kept to ask these again
    source: collections.deque[bytes]  # to which those that are left unasked go back


class Asker:
    def __init__(self, subject: Subject, journal: Journal, pool: Pool, budget: int, timeout: float | None) -> None:
        self._subject, self._journal, self._pool, self._budget = subject, journal, pool, budget
        self._patience, self._sizes, self.style = Patience(timeout), Sizes(budget), Style()
        self._here = Here(ThisProcess(subject.function, subject.files))
        # A named function is loaded alike everywhere, but a pickle may leave behind state that its caller has set.
        self._is_trusted = subject.is_named or isinstance(pool, Here)
        self._waiting: collections.deque[bytes] = collections.deque()
        self._again: collections.deque[bytes] = collections.deque()  # to be asked alone, as arrays
        self._plain_faults: dict[bytes, str] = {}
        self._running: dict[Future[list[Outcome]], _Sent] = {}

    def ask(self, keys: list[bytes], tick: Callable[[], None]) -> None:
        """For as many of the leading keys as the budget allows."""
        self._waiting = collections.deque(keys)
        if not self.style.is_settled:
            self._work(tick, lambda: len(self.style.witnesses) < WITNESSES)
            if self._waiting and self._free > 0:
                may_probe = self._sizes.most > 1 and self._free > 2 * WITNESSES
                self.style.settle(self._journal, self._subject.name, self._probe if may_probe else None)
        self._work(tick, lambda: True)
        if self._free <= 0 and self._journal.rows and not self._journal.total.outputs:
            raise self._broken()

    def close(self) -> None:
        self._pool.close()

    @property
    def _free(self) -> int:
        reserved = len(self._again) + sum(sent.reserve for sent in self._running.values())
        return self._budget - self._journal.total.spent - reserved

    def _work(self, tick: Callable[[], None], wants_more: Callable[[], bool]) -> None:
        start = time.monotonic()
        while True:
            stalls = 0 if self._patience.first else int((time.monotonic() - start) / _SPARE_SECONDS)
            while len(self._running) < self._pool.count + min(stalls, self._pool.spare):
                if not (sent := self._retry() or (self._fresh() if wants_more() else None)):
                    break
                self._journal.add(Entry(spent=len(sent.keys)))
                self._running[self._pool.submit(sent.task, self._patience)] = sent
            if not self._running:
                return
            done = wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done
            # Failures come last, so that rows which finished beside one are kept.
            for future in sorted(done, key=lambda future: future.exception() is not None):
                if future in self._running:
                    self._receive(future)
            tick()

    def _retry(self) -> _Sent | None:
        left = self._budget - self._journal.total.spent
        if (size := min(self._sizes.one_by_one(), -(-len(self._again) // self._pool.count), left)) <= 0:
            return None
        keys = [self._again.popleft() for _ in range(size)]
        return _Sent(keys, Task(self._journal.fields(keys), as_arrays=True), 0, self._again)

    def _fresh(self) -> _Sent | None:
        style, share = self.style, -(-len(self._waiting) // self._pool.count)
        if not share or self._free <= 0:
            return None
        size = min(self._sizes.together(self._pool.count), share, self._free // 2) if style.is_vectorised else 0
        size -= size == len(self._journal.total.outputs)  # or a square answer could lie either way round
        if not (together := size > 1):
            size = min(self._sizes.one_by_one(), share, self._free) if style.is_settled else 1
        keys = [self._waiting.popleft() for _ in range(size)]
        task = Task(self._journal.fields(keys), style.as_arrays, together)
        return _Sent(keys, task, size if together or style.is_in_doubt else 0, self._waiting)

    def _receive(self, future: Future[list[Outcome]]) -> None:
        keys, task, reserve, source = self._running.pop(future)
        try:
            outcomes = future.result()
        except NotLoaded as error:
            self._journal.add(Entry(spent=-len(keys)))
            return self._come_home(keys, f"a worker could not load it: {error}")
        if not self._is_trusted and not task.together and self._differs_here(task, outcomes[0]):
            return self._come_home(keys, "it answers otherwise on a worker, which lacks something that was set here")
        calls = [keys] if task.together else [[key] for key in keys[: len(outcomes)]]
        unasked = keys[sum(map(len, calls)) :]
        source.extendleft(unasked[::-1])
        files = self._subject.read_files({name for one in outcomes for name in one.files}, self._journal.total)
        entry = Entry(spent=-len(unasked), files=files)
        for called, outcome in zip(calls, outcomes, strict=True):
            entry.rows += self._rows(called, task, outcome, bool(reserve), entry)
        self._journal.add(entry)
        if not self._journal.total.outputs:
            gave_up = outcomes[-1].has_hung and outcomes[-1].seconds >= BLIND_SECONDS
            if len(self._journal.rows) >= _FIRST_ROWS or gave_up:
                raise self._broken()
        return None

    def _rows(self, keys: list[bytes], task: Task, outcome: Outcome, may_retry: bool, entry: Entry) -> list[Row]:
        """Those of one call; none if they are to be asked again. The first good one names the entry's outputs."""
        answer, fault = _in_order(outcome, self._journal.total.outputs or entry.outputs)
        faults = _faults(answer) if answer else [fault] * len(keys)
        self._patience.hangs += outcome.has_hung
        if answer and not all(faults):
            self._patience.note(outcome.seconds, len(keys), task.as_arrays, outcome.is_first)
            self._sizes.note(outcome.seconds, len(keys))
            entry.outputs = () if self._journal.total.outputs else answer.outputs
            self.style.note(keys[0], task.as_arrays)
        if task.together and not answer:
            self._sizes.failures += 1
            self._again += keys
            return []
        if may_retry and not task.as_arrays and faults[0] and not outcome.has_hung and self._free > 0:
            self._plain_faults[keys[0]] = faults[0]
            self._again += keys
            return []
        if (plain := self._plain_faults.pop(keys[0], "")) and faults[0]:
            faults = [likelier_cause(plain, faults[0])]
        self._sizes.rows += len(keys)
        self._sizes.failures += not answer
        numbers = np.concatenate(answer[1:]).T.astype("<f8") if answer else np.empty((len(keys), 0))
        return [
            Row(key, b"" if fault else line.tobytes(), fault, outcome.seconds / len(keys))
            for key, line, fault in zip(keys, numbers, faults, strict=True)
        ]

    def _probe(self, task: Task, pool: Pool | None = None) -> Answer | None:
        """Asks again for rows that have labels."""
        self._journal.add(Entry(spent=len(task)))
        [outcome] = (pool or self._pool).submit(task, self._patience).result()
        if outcome.answer and not pool:
            self._patience.note(outcome.seconds, len(task), task.as_arrays, outcome.is_first)
        return _in_order(outcome, self._journal.total.outputs)[0]

    def _differs_here(self, task: Task, there: Outcome) -> bool:
        if not there.answer or _faults(there.answer)[0]:
            return False
        self._is_trusted = True
        first = Task({name: line[:1] for name, line in task.fields.items()}, task.as_arrays)
        if self._free < WITNESSES or not (here := self._probe(first, self._here)) or agree(here, there.answer):
            return False
        return agree(self._probe(first, self._here), here)  # or else it is only noise

    def _come_home(self, keys: list[bytes], reason: str) -> None:
        if self._subject.is_named or isinstance(self._pool, Remote):
            hint = "" if self._subject.is_named else "; put it in a file, and give file.py:name"
            raise ValueError(f"{self._subject.name} cannot run elsewhere, as {reason}{hint}")
        self._pool.close()
        for future, sent in self._running.items():
            self._journal.add(Entry(spent=-len(sent.keys) * isinstance(future.exception(), NotLoaded)))
        lost = itertools.chain(keys, *(sent.keys for sent in self._running.values()))
        self._waiting.extendleft(list(lost)[::-1])
        self._pool, self._is_trusted, self._running = self._here, True, {}

    def _broken(self) -> ValueError:
        faults = collections.Counter(row.fault for row in self._journal.rows.values())
        name, [(fault, _)] = self._subject.name, faults.most_common(1)
        return ValueError(f"{name} failed on each of its first {faults.total()} rows: it {fault}")


def _in_order(outcome: Outcome, outputs: tuple[str, ...]) -> tuple[Answer | None, str]:
    """The answer with its outputs as earlier ones had them, or why there is none."""
    answer = outcome.answer
    if not answer or not outputs or answer.outputs == outputs:
        return answer, outcome.fault
    if sorted(answer.outputs) == sorted(outputs):
        order = [answer.outputs.index(name) for name in outputs]
        return Answer(outputs, answer.values[order], answer.std_error[order]), ""
    if np.isnan(answer.values).all():
        return None, "gave NaN"
    return None, f"returned {', '.join(answer.outputs)}, where other rows have {', '.join(outputs)}"


def _faults(answer: Answer) -> list[str]:
    outputs, values, std_error = answer
    faults = [""] * values.shape[1]
    is_bad = ~(np.isfinite(values) & np.isfinite(std_error) & (std_error >= 0))
    for row in np.flatnonzero(is_bad.any(axis=0)):
        value = values[output := is_bad[:, row].argmax(), row]
        what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else "a standard error that cannot be one"
        faults[row] = f"gave {what}" + f" for {outputs[output]}" * (len(outputs) > 1)
    return faults
