"""Trains jobs to their end, keeping one checkpoint file for each, so that a stop costs one epoch."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path

from models.atomic import write_files
from models.model import Member
from models.store import ModelError, npz_arrays, npz_bytes
from models.training.epoch import Checkpoint, Job, epochs_done
from models.training.workers import Observer, Workers, run_jobs
from pricing import Runner


def complete(
    jobs: Iterable[Job], folder: Path, observer: Observer, cluster: Workers | None = None
) -> Iterator[tuple[Job, Member]]:
    epochs_left = {}
    for job in jobs:
        checkpoint = read_checkpoint(folder, job)
        if checkpoint and job.is_done(checkpoint):
            yield job, job.member(checkpoint)
        else:
            epochs_left[job] = job.recipe.epochs - epochs_done(checkpoint)
    if epochs_left:
        slow = {job.head: job for job in epochs_left if job.problem.has_slow_labels}
        labels = {head: _labels(job, folder, observer, cluster) for head, job in slow.items()}
        resume = functools.partial(read_checkpoint, folder)
        for job, checkpoint in run_jobs(epochs_left, resume, labels, observer, cluster):
            write_files({folder / f"{job.name}.npz": npz_bytes(checkpoint)})
            if job.is_done(checkpoint):
                yield job, job.member(checkpoint)


def _labels(job: Job, folder: Path, observer: Observer, cluster: Workers | None) -> bytes:
    path = folder / f"labels-{job.head}.npz"
    stored = read_arrays(path)
    if stored is None:
        runner = Runner(
            executor=cluster.executor if cluster else None, progress=functools.partial(observer.labelled, job.head)
        )
        fields = job.problem.sample(job.head, job.recipe.samples, job.recipe.seed)
        stored = {"prices": job.problem.labels(fields, runner)}
        write_files({path: npz_bytes(stored)})
    return stored["prices"].tobytes()


def read_checkpoint(folder: Path, job: Job) -> Checkpoint | None:
    return read_arrays(folder / f"{job.name}.npz")


def read_arrays(path: Path) -> Checkpoint | None:
    if not path.exists():
        return None
    try:
        return npz_arrays(path.read_bytes())
    except ValueError:
        raise ModelError(f"{path} is damaged; delete it, and that part is done again") from None
