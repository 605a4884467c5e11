"""Runs training jobs epoch by epoch, one process for each core. Workers compute; only the caller writes."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Protocol

import numba

from models.training.epoch import Checkpoint, Job, run_epoch, seconds_per_epoch

_TRAINING = threading.Lock()


class Observer(Protocol):
    def labelled(self, head: str, share: float) -> None:
        """How far the reference pricer has got with a head's samples."""

    def planned(self, networks: int, epochs: int, workers: int, seconds: float) -> None:
        """What is left to do, and how long it should take."""

    def trained(self, job: Job, checkpoint: Checkpoint) -> None:
        """One more epoch is done."""


class Unobserved:
    def _ignore(self, *arguments: Any, **keywords: Any) -> None:
        """For callers that want no progress."""

    labelled = planned = trained = _ignore


@dataclass(frozen=True)
class Workers:
    """Anything that runs jobs elsewhere, and how many it runs at once."""

    executor: Executor
    count: int


def run_jobs(
    epochs_left: dict[Job, int],
    resume: Callable[[Job], Checkpoint | None],
    labels: Mapping[str, bytes],
    observer: Observer,
    cluster: Workers | None,
) -> Iterator[tuple[Job, Checkpoint]]:
    """Yields each new checkpoint. `resume` must then return it. Jobs finish in about the order given."""
    waiting = list(epochs_left)
    workers = min(cluster.count if cluster else numba.config.NUMBA_NUM_THREADS, len(waiting))
    with contextlib.nullcontext(cluster.executor) if cluster else _worker_pool(workers) as pool:

        def submit(task: Callable[..., Any], job: Job, *arguments: Any) -> Future[Any]:
            return pool.submit(_on_one_core, task, job, *arguments, labels.get(job.head))

        observer.planned(len(waiting), sum(epochs_left.values()), workers, _estimate(submit, workers, epochs_left))
        running: dict[Future[Checkpoint], Job] = {}
        while waiting or running:
            while waiting and len(running) < workers:
                job = waiting.pop(0)
                running[submit(run_epoch, job, resume(job))] = job
            done = wait(running, return_when=FIRST_COMPLETED).done
            # Failures come last, so that an epoch that finished beside one is kept.
            for future in sorted(done, key=lambda future: future.exception() is not None):
                job, checkpoint = running.pop(future), future.result()
                yield job, checkpoint
                observer.trained(job, checkpoint)
                if not job.is_done(checkpoint):
                    waiting.insert(0, job)


def _on_one_core(task: Callable[..., Any], *arguments: Any) -> Any:
    """A process has one set of Keras variables, so a worker with several threads trains one epoch at a time."""
    with _TRAINING:
        from models.tf import use_one_core

        use_one_core()
        return task(*arguments)


def _estimate(submit: Callable[..., Future[float]], workers: int, epochs_left: dict[Job, int]) -> float:
    examples = {job.recipe: job for job in epochs_left}
    # At least one probe for each worker, since cores that are all busy are slower than one alone.
    probes = [
        (job.recipe, submit(seconds_per_epoch, job))
        for job in [*examples.values()] * (workers if len(examples) == 1 else 1)
    ]
    pace = {recipe: probe.result() for recipe, probe in probes}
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
