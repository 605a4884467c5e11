"""What is known of a surrogate, as its manifest and its report hold it."""

from typing import Any

import msgspec

from models.domain import Row
from models.functions.by_input import ByInput
from models.surrogates.encoding import Feature


class Accuracy(msgspec.Struct):
    """Of one output, in its own units, on labels that it was not trained on."""

    rmse: float  # over the ranges, or a table's rows; without the labels' noise, where they state it
    rmse_on_labels: float  # with that noise
    noise: float  # the root mean square of the labels' standard errors
    worst: float
    worst_row: Row  # its inputs
    deviation: float  # of the output itself, for scale
    spread: float  # the root mean square of the members' standard deviation
    by_input: ByInput


class Fault(msgspec.Struct):
    cause: str
    rows: int
    example: Row
    within: dict[str, Any]  # the part of an input that all these rows lie in, where that says something


class Cost(msgspec.Struct):
    """In seconds of one processor. A table does not say what its labels cost."""

    labelling: float | None
    training: float
    function_per_row: float | None
    surrogate_per_row: float  # in a large batch

    @property
    def break_even(self) -> float | None:
        """The rows after which labels and training are paid for; infinity if the surrogate is no faster."""
        if self.labelling is None or self.function_per_row is None:
            return None
        saved = self.function_per_row - self.surrogate_per_row
        return (self.labelling + self.training) / saved if saved > 0 else float("inf")


class Learnt(msgspec.Struct):
    source: str  # the function's name, or the table's
    fingerprint: str  # SHA-256 of the function's code and files, or of the table's labels
    outputs: tuple[str, ...]
    features: list[Feature]
    samples: int  # the cap on labels, or a table's rows
    asked: int
    trained_on: int
    held_out: int
    failed: int
    faults: list[Fault]  # the commonest causes
    failed_rows: list[Row]  # the first thousand, each with its "fault"
    unlearnt: float  # the share of the ranges that is refused
    accuracy: dict[str, Accuracy]
    cost: Cost
    is_of_table: bool = False
