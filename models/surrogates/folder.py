"""A surrogate in a model folder."""

import dataclasses
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from models import store
from models.box import box_of
from models.surrogates.networks import GUARD, head_names
from models.surrogates.record import Learnt
from models.surrogates.surrogate import Surrogate
from pricing.kernels.rows import Floats

FEATURES = "function"  # what its recipe's `features` says

_CHECKS = 8


def save(surrogate: Surrogate, folder: Path) -> None:
    """Check values catch a change in our own code, and the hash catches one in the manifest."""
    unit = np.random.default_rng(1).random((len(surrogate.box.inputs), _CHECKS))
    listed: dict[str, Any] = dict(zip(surrogate.box.inputs, unit.tolist(), strict=True))
    checks = [store.Check(inputs=listed, values=line.tolist()) for line in _means(surrogate, listed)]
    record = msgspec.to_builtins(surrogate.record) | {"hash": surrogate.hash}
    store.write(folder, surrogate.model, surrogate.box.stored(), checks, record)


def read(folder: Path, fallback: Any = None) -> Surrogate:
    with store.opened(folder) as manifest:
        if manifest.surrogate is None:
            raise store.ModelError(f"{folder} holds a different model: its recipe is {manifest.recipe.name}")
        record = msgspec.convert(manifest.surrogate, Learnt)
        model = store.read_model(folder, manifest, head_names(len(record.outputs), GUARD in manifest.heads))
        surrogate = Surrogate(model, box_of(manifest.domain), record)
        if surrogate.hash != manifest.surrogate.get("hash") or set(record.accuracy) != set(record.outputs):
            raise ValueError("its ranges, features, outputs or architecture do not match its hash")
        for check, found in zip(manifest.checks, _means(surrogate, manifest.checks[0].inputs), strict=True):
            store.verify(folder, model, check, found, 1e3 * np.abs(check.values).max())
    return surrogate if fallback is None else dataclasses.replace(surrogate, fallback=fallback)


def _means(surrogate: Surrogate, unit: dict[str, Any]) -> Floats:
    box = surrogate.box
    return surrogate.networks.moments(box.points(np.array([unit[name] for name in box.inputs])))[0]
