"""Asks a function for the rows that a surrogate does not answer."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from models.box import LARGEST_WHOLE, Box
from models.domain import Fields
from models.functions.answers import Answer, Unreadable, read_answer
from models.functions.calls import raised
from models.functions.style import agree, likelier_cause
from pricing.kernels.rows import Floats

_FEW = 3  # no more rows than this are quicker asked one by one than together and then confirmed


def check_fallback(function: Any, box: Box) -> None:
    if not callable(function):
        raise ValueError(f"fallback must be a function of {', '.join(box.inputs)}, but it is {function!r}")
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # a compiled function may not state one
        return
    try:
        signature.bind(**dict.fromkeys(box.inputs))
    except TypeError as error:
        raise ValueError(f"the fallback must take {', '.join(box.inputs)} as keywords: {error}") from None


@dataclass
class Fallback:
    """For one call of a surrogate."""

    function: Callable[..., Any]
    box: Box
    outputs: tuple[str, ...]
    fields: Fields  # of the rows to ask for
    _alone: dict[int, Answer | None] = field(default_factory=dict)
    _faults: list[str] = field(default_factory=list)
    _as_arrays: bool = False  # the style in which a row last had an answer

    def values(self) -> Floats:
        """A line for each output. A row on which the function raises is NaN, and the first cause is a warning."""
        count = len(self.fields[self.box.inputs[0]])
        values = self._together(count) if count > _FEW else None
        if values is None:
            values = np.full((len(self.outputs), count), np.nan)
            for row in range(count):
                answer = self._alone.pop(row) if row in self._alone else self._one(row)
                if answer:
                    values[:, row] = answer.values[:, 0]
            if self._faults:
                message = f"{len(self._faults):,} of {count:,} rows have no value, as the fallback {self._faults[0]}"
                warnings.warn(message, stacklevel=4)
        return values

    def _together(self, count: int) -> Floats | None:
        """The right shape is no proof that rows were kept apart, so two unlike ones are asked for alone as well."""
        try:
            answer = read_answer(self.function(**self._arguments(slice(None))), count)
        except Exception:
            return None
        if len(answer.outputs) == count:  # a square table may lie either way round
            return None
        answer = self._ours(answer)
        sizes = np.abs(answer.values).sum(axis=0)
        ranked = np.argsort(sizes)[: np.isfinite(sizes).sum()]
        if len(ranked) < 2:
            return None
        for row in ranked[[-1, (len(ranked) - 1) // 2]].tolist():
            alone = self._alone[row] = self._one(row)
            among_others = Answer(self.outputs, answer.values[:, [row]], answer.std_error[:, [row]])
            if not (alone and agree(among_others, alone)):
                return None
        return answer.values

    def _one(self, row: int) -> Answer | None:
        causes = {}
        for as_arrays in (self._as_arrays, not self._as_arrays):
            arguments = {k: v if as_arrays else v.item() for k, v in self._arguments(slice(row, row + 1)).items()}
            try:
                answer = read_answer(self.function(**arguments), 1)
            except Exception as error:
                causes[as_arrays] = f"returned {error}" if isinstance(error, Unreadable) else raised(error)
            else:
                self._as_arrays = as_arrays
                return self._ours(answer)
        self._faults.append(likelier_cause(causes[False], causes[True]))
        return None

    def _arguments(self, rows: slice) -> Fields:
        """Copies, of the types that the function was learnt on wherever the values allow."""
        arguments = {}
        for name, line in self.fields.items():
            values = line[rows]
            if name in self.box.choices and values.dtype.kind == "O":
                values = np.array(values.tolist()) if len(set(map(type, values))) == 1 else values
            if name in self.box.choices and values.dtype.kind != "O":
                positions = self.box.position(name, values)
                values = np.array(self.box.choices[name])[positions] if positions.min() >= 0 else values
            elif name in self.box.ranges:
                is_whole = name in self.box.whole and np.all(
                    (abs(values) <= LARGEST_WHOLE) & (np.floor(values) == values)
                )
                values = values.astype(np.int64 if is_whole else np.float64)
            arguments[name] = values.copy()
        return arguments

    def _ours(self, answer: Answer) -> Answer:
        """Outputs are matched by name, or by order if one side has no names."""
        theirs, unnamed = answer.outputs, tuple(f"value_{position}" for position in range(len(self.outputs)))
        if set(self.outputs) <= set(theirs):
            order = [theirs.index(name) for name in self.outputs]
        elif len(theirs) == len(self.outputs) and (len(theirs) == 1 or unnamed in (theirs, self.outputs)):
            order = list(range(len(theirs)))
        else:
            raise ValueError(f"the fallback gives {', '.join(theirs)}, but the surrogate {', '.join(self.outputs)}")
        return Answer(self.outputs, answer.values[order], answer.std_error[order])
