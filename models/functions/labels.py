"""What a function answered, row by row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.domain import Fields, Mask
from pricing.kernels.rows import Floats


@dataclass(frozen=True, eq=False)
class Labels:
    fields: Fields
    outputs: tuple[str, ...]  # ("value",) if there is one
    values: Floats  # a line for each output; NaN in a row with a fault
    std_error: Floats  # likewise; 0 if exact
    fault: NDArray[Any]  # for each row "" or the cause, as Python strings
    seconds: Floats  # each row's share of its call
    source: str = "the table"  # a file's name, where they were read from one

    @property
    def good(self) -> Mask:
        return self.fault == ""

    def __len__(self) -> int:
        return len(self.fault)

    def __getitem__(self, rows: Any) -> "Labels":
        """By a mask, positions or a slice."""
        fields = {name: line[rows] for name, line in self.fields.items()}
        values, std_error = self.values[:, rows], self.std_error[:, rows]
        return Labels(fields, self.outputs, values, std_error, self.fault[rows], self.seconds[rows])

    def __add__(self, other: "Labels") -> "Labels":
        return joined([self, other])


def joined(parts: Sequence[Labels]) -> Labels:
    """A part with no good row takes the outputs of the others, as it cannot show its own."""
    named = {part.outputs for part in parts if part.good.any()} or {parts[0].outputs}
    if len(named) > 1:
        raise ValueError(f"these labels have different outputs: {' and '.join(map(str, sorted(named)))}")
    outputs = named.pop()
    parts = [p if p.outputs == outputs else failed(p.fields, outputs, p.fault, p.seconds) for p in parts]
    return Labels(
        {name: np.concatenate([part.fields[name] for part in parts]) for name in parts[0].fields},
        outputs,
        np.hstack([part.values for part in parts]),
        np.hstack([part.std_error for part in parts]),
        np.concatenate([part.fault for part in parts]),
        np.concatenate([part.seconds for part in parts]),
    )


def failed(fields: Fields, outputs: tuple[str, ...], fault: NDArray[Any], seconds: Floats) -> Labels:
    shape = len(outputs), len(fault)
    return Labels(fields, outputs, np.full(shape, np.nan), np.zeros(shape), fault, seconds)
