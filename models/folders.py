"""Opens a model of either kind."""

import os
from pathlib import Path
from typing import Any

from models import network, store
from models.surrogates import folder as surrogates


def load(model: str | os.PathLike[str], backend: str = "numba", *, fallback: Any = None) -> Any:
    """A shipped network by name, or the Network or Surrogate in a folder. "./ann" is a folder, and "ann" is not.

    A surrogate's `fallback`, such as the function that it learnt, takes the rows that it does not answer.

    >>> load("ensemble")
    Network(recipe='compact', members=25, backend='numba')
    """
    if is_surrogate(model):
        if backend != "numba":
            raise ValueError(f"a surrogate runs in Numba alone, not on the backend {backend!r}")
        return surrogates.read(Path(model), fallback)
    if fallback is not None:
        raise ValueError("only a surrogate takes a fallback; a network's is its reference pricer")
    return network.load(model, backend)


def is_network_file(model: str | os.PathLike[str]) -> bool:
    return Path(model).suffix.lower() in (".onnx", ".keras") and not Path(model).is_dir()


def is_surrogate(model: str | os.PathLike[str]) -> bool:
    if model in network.shipped() or not Path(model).is_dir():
        return False
    with store.opened(Path(model)) as manifest:
        return manifest.surrogate is not None
