"""Neural networks that price options. Only training and the "tensorflow" backend import TensorFlow."""

import os
from pathlib import Path

from models import store
from models.model import Model
from models.network import Network
from models.store import ModelError

__all__ = ["Model", "ModelError", "Network", "load", "shipped"]

_SHIPPED = Path(__file__).parent / "shipped"


def shipped() -> list[str]:
    """The names of the trained models that come with the package."""
    return sorted(path.parent.name for path in _SHIPPED.glob(f"*/{store.MANIFEST}"))


def load(model: str | os.PathLike[str], backend: str = "numba") -> Network:
    """A shipped model by name, or a model folder. A folder with a shipped name is given as "./name"."""
    if model in shipped():
        return store.read(_SHIPPED / model, backend)
    if not Path(model).is_dir():
        raise ModelError(f"{os.fspath(model)!r} is neither a folder nor a shipped model ({', '.join(shipped())})")
    return store.read(Path(model), backend)
