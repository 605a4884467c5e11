"""A learnt function."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.box import Box
from models.model import Model
from models.surrogates.networks import GUARD, Networks, is_trusted
from models.surrogates.record import Learnt
from pricing import Status
from pricing.results import Result, Values


@dataclass(slots=True, eq=False, repr=False)
class Estimates(Result):
    value: Values
    status: Values
    spread: Values


@dataclass(frozen=True, eq=False, repr=False)
class Surrogate:
    model: Model
    box: Box
    record: Learnt
    fallback: Any = None

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.record.outputs

    @functools.cached_property
    def networks(self) -> Networks:
        heads = {head: self.model.stacked(head) for head in self.model.heads}
        return Networks(self.box, self.record.features, self.model.recipe.architecture, heads)

    def __call__(self, /, **inputs: Any) -> Estimates:
        fields = dict(zip(inputs, np.broadcast_arrays(*map(np.atleast_1d, inputs.values())), strict=True))
        with np.errstate(all="ignore"):
            mean, spread = self.networks.moments(fields)
        trusted = is_trusted(mean[-1], spread[-1]) | (GUARD not in self.model.heads)
        status = np.where(self.box.contains(fields), np.where(trusted, 0, Status.UNLEARNT), Status.OUTSIDE)
        value, spread = (np.where(status, np.nan, line[: len(self.outputs)]).T for line in (mean, spread))
        return Estimates(*(value[:, 0], status, spread[:, 0]) if len(self.outputs) == 1 else (value, status, spread))
