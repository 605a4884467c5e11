"""Finds the parts of a table's ranges that it says nothing of: where it has no rows, or where its rows failed."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtrc

from models.box import Box
from models.domain import Fields, Mask
from pricing.kernels.rows import Floats

_MOST_ROWS = 32_768
_PROBES = 4_096
_REACH = 1.25  # times the gap that all but one row in a thousand have to their nearest neighbour
_LEAST_SHARE = 0.005  # of the probes; an even table leaves fewer than this uncovered, in its corners
_ROWS_PER_LEVEL = 4
_NEIGHBOURS, _BY_CHANCE = 5, 0.02


def holes(box: Box, unit: Floats, rng: np.random.Generator) -> Fields | None:
    """`unit` places the rows in the box's cube. Along a grid's input, the space between its levels is no hole."""
    rows = np.unique(unit[:, rng.permutation(unit.shape[1])[:_MOST_ROWS]], axis=1)
    probes = rng.random((len(rows), _PROBES))
    for name, probe, line in zip(box.inputs, probes, rows, strict=True):
        levels = np.unique(line)
        if name in box.choices:
            probe[:] = (np.floor(probe * box.levels(name)) + 0.5) / box.levels(name)
        elif _ROWS_PER_LEVEL * len(levels) <= len(line):
            between = (levels[0] <= probe) & (probe <= levels[-1])
            probe[between] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, probe[between])]
    tree = KDTree(rows.T)
    reach = _REACH * np.quantile(tree.query(rng.permutation(rows.T)[:_PROBES], [2])[0], 0.999)
    is_far = np.isinf(tree.query(probes.T, distance_upper_bound=reach)[0])
    return box.points(probes[:, is_far]) if is_far.mean() > _LEAST_SHARE else None


def are_together(unit: Floats, failed: Mask, rng: np.random.Generator) -> bool:
    """Whether failed rows have more failed neighbours than chance gives them. If not, they mark no region."""
    bad, good = (rng.permutation(unit.T[rows])[:most] for rows, most in ((failed, _PROBES), (~failed, _MOST_ROWS)))
    if len(bad) < 2:
        return False
    nearest = KDTree(np.vstack([bad, good])).query(bad, range(2, 2 + _NEIGHBOURS))[1]
    rate = (len(bad) - 1) / (len(bad) + len(good) - 1)
    # Neighbours mostly count each other, so there are half as many trials as pairs.
    return bool(bdtrc(np.ceil(np.sum(nearest < len(bad)) / 2) - 1, nearest.size // 2, rate) < _BY_CHANCE)
