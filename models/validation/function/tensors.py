"""Feeds named inputs to a network from another library, which takes a tensor for each, or one matrix."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from models.box import Box
from models.typed import plain_key


class Port(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]  # None for a size that is not fixed


@dataclass(frozen=True)
class TensorModel:
    name: str
    ports: list[Port]
    run: Callable[[list[Any]], dict[str, Any]]  # from a tensor for each port, to its outputs by name

    def over(self, box: Box) -> Callable[..., Any]:
        """As a function of the box's inputs. A matrix has them in the box's order, with or without those fixed."""
        known = {plain_key(name): name for name in box.inputs} | {name: name for name in box.inputs}
        named = [known.get(port.name) or known.get(plain_key(port.name)) for port in self.ports]
        varying = [name for name in box.inputs if box.levels(name) > 1]
        first = self.ports[0] if len(self.ports) == 1 else Port("", np.dtype(float), (None, 0))
        width = first.shape[-1] if len(first.shape) == 2 else 1 if first.shape else None
        if self.ports and all(named) and set(varying) <= set(named):
            columns = [[str(name)] for name in named]
        elif width in (None, len(box.inputs), len(varying)) and width != 0:
            columns = [varying if width == len(varying) else list(box.inputs)]
        else:
            takes = ", ".join(f"{port.name} of shape {list(port.shape)}" for port in self.ports) or "nothing"
            raise ValueError(
                f"{self.name} takes {takes}. It must take one input for each of {', '.join(box.inputs)}, "
                "or one matrix with those columns"
            )
        for port, names in zip(self.ports, columns, strict=True):
            for name in names:
                if isinstance(box.choices.get(name, [0])[0], str) != (port.dtype.kind in "OU"):
                    raise ValueError(f"{self.name} takes {name} as {port.dtype}; give its values so in the domain")
        return functools.partial(self._values, columns)

    def _values(self, columns: list[list[str]], /, **fields: Any) -> Any:
        tensors = []
        for port, names in zip(self.ports, columns, strict=True):
            matrix = np.column_stack([fields[name] for name in names]).astype(port.dtype)
            tensors.append(matrix[:, 0] if len(names) == 1 and len(port.shape) < 2 else matrix)
        rows = len(tensors[0])
        # A file that was exported for one size of batch is fed batches of that size.
        size = next(iter(self.ports[0].shape), None) or rows
        batches = [np.arange(start, start + size) % rows for start in range(0, rows, size)]
        answers = [self.run([tensor[batch] for tensor in tensors]) for batch in batches]
        outputs = {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}
        outputs = {
            name: values[:rows] if len(values) == size * len(batches) else values for name, values in outputs.items()
        }
        outputs = {name: values[:, 0] if values.shape[1:] == (1,) else values for name, values in outputs.items()}
        (only, *others) = outputs.values()
        return only if not others and only.ndim > 1 else outputs
