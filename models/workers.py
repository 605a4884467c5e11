"""Runs training jobs epoch by epoch, one process for each core. Workers compute; only the caller writes."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import Protocol

import numba

from models.epoch import Checkpoint, Job, run_epoch, seconds_per_epoch


class Observer(Protocol):
    def planned(self, networks: int, epochs: int, workers: int, seconds: float) -> None:
        """What is left to do, and how long it should take."""

    def trained(self, job: Job, checkpoint: Checkpoint) -> None:
        """One more epoch is done."""


def run_jobs(
    epochs_left: dict[Job, int], resume: Callable[[Job], Checkpoint | None], observer: Observer
) -> Iterator[tuple[Job, Checkpoint]]:
    """Yields each new checkpoint. Jobs finish in about the order given."""
    waiting = list(epochs_left)
    workers = min(numba.config.NUMBA_NUM_THREADS, len(waiting))
    with _worker_pool(workers) as pool:
        observer.planned(len(waiting), sum(epochs_left.values()), workers, _estimate(pool, workers, epochs_left))
        running: dict[Future[Checkpoint], Job] = {}
        while waiting or running:
            while waiting and len(running) < workers:
                job = waiting.pop(0)
                running[pool.submit(run_epoch, job, resume(job))] = job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, checkpoint = running.pop(future), future.result()
                if not job.is_done(checkpoint):
                    running[pool.submit(run_epoch, job, checkpoint)] = job
                yield job, checkpoint
                observer.trained(job, checkpoint)


def _estimate(pool: Executor, workers: int, epochs_left: dict[Job, int]) -> float:
    examples = {job.recipe: job for job in epochs_left}
    # At least one probe for each worker, since cores that are all busy are slower than one alone.
    probes: Sequence[Job] = list(examples.values()) * (workers if len(examples) == 1 else 1)
    pace = {job.recipe: seconds for job, seconds in zip(probes, pool.map(seconds_per_epoch, probes), strict=True)}
    busy = [0.0] * workers
    for job, epochs in epochs_left.items():
        busy[busy.index(min(busy))] += epochs * pace[job.recipe]
    return max(busy)


@contextlib.contextmanager
def _worker_pool(workers: int) -> Iterator[Executor]:
    context = multiprocessing.get_context("spawn")  # neither TensorFlow nor OpenMP survives a fork
    lifeline, held = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (lifeline,))
    try:
        yield pool
    except BrokenProcessPool:
        raise ChildProcessError("a training process died, perhaps for lack of memory; run again to resume") from None
    finally:
        held.close()
        pool.shutdown(cancel_futures=True)


def _start_worker(lifeline: Connection) -> None:
    def exit_with_parent() -> None:
        # The pipe closes however the parent ends, even by SIGKILL.
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    numba.set_num_threads(1)
    from models.tf import use_one_core

    use_one_core()
