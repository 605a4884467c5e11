"""Where the next labels are worth most: where the members disagree, and along the edge of what can be learnt."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.domain import Fields, Mask
from models.surrogates.networks import GUARD, Networks, is_trusted
from pricing.kernels.rows import Floats

_BLIND_SHARE = 0.1  # members can agree and all be wrong, about a feature that no label has touched
_FRONTIER_SHARE = 0.2


class Opinion(NamedTuple):
    """Of the networks on some points, with a line for each output."""

    mean: Floats
    spread: Floats
    answered: Mask
    frontier: Mask  # the guard is not sure

    @property
    def doubt(self) -> Floats:
        """The members' variance, on a mean of 1 over the answered points. Each output counts alike."""
        variance = np.where(self.answered, self.spread**2, 0.0) + np.finfo(float).tiny
        return np.mean(variance / variance.mean(axis=1, keepdims=True), axis=0) * self.answered.mean()


def opinion(networks: Networks, fields: Fields) -> Opinion:
    mean, spread = networks.moments(fields)
    if GUARD not in networks.heads:
        return Opinion(mean, spread, np.ones(mean.shape[1], bool), np.zeros(mean.shape[1], bool))
    return Opinion(mean[:-1], spread[:-1], is_trusted(mean[-1], spread[-1]), np.abs(mean[-1]) < 1 + spread[-1])


def most_useful(found: Opinion, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Chances in proportion to the variance beat taking the largest, which would heap the labels on one spot."""
    chances = found.doubt + _BLIND_SHARE * found.answered + _FRONTIER_SHARE * _density(found.frontier)
    return drawn(chances, count, rng)


def drawn(chances: Floats, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Without repeats, by Efraimidis and Spirakis (2006)."""
    return np.argsort(rng.exponential(size=len(chances)) / (chances + 1e-9), kind="stable")[:count]


def _density(chosen: Mask) -> Floats:
    return chosen / max(chosen.mean(), 1e-9)
