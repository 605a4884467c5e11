"""Prices with a trained model."""

import dataclasses
import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from models.architecture import Architecture, Parameters
from models.atomic import write_files
from models.fallback import fall_back
from models.features import FEATURE_MAPS
from models.features.base import OUTSIDE, FeatureMap, Features
from models.features.compact import CompactMap
from models.kernels.dense import mean_output_float32, mean_output_float64
from models.kernels.jets import JETS, mean_jets
from models.model import Model
from pricing import European, Greeks, Market, Prices, Unsupported
from pricing.kernels.greeks import GREEKS
from pricing.kernels.rows import Floats
from pricing.kernels.threads import Threaded
from pricing.trades import Option

Forward = Callable[[Floats], Floats]  # from a feature matrix to the members' mean output

_MULTIPLICATIONS_PER_CALL = 2**32  # about a fifth of a second, after which Ctrl-C is seen


def _numba_forward(architecture: Architecture, members: Parameters) -> Forward:
    kernel = mean_output_float32 if architecture.dtype == "float32" else mean_output_float64
    return lambda matrix: _in_chunks(kernel, architecture, members, matrix, outputs=1)[0]


def _in_chunks(
    kernel: Threaded, architecture: Architecture, members: Parameters, matrix: Floats, outputs: int
) -> Floats:
    activations = (architecture.activation == "relu", architecture.output == "softplus")
    widths = np.array(architecture.widths, np.int64)
    step = max(_MULTIPLICATIONS_PER_CALL // members.size // outputs, 256)
    parts = []
    for start in range(0, max(matrix.shape[1], 1), step):
        chunk = np.ascontiguousarray(matrix[:, start : start + step])
        parts.append(np.empty((outputs, chunk.shape[1])))
        kernel(activations, (chunk, members, widths), parts[-1])
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def _tensorflow_forward(architecture: Architecture, members: Parameters) -> Forward:
    from models.tf.forward import ensemble_predictor

    predict = ensemble_predictor(architecture, members)
    return lambda matrix: predict(matrix.T)


BACKENDS = {"numba": _numba_forward, "tensorflow": _tensorflow_forward}


@dataclass(frozen=True, eq=False)
class Network:
    """A model as a pricer. Rows outside its domain go to the reference pricer, whose OK becomes FALLBACK."""

    model: Model
    backend: str = "numba"

    def __post_init__(self) -> None:
        if self.backend not in BACKENDS:
            raise ValueError(f"backend must be {' or '.join(map(repr, BACKENDS))}, but it is {self.backend!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.model, self.backend)

    def __repr__(self) -> str:
        recipe = self.model.recipe
        return f"Network(recipe={recipe.name!r}, members={recipe.members}, backend={self.backend!r})"

    @property
    def feature_map(self) -> FeatureMap:
        return FEATURE_MAPS[self.model.recipe.features]

    @functools.cached_property
    def _forwards(self) -> list[Forward]:
        architecture = self.model.recipe.architecture
        return [BACKENDS[self.backend](architecture, self.model.stacked(head)) for head in self.feature_map.heads]

    @property
    def has_greeks(self) -> bool:
        return isinstance(self.feature_map, CompactMap)

    def members(self) -> list["Network"]:
        """Each member of the ensemble as a pricer of its own."""
        recipe, heads = dataclasses.replace(self.model.recipe, members=1), self.model.heads
        return [
            Network(Model(recipe, {head: [members[index]] for head, members in heads.items()}), self.backend)
            for index in range(self.model.recipe.members)
        ]

    def features(self, trade: Option, market: Market) -> Features:
        """What an exported network is fed, and what turns its output into prices."""
        return self.feature_map.features(self.feature_map.batch(trade, market))

    def export(self, path: str | os.PathLike[str], head: str | None = None) -> None:
        """Writes one head as a `.keras` file that averages its members."""
        heads = self.feature_map.heads
        if Path(path).suffix != ".keras":
            raise ValueError(f"the file's name must end in .keras, but it is {Path(path).name!r}")
        if head not in heads and (head or len(heads) > 1):
            raise ValueError(f"head must be {' or '.join(map(repr, heads))}, but it is {head!r}")
        from models.tf.network import build_ensemble, keras_file

        ensemble = build_ensemble(self.model.recipe.architecture, self.model.stacked(head or heads[0]))
        write_files({Path(path): keras_file(ensemble)})

    def price(self, trade: Option, market: Market) -> Prices:
        batch = self.feature_map.batch(trade, market)
        features = self.feature_map.features(batch)
        price = np.zeros(batch.count)
        for head, forward in enumerate(self._forwards):
            chosen = features.head == head
            if chosen.all():
                price = forward(features.matrix)
            elif chosen.any():
                price[chosen] = forward(features.matrix[:, chosen])
        np.maximum(price, 0.0, out=price)
        if features.ceiling is not None:
            np.minimum(price, features.ceiling, out=price)
        price *= features.scale
        price += features.offset
        codes, errors = fall_back(self.feature_map.reference.price, batch, features.head == OUTSIDE, {"price": price})
        return batch.prices(price, codes, None if errors is None else errors[0])

    def greeks(self, trade: European, market: Market) -> Greeks:
        """By differentiating the network itself, which Numba does whatever the backend."""
        feature_map, architecture = self.feature_map, self.model.recipe.architecture
        if not isinstance(feature_map, CompactMap):
            raise Unsupported(
                f"only compact networks for Europeans give Greeks, and this one's recipe is {self.model.recipe.name}"
            )
        batch = self.feature_map.batch(trade, market)
        features, members = feature_map.features(batch), self.model.stacked(feature_map.heads[0])
        jets = _in_chunks(mean_jets, architecture, members.astype(np.float64), features.matrix, len(JETS))
        lines = batch.chain_rule(feature_map.partials(batch, features, jets))
        named = dict(zip(("price", *GREEKS), lines, strict=True))
        codes, errors = fall_back(feature_map.reference.greeks, batch, features.head == OUTSIDE, named)
        return batch.greeks(lines, codes, None if errors is None else batch.greeks(errors, codes))
