"""Trains jobs to their end, keeping one checkpoint file for each, so that a stop costs one epoch."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from models.atomic import write_files
from models.epoch import Checkpoint, Job, epochs_done
from models.model import Member
from models.store import ModelError, npz_bytes
from models.workers import Observer, run_jobs


def complete(jobs: Iterable[Job], folder: Path, observer: Observer) -> dict[Job, Member]:
    finished, epochs_left = {}, {}
    for job in jobs:
        checkpoint = read_checkpoint(folder, job)
        if checkpoint and job.is_done(checkpoint):
            finished[job] = job.member(checkpoint)
        else:
            epochs_left[job] = job.recipe.epochs - epochs_done(checkpoint)
    if epochs_left:
        for job, checkpoint in run_jobs(epochs_left, lambda job: read_checkpoint(folder, job), observer):
            write_files({folder / f"{job.name}.npz": npz_bytes(checkpoint)})
            if job.is_done(checkpoint):
                finished[job] = job.member(checkpoint)
    return finished


def read_checkpoint(folder: Path, job: Job) -> Checkpoint | None:
    path = folder / f"{job.name}.npz"
    if not path.exists():
        return None
    try:
        with path.open("rb") as file:
            return dict(np.load(file, allow_pickle=False))
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise ModelError(f"{path} is damaged; delete it, and that network is trained again") from None
