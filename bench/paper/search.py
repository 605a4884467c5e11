"""Ranks the candidates of a grid search."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from models.features.paper import PAPER
from models.features.recipes import RECIPES
from models.recipes import Recipe
from models.training.search import cross_validate
from models.training.workers import Observer


class Trial(msgspec.Struct):
    hidden: tuple[int, ...]
    batch_size: int | None
    losses: dict[str, list[float]]  # by head, for each fold
    mse: float
    deviation: float
    seconds: float
    is_the_papers: bool


class Search(msgspec.Struct):
    samples: int
    epochs: int
    seed: int
    folds: int
    candidates: list[Trial]  # the best first


def run_search(recipes: Sequence[Recipe], folds: int, checkpoints: Path, observer: Observer) -> Search:
    """The rank is by the mean over folds and both CSAs: the paper's "collective best"."""
    ranked, paper = [], RECIPES["paper"]
    for recipe, heads in cross_validate(PAPER, recipes, folds, checkpoints, observer).items():
        losses = {head: [min(member.validation_loss) for member in members] for head, members in heads.items()}
        by_fold = np.mean(list(losses.values()), axis=0)
        seconds = np.mean([member.seconds for members in heads.values() for member in members]).item()
        is_the_papers = (recipe.architecture, recipe.batch_size) == (paper.architecture, paper.batch_size)
        measures = by_fold.mean(), by_fold.std(ddof=1), seconds
        ranked.append(Trial(recipe.architecture.hidden, recipe.batch_size, losses, *measures, is_the_papers))
    ranked.sort(key=lambda trial: trial.mse)
    return Search(recipes[0].samples, recipes[0].epochs, recipes[0].seed, folds, ranked)
