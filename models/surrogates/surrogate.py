"""A learnt function."""

import functools
import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from models.box import Box, box_of
from models.model import Model
from models.surrogates.estimates import Estimates, shaped
from models.surrogates.fallback import Fallback, check_fallback
from models.surrogates.networks import Networks
from models.surrogates.record import Learnt
from models.surrogates.rows import Rows
from pricing import Status
from pricing.results import Values

_STATUSES = {float(status): status for status in Status}
_SHOWN = 4  # names, in a repr


@dataclass(frozen=True, eq=False, repr=False)
class Surrogate:
    """A fast stand-in for a function, from `models.fit` or `models.load`. Call it with the function's keywords.

    `box` holds its ranges, and `record` what is known of its accuracy and cost.
    """

    model: Model
    box: Box
    record: Learnt
    fallback: Any = None

    def __post_init__(self) -> None:
        if self.fallback is not None:
            check_fallback(self.fallback, self.box)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.box, self.record, self.fallback)

    def __repr__(self) -> str:
        errors = [f"{name} {self.record.accuracy[name].rmse:.2g}" for name in self.outputs]
        rmse = f"({_listed(errors)})" if len(errors) > 1 else f"{self.rmse:.2g}"
        return f"Surrogate(inputs=({_listed(self.box.inputs)}), rmse={rmse})"

    @property
    def outputs(self) -> tuple[str, ...]:
        """Their names, in the order of a value's last axis."""
        return self.record.outputs

    @property
    def rmse(self) -> Any:
        """On labels that it was not trained on, in the function's units: a float, or a dict for several outputs."""
        errors = {name: self.record.accuracy[name].rmse for name in self.outputs}
        return errors if len(errors) > 1 else errors[self.outputs[0]]

    @property
    def break_even(self) -> float | None:
        """The rows after which it has paid for its labels and training. None if it was learnt from a table."""
        return self.record.cost.break_even

    @functools.cached_property
    def hash(self) -> str:
        """SHA-256 of all that decides its answers: weights, architecture, features, ranges and the outputs' names."""
        features = [(f.input, f.form, float(f.shift), float(f.centre), float(f.slope)) for f in self.record.features]
        networks = self.model.hash, list(self.model.heads), asdict(self.model.recipe.architecture)
        parts = networks, features, box_of(self.box.stored()).stored(), self.outputs
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    @functools.cached_property
    def networks(self) -> Networks:
        heads = {head: self.model.stacked(head) for head in self.model.heads}
        return Networks(self.box, self.record.features, self.model.recipe.architecture, heads)

    def __call__(self, /, **inputs: Any) -> Estimates:
        """Inputs are scalars, lists, arrays or Series that broadcast together. A fixed one may be left out.

        A row outside the ranges is NaN with the status OUTSIDE, and one where nothing could be learnt is NaN with
        UNLEARNT. With a `fallback`, given here or at loading, those rows go to it, and are FALLBACK if it gives
        numbers. It may take arrays or one row at a time.
        """
        networks, fallback = self.networks, self.fallback
        has_fallback = "fallback" in inputs and "fallback" not in self.box.inputs
        if has_fallback and (fallback := inputs.pop("fallback")) is not None:
            check_fallback(fallback, self.box)
        one = networks.reader.one_row(inputs)
        if not one:
            return self._estimates(Rows(networks.reader, inputs), fallback)
        out, shape = networks.run(one[0]), one[1]
        code, size, spreads = out.item(0), networks.outputs, 1 + len(networks.heads)
        if code and fallback is not None:
            return self._estimates(Rows(networks.reader, inputs), fallback)
        status = out[0].astype(np.int8) if shape else _STATUSES[code]
        if self.record.outputs != Estimates.outputs:
            return Estimates.of(out[1 : 1 + size], status, out[spreads : spreads + size], self.outputs, shape, None)
        return Estimates(out[1], status, out[spreads]) if shape else Estimates(out.item(1), status, out.item(spreads))

    def gradient(self, /, **inputs: Any) -> dict[str, Values]:
        """The exact derivative of `value` in each real or whole input, in raw units and in the shape of `value`.

        A choice or a fixed input has none. It is NaN on a row that the surrogate does not answer itself.
        """
        networks, outputs = self.networks, self.outputs
        first, stride = 1 + 2 * len(networks.heads), len(self.box.inputs)
        if one := networks.reader.one_row(inputs):
            out, shape, index = networks.run(one[0], gradient=True), one[1], None
            found = {name: out[first + position :: stride] for name, position in self._varying}
        else:
            rows = Rows(networks.reader, inputs)
            shape, index = rows.shape, rows.index
            found = {name: np.empty((len(outputs), rows.count)) for name, _ in self._varying}
            for part, out in networks.chunks(rows, gradient=True):
                for name, position in self._varying:
                    found[name][:, part] = out[first + position :: stride]
        return {name: shaped(lines, outputs, shape, index) for name, lines in found.items()}

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes an `.onnx` file: raw inputs in, values out, and NaN on each row that has no status of OK."""
        if Path(path).suffix.lower() != ".onnx":
            raise ValueError(f"a surrogate is exported to a name that ends in .onnx, not {Path(path).name!r}")
        from models.surrogates.export import surrogate_graph

        surrogate_graph(self.networks, self.outputs).write(Path(path), self._metadata())

    def _metadata(self) -> dict[str, Any]:
        errors = {name: self.record.accuracy[name].rmse for name in self.outputs}
        return {"inputs": self.box.stored(), "outputs": self.outputs, "rmse": errors, "hash": self.hash}

    @functools.cached_property
    def _varying(self) -> list[tuple[str, int]]:
        box = self.box
        return [(name, at) for at, name in enumerate(box.inputs) if name in box.ranges and box.levels(name) > 1]

    def _estimates(self, rows: Rows, fallback: Any) -> Estimates:
        size, spreads, codes = len(self.outputs), 1 + len(self.networks.heads), np.empty(rows.count, np.int8)
        value, spread = np.empty((size, rows.count)), np.empty((size, rows.count))
        for part, out in self.networks.chunks(rows):
            codes[part], value[:, part], spread[:, part] = out[0], out[1 : 1 + size], out[spreads : spreads + size]
        if fallback is not None and len(refused := np.flatnonzero(codes)):
            found = Fallback(fallback, self.box, self.outputs, rows.fields(refused)).values()
            is_answered = np.isfinite(found).all(axis=0)
            value[:, refused[is_answered]], codes[refused[is_answered]] = found[:, is_answered], Status.FALLBACK
        status = shaped(codes[None], ("status",), rows.shape, rows.index) if rows.shape else Status(codes.item())
        return Estimates.of(value, status, spread, self.outputs, rows.shape, rows.index)


def _listed(names: Any) -> str:
    return ", ".join([*names[:_SHOWN], *["..."] * (len(names) > _SHOWN)])
