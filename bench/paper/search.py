"""Ranks the candidates of a grid search."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from models.features.paper import PAPER
from models.features.recipes import RECIPES
from models.recipes import Recipe
from models.records import Record
from models.training.search import cross_validate
from models.training.workers import Observer


def run_search(recipes: Sequence[Recipe], folds: int, checkpoints: Path, observer: Observer) -> Record:
    """The rank is by the mean over folds and both CSAs: the paper's "collective best"."""
    ranked, paper = [], RECIPES["paper"]
    for recipe, heads in cross_validate(PAPER, recipes, folds, checkpoints, observer).items():
        losses = {head: [min(member.validation_loss) for member in members] for head, members in heads.items()}
        ranked.append(
            {
                "hidden": recipe.architecture.hidden,
                "batch_size": recipe.batch_size,
                "losses": losses,
                "mse": np.mean(list(losses.values())),
                "deviation": np.mean(list(losses.values()), axis=0).std(ddof=1),
                "seconds": np.mean([member.seconds for members in heads.values() for member in members]),
                "is_the_papers": (recipe.architecture, recipe.batch_size) == (paper.architecture, paper.batch_size),
            }
        )
    sizes = {name: getattr(recipes[0], name) for name in ("samples", "epochs", "seed")}
    return {**sizes, "folds": folds, "candidates": sorted(ranked, key=lambda candidate: candidate["mse"])}
