"""A surrogate's networks: an ensemble for each output and, if some of the box was not learnt, one that guards it."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.architecture import Architecture, Parameters
from models.box import Box
from models.domain import SLACK, Fields
from models.ensemble import rows_per_call
from models.kernels.dense import ACTIVATIONS, padded
from models.kernels.surrogate import FORMS, Table, estimate
from models.kernels.surrogate import LEAST_TRUST as LEAST_TRUST
from models.kernels.surrogate import is_trusted as is_trusted
from models.surrogates.encoding import Feature
from models.surrogates.rows import Reader, Rows
from pricing.kernels.rows import Floats, records

GUARD = "guard"

_NUMBERS_PER_CHUNK = 2**18  # of inputs and results, which then stay in a cache


def head_names(outputs: int, is_guarded: bool) -> list[str]:
    """They name files, so they hold no text of the user's."""
    return [f"output{position}" for position in range(outputs)] + [GUARD] * is_guarded


@dataclass(frozen=True, eq=False)
class Networks:
    box: Box
    features: Sequence[Feature]
    architecture: Architecture
    heads: dict[str, Parameters]  # by member, with any guard last; the outputs' networks give the function's own units

    def __post_init__(self) -> None:
        shape = self.architecture
        if (shape.inputs, shape.output, shape.dtype) != (len(self.features), "linear", "float64"):
            raise ValueError(f"a surrogate of {len(self.features)} features is linear at its end and float64: {shape}")
        if any(np.shape(members)[1:] != (sum(shape.sizes),) for members in self.heads.values()):
            raise ValueError(f"the weights do not fit {shape}")

    @functools.cached_property
    def reader(self) -> Reader:
        return Reader(self.box)

    @functools.cached_property
    def outputs(self) -> int:
        return len(self.heads) - (GUARD in self.heads)

    @functools.cached_property
    def limits(self) -> Table:
        """What each input must meet, with a choice as its position."""
        box = self.box
        spans = [box.ranges[name][:2] if name in box.ranges else (0, box.levels(name) - 1) for name in box.inputs]
        (low, high), is_whole = np.array(spans, float).T, np.isin(box.inputs, box.whole)
        slack = np.where(is_whole, 0, SLACK)
        return records(
            len(low), {"low": low - slack * abs(low), "high": high + slack * abs(high), "is_whole": is_whole}
        )

    @functools.cached_property
    def encoding(self) -> Table:
        columns: dict[str, Any] = {
            "input": [self.box.inputs.index(feature.input) for feature in self.features],
            "form": [FORMS.index(feature.form) for feature in self.features],
        }
        columns |= {name: [getattr(each, name) for each in self.features] for name in ("shift", "centre", "slope")}
        return records(len(self.features), columns)

    def moments(self, fields: Fields) -> tuple[Floats, Floats]:
        """The members' mean and standard deviation, with a line for each head, on rows inside the box."""
        rows = Rows(self.reader, fields)
        found = np.empty((2 * len(self.heads), rows.count))
        for part, out in self.chunks(rows, refuses=False):
            found[:, part] = out[1:]
        return found[: len(self.heads)], found[len(self.heads) :]

    def chunks(self, rows: Rows, gradient: bool = False, refuses: bool = True) -> Iterator[tuple[slice, Floats]]:
        """Ctrl-C is seen between them."""
        numbers = len(self.box.inputs) + self._lines(gradient)
        step = min(rows_per_call(self._operands[2].size), max(_NUMBERS_PER_CHUNK // numbers, 256))
        for start in range(0, rows.count, step):
            stop = min(start + step, rows.count)
            yield slice(start, stop), self.run(rows.lines(start, stop), gradient, refuses)

    def run(self, lines: Floats, gradient: bool = False, refuses: bool = True) -> Floats:
        """From a line for each input, to the lines that `kernels.surrogate.estimate` describes."""
        out = np.empty((self._lines(gradient), lines.shape[1]))
        estimate((self._activation, self.outputs, refuses), (lines, *self._operands), out)
        return out

    def _lines(self, gradient: bool) -> int:
        return 1 + 2 * len(self.heads) + (self.outputs * len(self.box.inputs) if gradient else 0)

    @functools.cached_property
    def _activation(self) -> int:
        return ACTIVATIONS.index(self.architecture.activation)

    @functools.cached_property
    def _operands(self) -> tuple[Table, Table, Floats, Any]:
        both = self.architecture.both_ways(np.array([*self.heads.values()], np.float64))
        return self.limits, self.encoding, padded(both), np.array(self.architecture.widths, np.int64)
