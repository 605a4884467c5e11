"""Asks a user's function for labels: in parallel, within a budget of rows, and never twice for one that is saved."""

import contextlib
import hashlib
import math
import operator
import os
from pathlib import Path
from typing import Any, Self

import numba

from models.box import Box
from models.domain import Fields
from models.functions import worker
from models.functions.asking import Asker
from models.functions.hosts import ThisProcess
from models.functions.journal import Entry, Journal
from models.functions.labels import Labels
from models.functions.pools import Cluster, Here, Pool, Processes, Remote
from models.functions.subject import Subject
from models.progress import Progress, silent


class Labeller:
    """`function` is a callable, `file.py:name` or `package.module:name`. Use it in a `with` statement.

    `budget` caps the rows that it is ever asked for, over all runs in one `folder`. Finding out how to call it costs a
    few, and so do the rows that are lost to a kill or to a call that fails. `workers` is a number of processes (0 for
    this one; by default one for each core) or a cluster. A row has hung after `timeout` seconds, which by default
    follows from the times of the others. The caller keeps other runs out of the folder.
    """

    def __init__(
        self,
        function: Any,
        box: Box,
        *,
        budget: int,
        folder: str | os.PathLike[str] | None = None,
        workers: Cluster | int | None = None,
        progress: Progress = silent,
        timeout: float | None = None,
    ) -> None:
        if worker.is_loading:
            raise ValueError('it asks for labels as it loads; put that under if __name__ == "__main__":')
        if operator.index(budget) < 0 or (isinstance(workers, int) and workers < 0):
            raise ValueError("neither the budget nor the number of workers may be negative")
        if timeout is not None and not 0 < timeout < math.inf:
            raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}")
        subject = self._subject = Subject(function, box)
        self.name: str = subject.name
        self.fingerprint = subject.fingerprint
        self.left = self._budget = int(budget)
        self._progress, self._history = progress, hashlib.sha256(b"%d" % budget)
        journal = self._journal = Journal(box, None if folder is None else Path(folder))
        with contextlib.ExitStack() as opened:
            opened.callback(journal.close)
            journal.open()
            if not journal.total.box:
                journal.add(subject.first_entry())
            elif difference := subject.difference(journal.total):
                raise ValueError(f"{folder} holds labels for {difference}. Choose another folder, or remove that one")
            if folder is not None:
                opened.callback(self._note_what_calls_changed)
            self._asker = Asker(subject, journal, self._pool(workers), self._budget, timeout)
            opened.callback(self._asker.close)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def label(self, fields: Fields) -> Labels:
        """The leading rows that the budget allows. Those that an earlier run saved are not asked for again."""
        journal, keys = self._journal, self._journal.next_keys(fields)
        self._history.update(b"%d" % len(keys) + b"".join(keys))
        request = self._history.hexdigest()[:32]
        if request not in journal.total.requests:
            self._ask([key for key in keys if key not in journal.rows])
            given = next((row for row, key in enumerate(keys) if key not in journal.rows), len(keys))
            journal.add(Entry(requests={request: (given, journal.total.spent)}))
        # A rerun sees the budget as it stood, so it goes on to choose the same rows.
        given, spent = journal.total.requests[request]
        self.left = max(self._budget - spent, 0)
        return journal.labels(keys[:given])

    @property
    def spent(self) -> int:
        """The rows that all runs in the folder have asked for."""
        return self._journal.total.spent

    @property
    def is_vectorised(self) -> bool:
        """Whether this run has found that the function answers many rows in one call."""
        return self._asker.style.is_vectorised

    def known(self) -> Labels | None:
        """Every label of this run and of earlier ones in the folder, sorted so that timing plays no part."""
        return self._journal.labels(sorted(self._journal.rows)) if self._journal.rows else None

    def _ask(self, keys: list[bytes]) -> None:
        rows, step = self._journal.rows, f"Asking {self.name}"
        before, wanted = len(rows), min(len(keys), self._budget - self._journal.total.spent)
        if wanted > 0:
            try:
                self._asker.ask(keys, lambda: self._progress(step, min((len(rows) - before) / wanted, 1.0)))
            except BaseException:
                self._asker.close()  # no worker goes on after Ctrl-C, whatever the caller does next
                raise
            self._progress(step, 1.0)

    def _pool(self, workers: Cluster | int | None) -> Pool:
        if not isinstance(workers, int | None):
            return Remote(self._subject.shipment(), workers)
        if workers != 0 and (parcel := self._subject.parcel()):
            return Processes(parcel, workers or numba.config.NUMBA_NUM_THREADS)
        return Here(ThisProcess(self._subject.function, self._subject.files))

    def _note_what_calls_changed(self) -> None:
        if (entry := self._subject.last_entry()).parts:
            self._journal.add(entry)
