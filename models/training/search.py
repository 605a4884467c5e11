"""The grid search with cross-validation of du Plooy and Venter's section 3.3."""

import dataclasses
import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.model import Member
from models.problem import Problem
from models.recipes import Recipe
from models.training.checkpoints import complete
from models.training.epoch import Job, Rows
from models.training.workers import Observer

MAX_FOLDS = 20
MAX_CANDIDATES = 1_000


@dataclass(frozen=True)
class Fold(Job):
    """Trains on all rows but the part numbered `index`, and is scored on that part."""

    folds: int = 3

    @property
    def name(self) -> str:
        """The digest keeps the checkpoints of different searches apart."""
        hidden, digest = self.recipe.architecture.hidden, hashlib.sha256(repr(self).encode()).hexdigest()[:6]
        return f"{len(hidden)}x{hidden[0]}-b{self.recipe.batch_size}-{self.head}-{self.index}-{digest}"

    def rows(self) -> tuple[Rows, Rows]:
        parts = np.array_split(np.arange(self.recipe.samples), self.folds)
        held_out = parts.pop(self.index)
        return np.concatenate(parts), held_out


def grid(base: Recipe, layers: Sequence[int], widths: Sequence[int], batch_sizes: Sequence[int]) -> list[Recipe]:
    axes = [sorted(set(axis)) for axis in (layers, widths, batch_sizes)]
    if np.prod([len(axis) for axis in axes]) > MAX_CANDIDATES:
        raise ValueError(f"the grid has more than {MAX_CANDIDATES:,} candidates")
    return [
        dataclasses.replace(
            base, members=1, batch_size=batch_size, architecture=base.architecture.with_hidden(depth, width)
        )
        for depth, width, batch_size in itertools.product(*axes)
    ]


def cross_validate(
    problem: Problem, recipes: Sequence[Recipe], folds: int, checkpoints: Path, observer: Observer
) -> dict[Recipe, dict[str, list[Member]]]:
    """For each recipe and head, the network of each fold."""
    if not 2 <= folds <= MAX_FOLDS:
        raise ValueError(f"folds must be from 2 to {MAX_FOLDS}, but it is {folds}")
    plan = {
        recipe: {head: [Fold(problem, recipe, head, k, folds) for k in range(folds)] for head in problem.heads}
        for recipe in recipes
    }
    every = [job for heads in plan.values() for jobs in heads.values() for job in jobs]
    done = dict(complete(every, checkpoints, observer))
    return {
        recipe: {head: [done[job] for job in jobs] for head, jobs in heads.items()} for recipe, heads in plan.items()
    }
