"""Total variance as a cubic spline in k = ln(strike / forward) at each expiry, level beyond its ends."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pricing.kernels.rows import Floats

Places = NDArray[np.int64]

_APART = 1e5  # smiles are laid end to end at this distance, so that one search serves them all


def end_to_end(smile: Any, k: Any) -> Floats:
    return smile * _APART + np.clip(k, -_APART / 4, _APART / 4)


@dataclass(frozen=True)
class Pieces:
    """Cubics in k - origin, smile after smile. Each smile's first is its left wing, and its last the right."""

    smile: Places
    origins: Floats
    starts: Floats  # laid end to end

    def find(self, smile: Any, k: Floats) -> Places:
        return np.searchsorted(self.starts, end_to_end(smile, k), side="right") - 1

    def padded(self) -> Places:
        """The pieces of each smile in a line of one length, with the right wing repeated."""
        counts = np.bincount(self.smile)[:, None]
        return np.cumsum(counts)[:, None] - counts + np.minimum(np.arange(counts.max()), counts - 1)


def powers(x: Floats) -> Floats:
    """What each power of x adds to the value and its two derivatives: rows x 3 x 4."""
    table = np.zeros((len(x), 3, 4))
    table[:, 0, 0], table[:, 0, 1], table[:, 0, 2], table[:, 0, 3] = 1, x, x * x, x * x * x
    table[:, 1, 1:] = table[:, 0, :3] * (1, 2, 3)
    table[:, 2, 2:] = table[:, 0, :2] * (2, 6)
    return table


class Splines:
    """Each knot has one B-spline coefficient, and each piece depends on four of them.

    One more smile follows the last: the same, but `lift` higher. It serves for all later times.
    """

    def __init__(self, knots: list[Floats], units: Floats, lift: float) -> None:
        """A smile's coefficients are in its own unit of variance."""
        counts = np.array([len(line) for line in knots])
        self.smile = smile = np.repeat(np.arange(len(knots)), counts)
        self.knots, self.count, self.units = np.concatenate(knots), len(smile), units
        first = np.cumsum(counts) - counts
        maps = _cubics_at_knots(self.knots, first[smile], (first + counts - 1)[smile]) * units[smile, None, None]
        knot = np.insert(np.arange(self.count), first, first)
        knot = np.append(knot, knot[-counts[-1] - 1 :])
        self._lifts = np.where(np.arange(len(knot)) < self.count + len(knots), 0.0, lift)
        of_piece = smile[knot] + (self._lifts > 0)
        is_left = np.diff(of_piece, prepend=-1) > 0
        self.pieces = Pieces(
            of_piece, self.knots[knot], end_to_end(of_piece, np.where(is_left, -_APART / 2, self.knots[knot]))
        )
        self._maps = maps[knot]
        self._maps[is_left | np.roll(is_left, -1), 1:] = 0
        self._columns = np.clip(knot[:, None] + np.arange(-1, 3), 0, self.count - 1).astype(np.int32)

    def cubics(self, coefficients: Floats) -> Floats:
        found = np.einsum("pij,pj->pi", self._maps, coefficients[self._columns])
        found[:, 0] += self._lifts
        return found

    def rows_in(self, piece: Places, k: Floats) -> tuple[Any, Floats, Floats]:
        """At each point: four coefficients' places, their weights in the value and its two derivatives, and lift."""
        return self._columns[piece], powers(k - self.pieces.origins[piece]) @ self._maps[piece], self._lifts[piece]


def _cubics_at_knots(knots: Floats, first: Places, last: Places) -> Floats:
    """For the piece that starts at each knot i, its four powers as weights of the coefficients i - 1 to i + 2."""
    own = np.arange(len(knots))
    x = knots[np.clip(own + np.arange(-2, 3)[:, None], first, last)][..., None]
    before, after, span = x[2] - x[1], x[3] - x[2], x[3] - x[1]
    # The derivative is a spline too, with these coefficients on either side. Past an end it is 0.
    left, right = np.array([-3, 3, 0, 0]) / (x[3] - x[0]), np.array([0, -3, 3, 0]) / (x[4] - x[1])
    left, right = left * (before > 0), right * (after > 0)
    value = np.array([0, 1, 0, 0]) + (before**2 * right - after**2 * left) / (3 * span)
    square = (right - left) / span
    cube = (np.roll(square, (-1, 1), (0, 1)) - square) / np.where(after > 0, 3 * after, np.inf)
    return np.stack([value, (after * left + before * right) / span, square, cube], axis=1)
