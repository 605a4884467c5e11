from pathlib import Path

from bench.views.document import Document, Table
from bench.views.formats import duration, scientific, sizes
from models import Model
from models.validation.pricers import describe


def document(model: Model, folder: Path) -> Document:
    yield f"{folder} holds the model: {sizes(describe(model.recipe, model.hash))}."
    rows = []
    for head, networks in model.to_frame().groupby("head", sort=False):
        losses = map(scientific, networks["validation_loss"].agg(["min", "median", "max"]))
        rows.append([head, *losses, duration(max(networks["seconds"].sum(), 1))])
    yield Table("Validation loss (MSE) of the networks", ["Head", "Best", "Median", "Worst", "Processor time"], rows)
