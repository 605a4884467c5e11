"""Where a smile may bend. Distances are in deviations: k over the square root of the total variance there."""

import numpy as np
from scipy.ndimage import median_filter

from pricing.kernels.rows import Floats

_BEYOND = np.array([0.2, 0.55, 1.1])  # a smile's own knots past its quotes
_SHARED_FROM, _SHARED_TO = 2.0, 6.0  # past the quotes
_SHARED_RATIO = 2.2
_CLOSEST = 0.004
_WIDEST = 0.75
_FEWEST_PIECES, _MOST_IN_A_GAP = 10, 4


def rough_smile(variances: Floats) -> Floats:
    """The quotes without their spikes."""
    return median_filter(variances, 5, mode="nearest")


def shared_knots(k: Floats, rough: Floats) -> Floats:
    """For the far wings, where smiles make way for each other. All smiles end at the first and last of them."""
    nearest, reach = np.sqrt(rough.min()), np.abs(k).max() + _SHARED_TO * np.sqrt(rough.max())
    side = np.geomspace(nearest, reach, 2 + int(np.log(reach / nearest) / np.log(_SHARED_RATIO)))
    return np.concatenate([-side[::-1], [0.0], side])


def knots_for(k: Floats, rough: Floats, most: int, shared: Floats) -> Floats:
    """One at each quote if there are few; else they crowd where the quotes do, and near the money."""
    deviation = np.sqrt(rough)
    along = np.append(0.0, np.cumsum(2 * np.diff(k) / (deviation[1:] + deviation[:-1])))
    chosen = along
    if len(k) > most:
        near = np.arcsinh(along - np.interp(0.0, k, along))
        rank = np.linspace(0, 1, len(k)) + (near - near[0]) / (near[-1] - near[0] + _CLOSEST)
        chosen = np.interp(np.linspace(0, rank[-1], most), rank, along)
    chosen = chosen[np.diff(chosen // _CLOSEST, prepend=-1) > 0]
    chosen = chosen[np.diff(chosen, prepend=-1) > _CLOSEST / 2]
    widest = np.clip(along[-1] / _FEWEST_PIECES, 4 * _CLOSEST, _WIDEST)
    steps = np.append(0, np.cumsum(np.minimum(np.diff(chosen) // widest + 1, _MOST_IN_A_GAP)))
    inner = np.interp(np.interp(np.arange(steps[-1] + 1), steps, chosen), along, k)
    left = shared[shared < k[0] - _SHARED_FROM * deviation[0]], k[0] - deviation[0] * _BEYOND[::-1]
    right = k[-1] + deviation[-1] * _BEYOND, shared[shared > k[-1] + _SHARED_FROM * deviation[-1]]
    return np.concatenate([*left, inner, *right])
