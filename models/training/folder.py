"""Trains a recipe into a model folder, or resumes there."""

import contextlib
import dataclasses
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock
import msgspec

from models import store
from models.atomic import write_files
from models.ensemble import Ensemble
from models.model import Member, Model
from models.problem import Problem
from models.recipes import Recipe
from models.store import ModelError
from models.training.checkpoints import complete, read_checkpoint
from models.training.epoch import Job, jobs_of
from models.training.workers import Observer, Workers

CHECKPOINTS = "checkpoints"
SINGLE = "single"  # where a single ANN moves when its folder grows into an ensemble
_PLAN = "plan.json"
_LOCK = ".training.lock"


def train(problem: Problem, recipe: Recipe, folder: Path, observer: Observer, cluster: Workers | None = None) -> Model:
    """Whenever it is stopped, the same call resumes and ends with the same weights."""
    with holding(folder):
        earlier = _planned(problem, recipe, folder)
        if earlier and earlier.recipe == recipe:
            return earlier
        jobs = jobs_of(problem, recipe)
        finished = dict(_members(jobs, earlier, folder, observer, cluster))
        model = Model(recipe, {head: [finished[job] for job in jobs if job.head == head] for head in problem.heads})
        single = earlier if earlier and earlier.recipe.members == 1 else None
        if single:
            store.save(problem, single, folder / SINGLE)
        store.save(problem, model, folder)
        for job in jobs_of(problem, single.recipe) if single else ():
            (folder / f"{job.name}.npz").unlink()
        shutil.rmtree(folder / CHECKPOINTS)
    return model


def train_members(
    jobs: list[Job], folder: Path, observer: Observer, cluster: Workers | None
) -> Iterator[tuple[Job, Member]]:
    """Some of a recipe's members, each as soon as it is there. With the last of all, the folder becomes the model."""
    problem, recipe = jobs[0].problem, jobs[0].recipe
    with holding(folder):
        earlier = _planned(problem, recipe, folder)
        yield from _members(jobs, earlier, folder, observer, cluster)
    kept = _kept(jobs_of(problem, recipe), earlier)
    if all(job in kept or job.is_done(read_checkpoint(folder / CHECKPOINTS, job)) for job in jobs_of(problem, recipe)):
        train(problem, recipe, folder, observer)


def finished_model(problem: Problem, folder: Path) -> Model | None:
    return store.read(folder, [problem], Ensemble).model if (folder / store.MANIFEST).exists() else None


@contextlib.contextmanager
def holding(folder: Path, signs: Iterable[str] = (f"{CHECKPOINTS}/{_PLAN}",)) -> Iterator[None]:
    """`signs` are patterns of files that mark unfinished work of the caller's kind."""
    _refuse_foreign_folder(folder, signs)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(folder / _LOCK, blocking=False):
            yield
    except filelock.Timeout:
        raise ModelError(f"another process is training in {folder}") from None
    (folder / _LOCK).unlink(missing_ok=True)


def _planned(problem: Problem, recipe: Recipe, folder: Path) -> Model | None:
    """Records what the folder is for, unless it is for something else. Returns any model that it holds."""
    earlier, plan = finished_model(problem, folder), folder / CHECKPOINTS / _PLAN
    if earlier:
        _refuse_different(recipe, earlier.recipe, folder)
    if not earlier or earlier.recipe != recipe:
        if plan.exists():
            _refuse_different(recipe, _read_plan(plan), folder)
        write_files({plan: msgspec.json.encode(recipe)})
    return earlier


def _members(
    jobs: list[Job], earlier: Model | None, folder: Path, observer: Observer, cluster: Workers | None
) -> Iterator[tuple[Job, Member]]:
    kept = _kept(jobs, earlier)
    yield from kept.items()
    yield from complete([job for job in jobs if job not in kept], folder / CHECKPOINTS, observer, cluster)


def _kept(jobs: list[Job], earlier: Model | None) -> dict[Job, Member]:
    heads = earlier.heads if earlier and earlier.recipe.members > 1 else {}
    return {job: heads[job.head][job.index] for job in jobs if job.index < len(heads.get(job.head, ()))}


def _read_plan(path: Path) -> Recipe:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Recipe)
    except msgspec.DecodeError:
        raise ModelError(f"{path} is damaged; delete {path.parent} to start again") from None


def _refuse_foreign_folder(folder: Path, signs: Iterable[str]) -> None:
    if folder.exists() and not folder.is_dir():
        raise ModelError(f"{folder} is a file, not a folder")
    if (folder / store.MANIFEST).exists() or any(any(folder.glob(sign)) for sign in signs):
        return
    if any(path.is_file() and not path.name.startswith(".") for path in folder.rglob("*")):
        raise ModelError(f"{folder} holds other files; choose a new or empty folder")


def _refuse_different(asked: Recipe, found: Recipe, folder: Path) -> None:
    grown = dataclasses.replace(found, members=max(found.members, asked.members))
    differences = [name for name, value in vars(grown).items() if value != getattr(asked, name)]
    if differences:
        name = differences[0]
        raise ModelError(
            f"{folder} holds a different model: its {'recipe' if name == 'name' else name} is "
            f"{getattr(found, name)}, not {getattr(asked, name)}. Choose another folder"
        )
