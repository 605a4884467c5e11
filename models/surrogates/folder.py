"""A surrogate in a model folder."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from models import store
from models.box import box_of
from models.surrogates.networks import GUARD, head_names
from models.surrogates.record import Learnt
from models.surrogates.surrogate import Surrogate

FEATURES = "function"  # what its recipe's `features` says

_CHECKS = 8


def save(surrogate: Surrogate, folder: Path) -> None:
    fields = surrogate.box.uniform(_CHECKS, seed=1)
    listed = dict(zip(surrogate.box.inputs, surrogate.box.unit(fields).tolist(), strict=True))
    checks = [store.Check(inputs=listed, values=line.tolist()) for line in surrogate.networks.moments(fields)[0]]
    store.write(folder, surrogate.model, surrogate.box.stored(), checks, msgspec.to_builtins(surrogate.record))


def read(folder: Path, fallback: Any = None) -> Surrogate:
    with store.opened(folder) as manifest:
        if manifest.surrogate is None:
            raise store.ModelError(f"{folder} holds a different model: its recipe is {manifest.recipe.name}")
        record = msgspec.convert(manifest.surrogate, Learnt)
        model = store.read_model(folder, manifest, head_names(len(record.outputs), GUARD in manifest.heads))
        surrogate = Surrogate(model, box_of(manifest.domain), record, fallback)
        fields = surrogate.box.points(np.array([manifest.checks[0].inputs[name] for name in surrogate.box.inputs]))
        for check, found in zip(manifest.checks, surrogate.networks.moments(fields)[0], strict=True):
            store.verify(folder, model, check, found, 1e3 * np.abs(found).max())
    return surrogate
