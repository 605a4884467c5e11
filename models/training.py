"""Trains a recipe into a model folder, or resumes there."""

import dataclasses
import json
import shutil
from pathlib import Path

import filelock

from models import store
from models.atomic import write_files
from models.checkpoints import complete
from models.epoch import Job
from models.features import FEATURE_MAPS
from models.model import Member, Model
from models.recipes import Recipe
from models.store import ModelError
from models.workers import Observer, Workers

CHECKPOINTS = "checkpoints"
SINGLE = "single"  # where a single ANN moves when its folder grows into an ensemble
_PLAN = "plan.json"
_LOCK = ".training.lock"


def train(recipe: Recipe, folder: Path, observer: Observer, cluster: Workers | None = None) -> Model:
    """Whenever it is stopped, the same call resumes and ends with the same weights."""
    _refuse_foreign_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(folder / _LOCK, blocking=False):
            model = _train(recipe, folder, observer, cluster)
    except filelock.Timeout:
        raise ModelError(f"another process is training in {folder}") from None
    (folder / _LOCK).unlink(missing_ok=True)
    return model


def _train(recipe: Recipe, folder: Path, observer: Observer, cluster: Workers | None) -> Model:
    earlier = store.read(folder).model if (folder / store.MANIFEST).exists() else None
    plan = folder / CHECKPOINTS / _PLAN
    if earlier:
        _refuse_different(recipe, earlier.recipe, folder)
        if earlier.recipe == recipe:
            return earlier
    if plan.exists():
        _refuse_different(recipe, _read_plan(plan), folder)
    write_files({plan: json.dumps(dataclasses.asdict(recipe)).encode()})

    heads = FEATURE_MAPS[recipe.features].heads
    jobs = [Job(recipe, head, index) for index in range(recipe.members) for head in heads]
    finished: dict[Job, Member] = {}
    if earlier and earlier.recipe.members > 1:
        finished = {Job(recipe, h, i): member for h in heads for i, member in enumerate(earlier.heads[h])}
    finished |= complete([job for job in jobs if job not in finished], folder / CHECKPOINTS, observer, cluster)

    model = Model(recipe, {head: [finished[job] for job in jobs if job.head == head] for head in heads})
    if earlier and earlier.recipe.members == 1:
        store.save(earlier, folder / SINGLE)
    store.save(model, folder)
    if earlier and earlier.recipe.members == 1:
        for head in heads:
            (folder / f"{earlier.recipe.member_name(head, 0)}.npz").unlink()
    shutil.rmtree(folder / CHECKPOINTS)
    return model


def _read_plan(path: Path) -> Recipe:
    try:
        return Recipe.from_json(json.loads(path.read_bytes()))
    except (ValueError, KeyError, TypeError):
        raise ModelError(f"{path} is damaged; delete {path.parent} to start again") from None


def _refuse_foreign_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ModelError(f"{folder} is a file, not a folder")
    if (folder / store.MANIFEST).exists() or (folder / CHECKPOINTS / _PLAN).exists():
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
