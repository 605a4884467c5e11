"""Where labels come from: a function that can be asked anywhere, or a table's rows."""

import hashlib
from typing import NamedTuple, Protocol

import numpy as np

from models.box import Box
from models.domain import Fields, edge_dense_points, sobol_points
from models.functions.labeller import Labeller
from models.functions.labels import Labels
from models.learning import plan
from models.learning.choosing import drawn, most_useful, opinion
from models.learning.holes import holes
from models.surrogates.networks import Networks
from pricing.kernels.rows import Floats

_EDGE_PULL = 0.2  # of the way to Chebyshev's density
_CANDIDATES_PER_LABEL = 32
_MOST_CANDIDATES = 2**18
_MOST_DOUBT = 50.0  # caps how much more often a doubtful point is tested, and so how little it then counts


class HeldOut(NamedTuple):
    labels: Labels
    weights: Floats  # which make a mean over them one over the whole


class Source(Protocol):
    name: str
    fingerprint: str
    samples: int
    to_train_on: int
    holes: Fields | None  # points that no label is near

    @property
    def asked(self) -> int: ...

    def training(self, count: int, networks: Networks | None) -> Labels:
        """All the labels to train on, after bringing them up to about `count`."""

    def held_out(self, networks: Networks) -> HeldOut: ...


class Function:
    """Half the held-out labels are spread evenly, and are asked for first, so that failures cannot use them up."""

    holes: Fields | None = None

    def __init__(self, labeller: Labeller, box: Box, samples: int, seed: int, inherited: Fields | None) -> None:
        self.name, self.fingerprint, self.samples = labeller.name, labeller.fingerprint, samples
        self._labeller, self._box, self.to_train_on = labeller, box, samples - plan.held_out(samples)
        self._rng = np.random.default_rng([seed, samples])
        self._parts = [labeller.label(inherited)] if inherited else []
        self._even = labeller.label(box.points(self._sobol(plan.held_out(samples) // 2)))

    @property
    def asked(self) -> int:
        return self.samples - self._labeller.left

    def training(self, count: int, networks: Networks | None) -> Labels:
        if (wanted := count + len(self._even) - self.asked) > 0:
            self._parts.append(self._labeller.label(self._box.points(self._chosen(wanted, networks))))
        return sum(self._parts[1:], self._parts[0]) if self._parts else self._even[:0]

    def held_out(self, networks: Networks) -> HeldOut:
        """Errors gather in a few places, so the rest go where the members disagree, and count less in proportion."""
        even, left = self._even, self._labeller.left
        candidates = self._sobol(self._candidates(left))
        fields = self._box.points(candidates)
        found = opinion(networks, {name: np.append(line, even.fields[name]) for name, line in fields.items()})
        doubt, of_even = np.split(found.doubt.clip(max=_MOST_DOUBT), [candidates.shape[1]])
        rows = drawn(doubt, left, self._rng)
        more = self._labeller.label({name: line[rows] for name, line in fields.items()}) if left else even[:0]
        density = len(even) + len(more) * np.append(of_even, doubt[rows[: len(more)]]) / max(doubt.mean(), 1e-300)
        return HeldOut(even + more, 1 / density)

    def _chosen(self, count: int, networks: Networks | None) -> Floats:
        if networks is None:
            unit = self._sobol(count)
            return unit + _EDGE_PULL * ((1 - np.cos(np.pi * unit)) / 2 - unit)
        half = self._candidates(count) // 2
        unit = np.hstack([self._sobol(half), edge_dense_points(len(self._box.inputs), half, self._seed())])
        return unit[:, most_useful(opinion(networks, self._box.points(unit)), count, self._rng)]

    def _candidates(self, count: int) -> int:
        return max(min(_CANDIDATES_PER_LABEL * count, _MOST_CANDIDATES), 2 * count, 1_024)

    def _sobol(self, count: int) -> Floats:
        return sobol_points(len(self._box.inputs), count, self._seed())

    def _seed(self) -> int:
        return int(self._rng.integers(2**32))


class Table:
    """Rows with the same inputs are held out together, or the stated error would be that of rows that it has seen."""

    def __init__(self, box: Box, labels: Labels, seed: int) -> None:
        self.name, self.samples, self.asked = labels.source, len(labels), len(labels)
        if labels.fields.keys() != set(box.inputs) or not box.contains(labels.fields).all():
            raise ValueError(f"the rows of {self.name} must have just these inputs, and lie inside their ranges")
        unit, self._rng = box.unit(labels.fields), np.random.default_rng(seed)
        lines = (unit, labels.values, labels.std_error)
        self.fingerprint = hashlib.sha256(b"".join(line.tobytes() for line in lines)).hexdigest()
        distinct, groups = np.unique(np.sum(self._rng.random((len(unit), 1)) * unit, axis=0), return_inverse=True)
        if len(distinct) < plan.FEWEST_SAMPLES:
            raise ValueError(
                f"{self.name} has {len(distinct)} different rows, and learning needs {plan.FEWEST_SAMPLES}"
            )
        is_held = (self._rng.permutation(len(distinct)) < plan.held_out_of_table(len(distinct)))[groups]
        self._labels, self._held = labels, labels[is_held]
        self._waiting, self._taken = self._rng.permutation(np.flatnonzero(~is_held)), np.empty(0, np.int64)
        self.to_train_on = min(len(self._waiting), plan.MOST_SAMPLES)
        self.holes = holes(box, unit[:, labels.good], self._rng)

    def training(self, count: int, networks: Networks | None) -> Labels:
        wanted = count - len(self._taken)
        rows = np.arange(wanted)
        if networks and wanted < len(self._waiting):
            candidates = self._labels[self._waiting[: max(_MOST_CANDIDATES, 2 * wanted)]]
            rows = most_useful(opinion(networks, candidates.fields), wanted, self._rng)
        self._taken, self._waiting = np.append(self._taken, self._waiting[rows]), np.delete(self._waiting, rows)
        return self._labels[self._taken]

    def held_out(self, networks: Networks) -> HeldOut:
        return HeldOut(self._held, np.ones(len(self._held)))
