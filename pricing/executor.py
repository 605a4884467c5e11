"""The one seam through which independent jobs run: in this process, or on any `concurrent.futures` executor."""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")

_JOBS_IN_FLIGHT = 256  # enough for a hundred workers, and it bounds memory


@dataclass(frozen=True, kw_only=True)
class Runner:
    """Where a slow pricer's batches run, and who is told the share of them that is done."""

    executor: Executor | None = None
    progress: Callable[[float], None] | None = None

    def in_order(self, jobs: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """Results come in the order of the jobs, so that sums have the same bits wherever the jobs ran."""
        if self.executor is None:
            yield from (job() for job in jobs)
            return
        pending: collections.deque[Future[Result]] = collections.deque()
        try:
            for job in jobs:
                pending.append(self.executor.submit(job))
                if len(pending) == _JOBS_IN_FLIGHT:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()

    def report(self, share: float) -> None:
        if self.progress:
            self.progress(share)

    def part(self, start: float, size: float) -> "Runner":
        """For a part of the work, whose own shares then count as that much of the whole."""
        return Runner(executor=self.executor, progress=lambda share: self.report(start + size * share))


HERE = Runner()
