from pathlib import Path

import numpy as np

from bench.views.document import Document, Table
from bench.views.formats import duration, scientific, sizes
from models import Model
from models.validation.pricers import describe


def document(model: Model, folder: Path) -> Document:
    yield f"{folder} holds the model: {sizes(describe(model.recipe, model.hash))}."
    rows = []
    for head, members in model.heads.items():
        losses = [min(member.validation_loss) for member in members]
        figures = map(scientific, (min(losses), float(np.median(losses)), max(losses)))
        rows.append([head, *figures, duration(max(sum(member.seconds for member in members), 1))])
    yield Table("Validation loss (MSE) of the networks", ["Head", "Best", "Median", "Worst", "Processor time"], rows)
