import dataclasses
from pathlib import Path
from typing import Annotated

from bench.commands.options import Scheduler, Seed, option


def train(
    out: Annotated[Path, option("The model's folder.", "DIR")],
    recipe: Annotated[str, option("compact, paper, asian or threshold.", "R")] = "compact",
    members: Annotated[int | None, option("1 is a single ANN; more are a bagging ensemble.", "N")] = None,
    samples: Annotated[int | None, option("Trades to train and validate on.", "N")] = None,
    epochs: Annotated[int | None, option("Each one ends with a checkpoint.", "N")] = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
) -> None:
    """Train a model, or resume. Sizes default to the recipe's, and --members can be raised later."""
    from bench.commands import cluster
    from bench.views import terminal
    from bench.views.training import document
    from models import training
    from models.recipes import RECIPES

    if recipe not in RECIPES:
        raise ValueError(f"--recipe must be one of {', '.join(RECIPES)}, not {recipe!r}")
    sizes = {"members": members, "samples": samples, "epochs": epochs, "seed": seed}
    chosen = dataclasses.replace(RECIPES[recipe], **{name: n for name, n in sizes.items() if n is not None})  # type: ignore[arg-type]
    with cluster.connect(scheduler) as workers, terminal.training_progress() as observer:
        model = training.train(chosen, out, observer, workers)
    terminal.show(document(model, out))
