"""Runs a user's .keras file. Such a file can hold code, and is trusted like their Python."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np

Port = tuple[str, np.dtype[Any], tuple[int | None, ...]]  # an input's name, type and shape


def load(path: Path) -> tuple[list[Port], Callable[[list[Any]], dict[str, Any]]]:
    """Its inputs, and a function from a tensor for each to its outputs by name."""
    try:
        model = keras.saving.load_model(path, compile=False)
        inputs = model.inputs
    except Exception as error:
        cause = str(error).partition("\n")[0][:300]
        raise ValueError(
            f"Keras cannot load {path}: {cause}. A function of yours can load it, and be the model"
        ) from None
    layout = model.input if isinstance(model, keras.Function) else inputs[0]
    keys = {id(tensor): key for key, tensor in layout.items()} if isinstance(layout, dict) else {}

    def run(tensors: list[Any]) -> dict[str, Any]:
        fed = keras.tree.pack_sequence_as(layout, [keras.ops.convert_to_tensor(tensor) for tensor in tensors])
        values = model(fed, training=False)
        if not isinstance(values, dict):
            values = keras.tree.flatten(values)
            values = dict(zip(model.output_names if len(values) > 1 else ["value"], values, strict=True))
        return {name: np.asarray(tensor) for name, tensor in values.items()}

    return [
        (keys.get(id(one), one.name), np.dtype(object if one.dtype == "string" else one.dtype), tuple(one.shape))
        for one in inputs
    ], run
