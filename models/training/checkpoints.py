"""Trains jobs to their end, keeping one checkpoint file for each, so that a stop costs one epoch."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from models.atomic import write_files
from models.domain import rows_of
from models.model import Member
from models.store import ModelError, npz_arrays, npz_bytes
from models.training.epoch import Checkpoint, Job, epochs_done
from models.training.workers import Observer, Workers, run_jobs
from pricing import Runner

LABELS_PER_CHECKPOINT = 2_048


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
    """The file holds those of the first so many samples."""
    path, count = folder / f"labels-{job.head}.npz", job.recipe.samples
    stored, report = read_arrays(path), functools.partial(observer.labelled, job.head)
    parts = [stored["prices"]] if stored else []
    runner = Runner(executor=cluster.executor if cluster else None, progress=report)
    fields = job.problem.sample(job.head, count, job.recipe.seed)
    for start in range(sum(part.shape[-1] for part in parts), count, LABELS_PER_CHECKPOINT):
        rows = slice(start, min(start + LABELS_PER_CHECKPOINT, count))
        parts.append(job.problem.labels(rows_of(fields, rows), runner.part(start / count, (rows.stop - start) / count)))
        write_files({path: npz_bytes({"prices": np.concatenate(parts, axis=-1)})})
    return np.concatenate(parts, axis=-1).tobytes()


def read_checkpoint(folder: Path, job: Job) -> Checkpoint | None:
    return read_arrays(folder / f"{job.name}.npz")


def read_arrays(path: Path) -> Checkpoint | None:
    if not path.exists():
        return None
    try:
        return npz_arrays(path.read_bytes())
    except ValueError:
        raise ModelError(f"{path} is damaged; delete it, and that part is done again") from None
