"""Finds out whether a function takes arrays, or one row at a time.

The first rows go alone as plain values, or if that fails as arrays of one. Two of them are then asked for together.
The shape of that answer is no proof: `numpy.mean([a, b]) * c` has the right one, and mixes the rows.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from models.functions.answers import Answer
from models.functions.calls import Task
from models.functions.journal import Journal

WITNESSES = 6

_ROUNDING = 1e-6  # of the largest value, which allows for single precision
_STANDARD_ERRORS = 5
_OF_THE_WRONG_STYLE = ("raised TypeError", "raised AttributeError", "raised IndexError", "raised TypingError")


@dataclass
class Style:
    as_arrays: bool = False
    is_vectorised: bool = False
    is_settled: bool = False
    witnesses: list[bytes] = field(default_factory=list)  # rows that have good labels from calls of their own

    @property
    def is_in_doubt(self) -> bool:
        """Whether a row that fails may work as an array."""
        return not (self.is_settled or self.as_arrays)

    def note(self, key: bytes, as_arrays: bool) -> None:
        if not self.is_settled:
            self.witnesses.append(key)
            self.as_arrays |= as_arrays

    def settle(self, journal: Journal, name: str, probe: Callable[[Task], Answer | None] | None) -> None:
        self.is_settled = True
        if not probe:
            return
        labels = journal.labels(self.witnesses[:WITNESSES])

        def variety(rows: tuple[int, ...]) -> int:
            lines = [*labels.fields.values(), *labels.values]
            return sum(len(set(line[[*rows]])) for line in lines) + int(labels.values[:, rows].any(axis=0).sum())

        size = 3 if len(labels.outputs) == 2 else 2
        chosen = labels[[*max(itertools.combinations(range(len(labels)), size), key=variety)]]
        alone = Answer(chosen.outputs, chosen.values, chosen.std_error)
        together = probe(Task(chosen.fields, as_arrays=True, together=True))
        if agree(together, alone):
            self.as_arrays = self.is_vectorised = True
        elif together and not self.as_arrays:
            row = int(np.abs(together.values - alone.values).max(axis=0).argmax())
            as_array = probe(Task(chosen[[row]].fields, as_arrays=True))
            among_others, plain = (
                Answer(a.outputs, a.values[:, [row]], a.std_error[:, [row]]) for a in (together, alone)
            )
            if agree(as_array, among_others) and not agree(as_array, plain):
                inputs = ", ".join(f"{key}={line[row].item()!r}" for key, line in chosen.fields.items())
                raise ValueError(
                    f"{name} gives {plain.values.ravel().tolist()} for {inputs}, but "
                    f"{among_others.values.ravel().tolist()} for the same in arrays; make it agree, or refuse one"
                )


def agree(one: Answer | None, other: Answer) -> bool:
    if not one or one.values.shape != other.values.shape:
        return False
    rounding = _ROUNDING * np.abs(other.values).max(axis=1, keepdims=True) + 1e-14
    noise = _STANDARD_ERRORS * np.hypot(one.std_error, other.std_error)
    return bool(np.all(np.abs(one.values - other.values) <= rounding + noise))


def likelier_cause(as_plain: str, as_arrays: str) -> str:
    """Of a row that failed in both styles."""
    if not as_plain.startswith(_OF_THE_WRONG_STYLE) or as_plain == as_arrays:
        return as_plain
    return f"{as_plain}; and given arrays it {as_arrays}" if as_arrays.startswith(_OF_THE_WRONG_STYLE) else as_arrays
